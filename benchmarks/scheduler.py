"""What a chunk of toys costs the Dask scheduler and the driver, and so how many workers they feed.

The chunks take no time to compute, but their rows are as wide as those of Daya Bay's toy fits. The
scheduler and the workers are processes of their own, on loopback. Each side's cost is its CPU time.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import timing
from distributed import Client

import gna
from gna.runs.campaign import Campaign

# The toys of a chunk, and how many chunks to time.
SIZES = {"1 toy": (1, 400), "512 toys": (512, 400), "32,768 toys": (32_768, 40)}


@dataclass(frozen=True)
class Nothing:
    chunk: int
    dtype = np.dtype([("row", "u1", (370,))])

    def prepare(self, device: str | None) -> tuple[Any, int]:
        noise = np.random.default_rng(1).integers(256, size=(self.chunk, 370), dtype=np.uint8)
        return lambda points, toys: {"row": noise[: len(toys)]}, self.chunk


@contextmanager
def cluster(workers: int, folder: Path) -> Iterator[Any]:
    contact = str(folder / "scheduler.json")
    shared = ["--scheduler-file", contact, "--host", "127.0.0.1", "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    commands = [
        ["scheduler", "--port", "0"],
        *[["worker", "--nthreads", "1", "--no-nanny"]] * workers,
    ]
    with ExitStack() as stack:
        for words in commands:
            command = [sys.executable, "-m", "dask", *words, *shared]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        client = stack.enter_context(Client(scheduler_file=contact, timeout=60))
        client.wait_for_workers(workers, timeout=60)
        yield client


def cost(client: Any, toys: int, chunks: int, out: Path | None) -> dict[str, float]:
    """Seconds a chunk."""
    rate, seen = gna.Parameter("rate", 1.0), gna.variable(1.0)
    model = gna.Model(rate, seen, gna.poisson(rate, seen), [rate])

    def clocks() -> Any:
        scheduler = client.run_on_scheduler(lambda: time.process_time())
        return np.array([scheduler, time.process_time(), time.perf_counter()])

    job, count = Nothing(toys), toys * chunks
    with Campaign("timing", model, {"seed": 0}, count=count, client=client, out=out) as campaign:
        list(campaign.run(job, [(0, range(4 * toys))]))
        began = clocks()
        assert sum(map(len, campaign.run(job, [(1, range(count))]))) == count
        spent = (clocks() - began) / chunks
    if out:
        out.unlink()
    return dict(zip(("scheduler", "driver", "wall"), spent.tolist(), strict=True))


def main() -> None:
    parser = timing.parser(__doc__, peers=False)
    parser.add_argument("--workers", type=int, default=4)
    options = parser.parse_args()  # Not timing.start, which would put every process on one core.
    results = {}
    rows = [["chunk", "scheduler", "driver", "wall", "workers fed, at 1 s a chunk"]]
    with (
        tempfile.TemporaryDirectory() as scratch,
        cluster(options.workers, Path(scratch)) as client,
    ):
        for size, (toys, chunks) in SIZES.items():
            for name, out in {size: None, f"{size}, to a file": Path(scratch) / "run.h5"}.items():
                results[name] = found = cost(client, toys, chunks, out)
                fed = 1 / max(found["scheduler"], found["driver"])
                rows.append([name, *map(timing.duration, found.values()), f"{fed:.0f}"])
    timing.publish(options, {"workers": options.workers, "seconds_per_chunk": results}, rows)


if __name__ == "__main__":
    main()
