"""The toys of fifty_bins.py with iminuit, on a compiled statistic with its exact gradient."""

import time

import numpy as np
import timing
from numpy.typing import NDArray

Array = NDArray[np.float64]

ENERGY = np.linspace(0.05, 4.95, 50)
TRUTH = np.array([300.0, 2.5, 2000.0, 0.5, 0.3])
STEPS = [25.0, 0.03, 50.0, 0.02, 0.02]


def parts(x: Array) -> tuple[Array, Array, Array]:
    z = (ENERGY - x[1]) / x[4]
    peak = 0.1 * np.exp(-0.5 * z * z) / (x[4] * np.sqrt(2 * np.pi))
    return z, peak, 0.1 * x[3] * np.exp(-x[3] * ENERGY)


def iminuit(count: str) -> timing.Results:
    from iminuit import Minuit
    from numba import njit

    shapes = njit(parts, fastmath=True)

    @njit(fastmath=True)
    def statistic(x: Array, toy: Array) -> float:
        _, peak, fall = shapes(x)
        mu = x[0] * peak + x[2] * fall
        return float(2 * np.sum(mu - toy[:50] * np.log(mu)) + ((x[4] - toy[50]) / 0.03) ** 2)

    @njit(fastmath=True)
    def gradient(x: Array, toy: Array) -> Array:
        z, peak, fall = shapes(x)
        pull = 2 * (1 - toy[:50] / (x[0] * peak + x[2] * fall))
        on_peak, on_fall = pull * peak, pull * fall
        return np.array(
            [
                on_peak.sum(),
                x[0] / x[4] * (on_peak * z).sum(),
                on_fall.sum(),
                x[2] * (on_fall * (1 / x[3] - ENERGY)).sum(),
                x[0] / x[4] * (on_peak * (z * z - 1)).sum() + 2 * (x[4] - toy[50]) / 0.03**2,
            ]
        )

    _, peak, fall = shapes(TRUTH)
    mean, toy = TRUTH[0] * peak + TRUTH[2] * fall, np.full(51, 0.3)
    minuit = Minuit(lambda x: statistic(x, toy), TRUTH, grad=lambda x: gradient(x, toy))
    minuit.strategy = 0
    random, found = np.random.default_rng(1), []
    for number in range(-1, int(count)):  # the first compiles
        if number == 0:
            began = time.perf_counter()
        toy[:50], toy[50] = random.poisson(mean), random.normal(0.3, 0.03)
        minuit.reset()
        minuit.errors = STEPS
        found.append(minuit.migrad(iterate=1).values[0])
    return {"fits_per_second": int(count) / (time.perf_counter() - began), "std": np.std(found)}


if __name__ == "__main__":
    timing.serve({"iminuit": iminuit})
