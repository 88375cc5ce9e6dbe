"""Time `gna toys`, beside a JAX version of Daya Bay and beside iminuit on a small model.

Each rate has the throwing of the toys, the copies and the Gauss-Newton errors in it. With several
threads on the CPU, one thread is timed too, and so is the machine's own scaling. The JAX peer
takes a minute, and gigabytes.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import timing
from dayabay import run

# The arguments of `gna toys`, and toys for a few seconds of one core and of an H100.
MODELS = {
    "Daya Bay, covariance frozen": (["dayabay", "--covariance", "frozen"], 256, 2**17),
    "Daya Bay, headline statistic": (["dayabay", "--statistic", "cnp"], 256, 2**17),
    "Daya Bay, default statistic": (["dayabay"], 256, 2**17),
    "JUNO": (["juno"], 256, 2**16),
    "50 bins": ([str(Path(__file__).with_name("fifty_bins.py"))], 2**17, 2**22),
}
FROZEN, HEADLINE, _, _, SMALL = MODELS
JAX_TOYS = {"cpu": 16, "cuda": 1024}


def throw(name: str, device: str, threads: int, factor: int = 1) -> timing.Results:
    arguments, on_cpu, on_gpu = MODELS[name]
    count = factor * (on_gpu if device == "cuda" else on_cpu * threads)
    print(f"running {count} toys of {name}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.json"
        flags = ["--count", count, "--device", device, "--threads", threads, "--json", report]
        _, megabytes = run([sys.executable, "-m", "gna", "toys", *arguments, *map(str, flags)])
        found = json.loads(report.read_text())
    kept = ("count", "failed", "fits_per_second", "setup_seconds", "std", "pull_width")
    return {key: found[key] for key in kept} | {"megabytes": megabytes}


def arithmetic_rate(seconds: float) -> float:
    """Products a second of two matrices that stay in a core's own cache."""
    matrix, result = np.ones((2, 60, 60))
    count, end = 0, time.perf_counter() + seconds
    while time.perf_counter() < end:
        np.matmul(matrix, matrix, out=result)
        count += 1
    return count / seconds


def machine_scaling(cores: int) -> float:
    """Of linear, for processes that share nothing: what clocks and sibling threads leave."""
    with ProcessPoolExecutor(cores) as pool:
        alone = pool.submit(arithmetic_rate, 3).result()
        return sum(pool.map(arithmetic_rate, [3] * cores)) / cores / alone


def peers(options: argparse.Namespace) -> dict[str, float]:
    rates = {}
    if found := timing.run_job(options.peer_python, "toys_peers.py", "iminuit", 2000):
        rates[SMALL] = found["fits_per_second"]
    if options.peers:
        print("running JAX", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            report, toys = Path(scratch) / "report.json", str(JAX_TOYS[options.device])
            run([options.peer_python, options.peers / "dayabay_jax.py", report, toys])
            found = json.loads(report.read_text())
        rates[FROZEN] = found["frozen"]["toy_fits_per_second"]
        rates[HEADLINE] = found["cnp"]["toy_fits_per_second"]
    return rates


def rows(results: timing.Results, options: argparse.Namespace) -> Iterator[timing.Row]:
    yield "model", "toys", "failed", "set-up", "fits/s", "peer", "of linear"
    for name, found in results["gna"].items():
        rate, peer = found["fits_per_second"], results["peers"].get(name)
        alone = results["one thread"].get(name)
        share = rate / options.threads / alone["fits_per_second"] if alone else None
        yield (
            name,
            f"{found['count']:,}",
            str(found["failed"]),
            timing.duration(found["setup_seconds"]),
            f"{rate:,.0f}",
            f"{peer:,.1f} ({rate / peer:,.1f}x)" if peer else "",
            f"{share:.0%}" if share else "",
        )


def growth(results: timing.Results) -> Iterator[timing.Row]:
    yield FROZEN, "time", "peak memory"
    for found in (results["gna"][FROZEN], results["tenfold"]):
        seconds = timing.duration(found["count"] / found["fits_per_second"])
        yield f"{found['count']:,} toys", seconds, f"{found['megabytes']:.0f} MB"


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--peers", type=Path, help="has dayabay_jax.py")
    options = timing.start(parser)
    device, threads = options.device, options.threads
    scaling = device == "cpu" and threads > 1
    results: timing.Results = {
        "gna": {name: throw(name, device, threads) for name in MODELS},
        "one thread": {name: throw(name, device, 1) for name in MODELS if scaling},
        "peers": {} if scaling else peers(options),
    }
    tables = [list(rows(results, options))]
    if scaling:
        results["machine"] = machine_scaling(threads)
        tables.append([("separate processes of pure arithmetic", f"{results['machine']:.0%}")])
    else:
        results["tenfold"] = throw(FROZEN, device, threads, 10)
        tables.append(list(growth(results)))
    timing.publish(options, results, *tables)


if __name__ == "__main__":
    main()
