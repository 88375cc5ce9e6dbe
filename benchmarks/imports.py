"""Time `import gna` beside `import numpy`, each in a new process."""

import statistics
import subprocess
import sys

import timing
from timing import beside, duration

REPEATS = 15


def seconds_to_import(module: str) -> float:
    script = (
        f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script]))


def main() -> int:
    options = timing.start(timing.parser(__doc__, peers=False))
    pairs = [(seconds_to_import("numpy"), seconds_to_import("gna")) for _ in range(REPEATS)]
    numpy, ours = map(statistics.median, zip(*pairs, strict=True))
    rows = [
        ("import numpy", "import gna, with NumPy"),
        (duration(numpy), beside(ours, numpy)),
    ]
    timing.publish(options, {"numpy": numpy, "gna": ours}, rows)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
