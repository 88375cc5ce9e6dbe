"""What benchmarks share: options, a process for each contestant, a stopwatch and a table.

It imports nothing of gna, so that peers can use it from another environment.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Results = dict[str, Any]
Row = Sequence[str]


def parser(description: str | None, peers: bool = True) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    made.add_argument("--threads", type=int, default=1)
    made.add_argument("--json", type=Path, help="also write every figure here")
    if peers:
        made.add_argument("--peer-python", default=sys.executable, help="has the peers' packages")
    return made


def start(made: argparse.ArgumentParser) -> argparse.Namespace:
    """Parse the options, and set the cores and threads, which every job inherits."""
    options = made.parse_args()
    if options.threads < 1:
        made.error("--threads must be at least 1")
    if options.json and not options.json.parent.is_dir():
        made.error(f"--json: there is no folder {options.json.parent}")
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ[variable] = str(options.threads)
    os.environ["JAX_PLATFORMS"] = options.device
    if options.device == "cpu" and sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-options.threads :])
    return options


def timed(work: Callable[[], T]) -> tuple[float, T]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def median_time(work: Callable[[int], object], budget: float = 0.15) -> float:
    """After a first call, of as many as fit into `budget` seconds, and of three if they are short.

    `work` is told the repetition, so that it can make sure that no cache holds the answer.
    """
    work(0)
    times: list[float] = []
    while sum(times) < (budget if len(times) >= 3 else 10 * budget) and len(times) < 1000:
        began = time.perf_counter()
        work(len(times) + 1)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def run_job(python: str, script: str, name: str, *arguments: object) -> Results:
    """Run a job of a script that calls `serve`. One that lacks a package gives no results."""
    print(f"running {name}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.json"
        command = [python, Path(__file__).with_name(script), report, name, *arguments]
        try:
            subprocess.run(list(map(str, command)), check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(f"{name} failed: {error}") from None
        results: Results = json.loads(report.read_text())
    if "skipped" in results:
        print(f"skipped {name}: {results['skipped']}")
        return {}
    return results


def serve(jobs: Mapping[str, Callable[..., Results]]) -> None:
    """The other end of `run_job`."""
    report, name, *arguments = sys.argv[1:]
    try:
        results = jobs[name](*arguments)
    except ImportError as error:
        results = {"skipped": str(error)}
    Path(report).write_text(json.dumps(results))


def load_jax(device: str) -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)
    try:
        jax.devices(device)
    except (RuntimeError, AssertionError) as error:
        raise ImportError(f"this JAX cannot use {device}") from error
    return jax


def scope(device: str) -> Any:
    """gna's scope for a device that must be there."""
    import gna

    if device == "cuda" and not (facts := gna.info())["cuda_usable"]:
        raise SystemExit(f"--device cuda: {facts['cuda_reason']}")
    return getattr(gna, device)


def duration(seconds: float) -> str:
    units = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
    unit = next((unit for unit, size in units.items() if seconds >= size), "ns")
    count = seconds / units[unit]
    return f"{count:.3g} {unit}" if count < 999.5 else f"{count:.0f} {unit}"


def beside(theirs: float | None, ours: float) -> str:
    return "" if theirs is None else f"{duration(theirs)} ({theirs / ours:,.1f}x)"


def agreement(difference: str, agrees: bool) -> str:
    return difference if agrees else f"{difference}; THE RESULTS DIFFER"


def publish(options: argparse.Namespace, results: Results, *tables: Sequence[Row]) -> None:
    print(f"{options.device}, {options.threads} thread(s), {platform.machine()}")
    for rows in tables:
        widths = [max(len(row[k]) for row in rows if k < len(row)) for k in range(len(rows[0]))]
        print("", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), sep="\n")
    if options.json:
        document = {"device": options.device, "threads": options.threads, **results}
        options.json.write_text(json.dumps(document, indent=1) + "\n")
