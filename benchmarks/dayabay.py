"""Time the Daya Bay analysis, alone or beside the collaboration's model and a JAX version.

Every part and peer runs in its own process, one at a time. On the CPU each is pinned to as many
cores as it has threads. The peers take minutes and JAX takes gigabytes: run nothing beside them.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PARTS = {"cpu": ("fit", "prediction", "covariance", "cold", "pulls"), "cuda": ("fit", "grid")}
PEERS = {"cpu": ("official", "jax"), "cuda": ("jax",)}

# Measured on an H100 with plain CUDA programs. A prediction needs the survival probability for
# 6 reactors, 8 detectors and 3600 points, and each step of a fit at least one launch and wait.
PREDICTION_FLOOR = 6 * 8 * 3600 / 133e9
LAUNCH_FLOOR = 10e-6

Results = dict[str, Any]


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    official: str = ""
    jax: str = ""
    agrees: bool = True


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=list(PARTS), default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--peers", type=Path, help="has dayabay_official.py and dayabay_jax.py")
    parser.add_argument("--peer-python", default=sys.executable, help="has the peers' packages")
    parser.add_argument(
        "--only", help=f"some of {','.join((*PARTS['cpu'], 'grid', *PEERS['cpu']))}"
    )
    parser.add_argument("--json", type=Path, help="also write every figure here")
    options = parser.parse_args()

    known = [*PARTS[options.device], *(PEERS[options.device] if options.peers else ())]
    options.jobs = options.only.split(",") if options.only else known
    for job in options.jobs:
        if job not in known:
            parser.error(f'--only: with these options "{job}" is not among {", ".join(known)}')
        if job in PEERS["cpu"] and not (options.peers / f"dayabay_{job}.py").is_file():
            parser.error(f"--peers: {options.peers} has no dayabay_{job}.py")
    if options.threads < 1:
        parser.error("--threads must be at least 1")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


def confine(options: argparse.Namespace) -> None:
    """Set the cores and threads of this process, which every job inherits."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ[variable] = str(options.threads)
    os.environ["JAX_PLATFORMS"] = options.device
    if options.device == "cpu" and sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-options.threads :])


def run(command: Sequence[str | Path]) -> tuple[float, float]:
    """Seconds from start to exit, and the peak resident memory in MB."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise ChildProcessError(f"exit status {os.waitstatus_to_exitcode(status)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def measure(job: str, options: argparse.Namespace, report: Path) -> Results:
    if job == "cold":
        # The peers minimise the collaboration's statistic.
        command = [sys.executable, "-m", "gna", "fit", "dayabay", "--statistic", "cnp"]
        runs = sorted(run(command) for _ in range(3))
        return {"seconds": runs[1][0], "megabytes": max(memory for _, memory in runs)}
    if job in PEERS["cpu"]:
        run([options.peer_python, options.peers / f"dayabay_{job}.py", report])
    else:
        parts = Path(__file__).with_name("dayabay_parts.py")
        run([sys.executable, parts, job, options.device, report])
    return dict(json.loads(report.read_text()))


def figure(results: Results, address: str) -> float | None:
    found: Any = results
    for key in address.split("."):
        found = found.get(key) if found else None
    return None if found is None else float(found)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def race(
    work: str,
    ours: float,
    official: float | None = None,
    jax: float | None = None,
) -> Row:
    peers = official, jax
    cells = ["" if t is None else f"{duration(t)} ({t / ours:,.1f}x)" for t in peers]
    return Row(work, duration(ours), cells[0], cells[1])


def cpu_rows(results: Results) -> Iterator[Row]:
    their_fit, ready = figure(results, "official.fit.seconds"), figure(results, "official.ready")
    if part := results.get("fit"):
        jax = figure(results, "jax.cnp.fit")
        yield race("headline fit, 21 parameters", part["seconds"], their_fit, jax)
        yield race("  the first one, with planning", part["first"])
        yield race("  exact errors, with planning", part["errors"])
    if part := results.get("prediction"):
        official = figure(results, "official.prediction_after_dm2_32")
        jax = figure(results, "jax.prediction")
        yield race("prediction after dm2_32 changes", part["seconds"], official, jax)
    if part := results.get("covariance"):
        official = figure(results, "official.covariance")
        jax = figure(results, "jax.covariance_with_compilation")
        yield race("covariance of 1,057, with planning", part["first"], official, jax)
        yield race("  again after dm2_32 changes", part["again"], official)
    if part := results.get("cold"):
        official = ready + their_fit if ready and their_fit else None
        yield race("cold start to printed result", part["seconds"], official)
        memory = part["megabytes"]
        yield Row("  peak memory", f"{memory:.0f} MB")
    if part := results.get("pulls"):
        yield race("fit of all 1,078, with planning", part["seconds"], their_fit)


def cuda_rows(results: Results) -> Iterator[Row]:
    if part := results.get("fit"):
        jax = figure(results, "jax.cnp.fit")
        yield race("headline fit, 21 parameters", part["seconds"], jax=jax)
        floor = part["evaluations"] * (LAUNCH_FLOOR + PREDICTION_FLOOR)
        yield Row(f"  H100 floor for {part['evaluations']} evaluations", duration(floor))
        yield race("  the first one, with compiling", part["first"])
        yield race("  exact errors, with compiling", part["errors"])
        off = part["sigmas_from_cpu"]
        yield Row("  distance from the CPU's", f"{off:.1e} sigma", agrees=off < 0.01)
    if part := results.get("grid"):
        rate, off = part["per_second"], part["deviation"]
        yield Row("10,000 predictions", f"{rate:,.0f} /s")
        yield Row("  H100 ceiling", f"{1 / PREDICTION_FLOOR:,.0f} /s")
        yield Row("  distance from single calls", f"{off:.1e}", agrees=off < 1e-10)


def table(rows: Sequence[Row]) -> str:
    cells = [("work", "gna", "official", "JAX", "")]
    cells += [
        (r.work, r.ours, r.official, r.jax, "THE RESULTS DIFFER" * (not r.agrees)) for r in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)


def main() -> int:
    options = parse_options()
    confine(options)
    results: Results = {}
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        for job in options.jobs:
            print(f"running {job}", file=sys.stderr)
            try:
                results[job] = measure(job, options, Path(scratch) / f"{job}.json")
            except OSError as error:
                print(f"{job} failed: {error}", file=sys.stderr)
                failed = True
    print(f"{options.device}, {options.threads} thread(s), {platform.machine()}, float64")
    print(table(list((cpu_rows if options.device == "cpu" else cuda_rows)(results))))
    if options.json:
        document = {"device": options.device, "threads": options.threads, **results}
        options.json.write_text(json.dumps(document, indent=1) + "\n")
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
