"""Time the global fit on one core, and with --device cuda the toys of the ordering on the GPU."""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import timing
from timing import Results, duration

SIX = ("sin2_theta12", "sin2_theta13", "sin2_theta23", "delta_cp", "dm2_21", "dm2_31")
REPEATS = 3
BEST_FIT = "import sys; from gna.models import global_fit as g; g.build(*sys.argv[1:]).fit()"
WORK = {
    "gradient": "value and gradient",
    "best": "best fit in a new process, from its start",
    "command": "gna fit global: with errors, p-value and the other ordering",
    "profiles": "six profiles of 61 points, with their ranges",
    "toy": "a toy, fitted in both orderings",
}


def cpu_time(work: Callable[[], object]) -> float:
    """Of this process and its children."""

    def now() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    began = now()
    work()
    return now() - began


def on_one_core(data: str | None) -> Results:
    import numpy as np

    import gna
    from gna.models import global_fit

    def cold(*words: str) -> float:
        line = [sys.executable, *words]
        run = partial(subprocess.run, line, check=True, capture_output=True)
        return min(cpu_time(run) for _ in range(REPEATS))

    model = global_fit.build(data)
    cost = gna.Cost(model)
    points = iter(np.array(cost.start) * (1 + 1e-9 * np.arange(30))[:, None])
    folder = [data] if data else []
    plain = model.without_tables()
    few, many = (cpu_time(partial(global_fit.ordering_test, plain, n, seed=1)) for n in (4, 24))
    return {
        "gradient": min(cpu_time(lambda: cost.gradient(next(points))) for _ in range(30)),
        "best": cold("-c", BEST_FIT, *folder),
        "command": cold("-m", "gna", "fit", "global", *(f"--data={x}" for x in folder)),
        "profiles": cpu_time(lambda: [gna.scan(model, name, progress=False) for name in SIX]),
        "toy": (many - few) / 20,
    }


def on_the_gpu(data: str | None, toys: int) -> Results:
    """The whole command by the clock, twice: the first run may have to compile its kernels."""
    line = [sys.executable, "-m", "gna", "ordering", "global", "--device=cuda", f"--toys={toys}"]
    line += ["--json=-", *([f"--data={data}"] if data else [])]
    runs = [timing.timed(lambda: subprocess.check_output(line)) for _ in range(2)]
    return {"first": runs[0][0], "again": runs[1][0], "report": json.loads(runs[1][1])}


def main() -> int:
    parser = timing.parser(__doc__, peers=False)
    parser.add_argument("--data", help="as for `gna fit global`")
    parser.add_argument("--toys", type=int, default=10_000, help="on the GPU")
    options = timing.start(parser)
    if options.device == "cuda":
        found = on_the_gpu(options.data, options.toys)
        report = found["report"]
        rows = [
            (f"gna ordering global --toys {options.toys}, first run", duration(found["first"])),
            ("  with its kernels in the cache", duration(found["again"])),
            ("significance", f"{report['sigma']:.2f} sigma; {report['failed']} toys failed"),
        ]
    else:
        found = on_one_core(options.data)
        rows = [(work, duration(found[key])) for key, work in WORK.items()]
    timing.publish(options, {options.device: found}, [("work", "time"), *rows])
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
