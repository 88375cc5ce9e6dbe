"""The measurements of dayabay.py, which runs each in a process of its own.

    python dayabay_parts.py PART cpu|cuda REPORT.json

Times are in seconds and results are float64.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

import gna
from gna.models import dayabay

T = TypeVar("T")
OSCILLATION = ("sin2_2theta13", "dm2_32")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def median_time(work: Callable[[int], object], repeats: int) -> float:
    """`work` is told the repetition, so that it can make sure that no cache holds the answer."""
    work(0)
    times = []
    for repetition in range(1, repeats + 1):
        start = time.perf_counter()
        work(repetition)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def converged_fit(model: dayabay.Model, device: str) -> gna.FitResult:
    result = model.fit()
    if not result.converged or result.device != device:
        raise SystemExit(f"the fit ran on {result.device} and ended with: {result.status}")
    return result


def fit(device: str) -> dict[str, float]:
    model = dayabay.build(statistic="cnp")
    _ = model.statistic
    first, result = timed(lambda: converged_fit(model, device))
    report = {
        "first": first,
        "seconds": median_time(lambda _: converged_fit(model, device), 20),
        "errors": timed(lambda: result.errors["dm2_32"])[0],
        "statistic": result.statistic,
        "evaluations": result.evaluations,
    }
    if device == "cuda":
        with gna.cpu:
            reference = converged_fit(dayabay.build(statistic="cnp"), "cpu")
        report["sigmas_from_cpu"] = max(
            float(abs(result.values[name] - reference.values[name]) / reference.errors[name])
            for name in OSCILLATION
        )
    return report


def prediction(device: str) -> dict[str, float]:
    model = dayabay.build(statistic="cnp")
    splitting = model.parameters["dm2_32"]
    plan = gna.plan(model.prediction, vary=[splitting])
    return {"seconds": median_time(lambda k: plan({splitting: 2.4e-3 + 1e-7 * k}), 500)}


def covariance(device: str) -> dict[str, float]:
    model = dayabay.build(statistic="cnp")
    nuisances = [parameter for group in model.groups.values() for parameter in group]
    wiring, matrix = timed(lambda: gna.covariance(model.prediction, nuisances))
    first, _ = timed(lambda: matrix.data)

    def recompute(repetition: int) -> object:
        model.parameters["dm2_32"].value = 2.4e-3 + 1e-6 * repetition
        return matrix.data

    return {"first": wiring + first, "again": median_time(recompute, 3)}


def pulls(device: str) -> dict[str, float]:
    model = dayabay.build(statistic="cnp", pulls="all")
    seconds, result = timed(lambda: converged_fit(model, device))
    return {"seconds": seconds, "statistic": result.statistic, "evaluations": result.evaluations}


def grid(device: str) -> dict[str, float]:
    model = dayabay.build(statistic="cnp")
    varied = [model.parameters[name] for name in OSCILLATION]
    plan = gna.plan(model.prediction, vary=varied)
    # Random points share no coordinate, so no sine can be reused as it could on a true grid.
    draws = np.random.default_rng(1).uniform([0.07, 2.2e-3], [0.10, 2.7e-3], (6, 10_000, 2))

    def predict(repetition: int) -> NDArray[np.float64]:
        columns = zip(varied, draws[repetition].T, strict=True)
        return np.asarray(plan({p: gna.constant(values, axes="point") for p, values in columns}))

    seconds = median_time(predict, len(draws) - 1)
    batch = predict(0)
    batch = np.moveaxis(batch, batch.shape.index(draws.shape[1]), 0)
    deviation = max(
        float(abs(batch[k] / plan(dict(zip(varied, draws[0, k], strict=True))) - 1).max())
        for k in (*range(0, len(batch), 997), -1)
    )
    return {"per_second": len(batch) / seconds, "deviation": deviation}


if __name__ == "__main__":
    part, device, report = sys.argv[1:]
    if device == "cuda" and not gna.info()["cuda_usable"]:
        raise SystemExit(f"--device cuda: {gna.info()['cuda_reason']}")
    measure = {f.__name__: f for f in (fit, prediction, covariance, pulls, grid)}[part]
    with gna.cuda if device == "cuda" else gna.cpu:
        Path(report).write_text(json.dumps(measure(device)))
