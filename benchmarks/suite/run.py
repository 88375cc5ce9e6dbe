"""Fit models from all over physics in gna and in JAX, written with arrays and with Python loops."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

import numpy as np
import timing
from timing import Results, Row, duration

from suite.models import MODELS, SIZES
from suite.problem import STYLES

FIGURES = {
    "first": "first answer",
    "fit": "repeated fit",
    "gradient": "gradient",
    "memory": "peak memory",
}
SAME_STATISTIC = 1e-4
SAME_VALUES = 0.02  # of each error, and the same for the errors themselves


def resident_bytes(process: int) -> int:
    with suppress(OSError):
        return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf(
            "SC_PAGESIZE"
        )
    return 0


def supervise(job: subprocess.Popen[bytes], seconds: float, gigabytes: float) -> str | None:
    """Why the job did not end well. It watches resident memory, as CUDA reserves far more."""
    deadline = time.monotonic() + seconds
    try:
        while job.poll() is None:
            if time.monotonic() > deadline:
                return f"over {seconds:g} s"
            if resident_bytes(job.pid) > gigabytes * 1e9:
                return f"over {gigabytes:g} GB"
            time.sleep(0.05)
        return "crashed" if job.returncode else None
    finally:
        job.kill()
        job.wait()


def run_job(options: argparse.Namespace, method: str, *case: str) -> Results:
    print("running", *case, method, file=sys.stderr)
    python = sys.executable if method == "gna" else options.peer_python
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report"
        report.touch()
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")])),
            "GNA_CACHE_DIR": f"{scratch}/gna",
            "CUDA_CACHE_PATH": f"{scratch}/cuda",
            "JAX_ENABLE_COMPILATION_CACHE": "false",
        }
        arguments = [str(report), method, *case, options.device, str(options.threads)]
        try:
            job = subprocess.Popen([python, "-m", "suite.job", *arguments], env=environment)
        except OSError as error:
            raise SystemExit(f"cannot start {python}: {error}") from None
        stopped = supervise(job, options.time_limit, options.memory_limit)
        whole_lines = report.read_text().split("\n")[:-1]
    results: Results = {"stopped": stopped} if stopped else {}
    for line in whole_lines:
        results |= json.loads(line)
    if "reason" in results:
        print(f"  {results['stopped']}: {results['reason']}", file=sys.stderr)
    return results


def difference(ours: Results, theirs: Results) -> str | None:
    """How two fits that have both ended disagree."""
    if "statistic" not in ours or "statistic" not in theirs:
        return None
    if not abs(gap := theirs["statistic"] - ours["statistic"]) < SAME_STATISTIC:
        return f"statistic {gap:+.1e}"
    if sigmas := ours.get("sigmas") or theirs.get("sigmas"):
        for what, key in (("values", "values"), ("errors", "sigmas")):
            if key in ours and key in theirs:
                off = np.max(np.abs(np.subtract(ours[key], theirs[key])) / sigmas)
                if not off < SAME_VALUES:
                    return f"{what} by {off:.1e} sigma"
    return None


def best_of(ours: Results, methods: dict[str, Results]) -> Results:
    """Each figure from the method that is best at it, among those that found gna's minimum."""
    ended = {name: x for name, x in methods.items() if "fit" in x}
    right = {
        name: x
        for name, x in ended.items()
        if x["status"] == "converged" and not difference(ours, x)
    }
    counted = right or ended
    best: Results = {}
    for key in FIGURES:
        among = methods if key == "gradient" else counted
        if figures := [x[key] for x in among.values() if key in x]:
            best[key] = min(figures)
    if reasons := [x["stopped"] for x in methods.values() if "stopped" in x]:
        best["stopped"] = reasons[0]
    if counted:
        best["method"] = min(counted, key=lambda name: counted[name]["fit"])
        best["difference"] = difference(ours, counted[best["method"]])
    return best


def run_case(options: argparse.Namespace, name: str, size: str, style: str) -> Results:
    ours = run_job(options, "gna", name, size, style)
    newton = "Gauss-Newton" if MODELS[name].has_gauss_newton else "Newton"
    names = [] if options.no_peer else ["L-BFGS-B", newton]
    methods = {method: run_job(options, method, name, size, style) for method in names}
    case = {"model": name, "size": size, "style": style}
    return {**case, "gna": ours, "JAX": best_of(ours, methods), "methods": methods}


def shown(results: Results, key: str) -> str:
    if key not in results:
        return str(results.get("stopped", ""))
    return f"{results[key] / 1e6:.0f} MB" if key == "memory" else duration(results[key])


def times(ratio: float) -> str:
    return f"{ratio:.2g}x" if ratio < 10 else f"{ratio:,.0f}x"


def cell(ours: Results, other: Results, key: str) -> str:
    both = " / ".join(filter(None, [shown(ours, key), shown(other, key)]))
    return f"{both} ({times(other[key] / ours[key])})" if key in ours and key in other else both


def means(pairs: list[tuple[Results, Results]]) -> Iterable[str]:
    for key in FIGURES:
        ratios = [other[key] / ours[key] for ours, other in pairs if key in ours and key in other]
        part = "" if len(ratios) == len(pairs) else f", of {len(ratios)} in {len(pairs)}"
        yield times(statistics.geometric_mean(ratios)) + part if ratios else ""


def verdict(ours: Results, other: Results, differs: str | None) -> str:
    if ours.get("status", "converged") != "converged":
        return f"gna: {ours['status']}" + f"; {timing.agreement(differs or '', False)}" * bool(
            differs
        )
    if differs:
        return timing.agreement(differs, False)
    return "agree" if "statistic" in ours and "fit" in other else "not compared"


def beside_jax(cases: list[Results]) -> list[Row]:
    title = f"{cases[0]['size']}, {cases[0]['style']} style: gna / JAX"
    rows: list[Row] = [(title, "values", *FIGURES.values(), "JAX's best fit", "minima")]
    for case in cases:
        ours, jax = case["gna"], case["JAX"]
        count = max(len(x.get("values", ())) for x in (ours, *case["methods"].values()))
        cells = (cell(ours, jax, key) for key in FIGURES)
        minima = verdict(ours, jax, jax.get("difference"))
        rows.append((case["model"], str(count or ""), *cells, jax.get("method", ""), minima))
    return [*rows, ("geometric mean", "", *means([(x["gna"], x["JAX"]) for x in cases]))]


def between_styles(arrays: list[Results], loops: list[Results]) -> list[Row]:
    rows: list[Row] = [(f"{arrays[0]['size']}, gna: array / loop", *FIGURES.values(), "minima")]
    pairs = [(array["gna"], loop["gna"]) for array, loop in zip(arrays, loops, strict=True)]
    for case, (array, loop) in zip(arrays, pairs, strict=True):
        cells = (cell(array, loop, key) for key in FIGURES)
        rows.append((case["model"], *cells, verdict(array, loop, difference(array, loop))))
    return [*rows, ("geometric mean", *means(pairs))]


def main() -> int:
    parser = timing.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--size", nargs="+", choices=SIZES[1:], default=SIZES[1:])
    parser.add_argument("--style", nargs="+", choices=STYLES, default=STYLES)
    parser.add_argument("--time-limit", type=float, default=60, help="seconds for each process")
    parser.add_argument("--memory-limit", type=float, default=4, help="GB for each process")
    parser.add_argument("--no-peer", action="store_true", help="run gna alone")
    options = timing.start(parser)

    cases, tables = [], []
    for size in options.size:
        by_style = {
            style: [run_case(options, name, size, style) for name in options.only]
            for style in options.style
        }
        cases += [case for listed in by_style.values() for case in listed]
        tables += map(beside_jax, by_style.values())
        if len(by_style) == len(STYLES):
            tables.append(between_styles(by_style["array"], by_style["loop"]))
    timing.publish(options, {"cases": cases}, *tables)
    print("\nBrackets hold the second figure divided by the first.")
    cells = [text for rows in tables for row in rows for text in row]
    return int(any("DIFFER" in text or "failed" in text for text in cells))


if __name__ == "__main__":
    raise SystemExit(main())
