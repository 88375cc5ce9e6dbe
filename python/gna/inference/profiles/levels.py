"""Confidence levels, and the rises of chi-square that Wilks' theorem gives them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna.base.errors import WiringError
from gna.graph.axes import Array, as_numbers

Levels = float | Iterable[float] | None

# Statistics closer than this are equal. It is a hundred times the minimiser's tolerance.
TIE = 1e-4
MAX_SIGMA = 30
# A rise above that of every level, in one parameter or two.
FAR = 1000.0
MAX_LEVELS = 10

erfc = np.vectorize(math.erfc, otypes=[np.float64])


@dataclass(frozen=True)
class Level:
    """alpha: 1 - CL."""

    alpha: float
    text: str

    def critical(self, parameters: int) -> float:
        if parameters == 2:
            return -2 * math.log(self.alpha)
        from statistics import NormalDist

        return NormalDist().inv_cdf(self.alpha / 2) ** 2


def levels(cl: Levels, sigma: Levels, default: Iterable[Level]) -> list[Level]:
    if cl is not None and sigma is not None:
        raise WiringError("Give the level as `cl` or as `sigma`, not both.")
    if cl is None and sigma is None:
        return list(default)
    given: Any = sigma if cl is None else cl
    numbers = as_numbers(given, "A confidence level").ravel().tolist()
    if not 0 < len(numbers) <= MAX_LEVELS:
        raise WiringError(f"Give 1 to {MAX_LEVELS} confidence levels, not {len(numbers)}.")
    return [of_sigma(x) if cl is None else of_cl(x) for x in dict.fromkeys(numbers)]


def level(cl: float | None, sigma: float | None, default: Level) -> Level:
    first, *others = levels(cl, sigma, [default])
    if others:
        raise WiringError("Give one confidence level here.")
    return first


def of_cl(cl: float) -> Level:
    if not 1e-6 <= cl < 1:
        raise WiringError(f"A confidence level lies between 0 and 1, like 0.9, and is not {cl:g}.")
    # 1 - 0.9 is just under 0.1, by which a p-value of exactly 0.1 would be accepted.
    return Level(float(f"{1 - cl:.10g}"), f"{100 * cl:.10g}% CL")


def of_sigma(sigma: float) -> Level:
    if not 1e-6 <= sigma <= MAX_SIGMA:
        raise WiringError(f"`sigma` must be above 0 and at most {MAX_SIGMA}, not {sigma:g}.")
    return Level(math.erfc(sigma / math.sqrt(2)), f"{sigma:g} sigma")


def wilks_p(delta_chi2: Array, parameters: int) -> Array:
    p: Array = np.exp(-delta_chi2 / 2) if parameters == 2 else erfc(np.sqrt(delta_chi2 / 2))
    return p


def sigmas(p: ArrayLike) -> Array:
    """How far out the two tails of a unit Gaussian hold p together."""
    from statistics import NormalDist

    found: Array = -np.vectorize(NormalDist().inv_cdf, otypes=[np.float64])(np.divide(p, 2))
    return found


def critical_error(level: Level, toys: Any) -> Any:
    """Of a critical value of one parameter that comes from so many toys."""
    critical = level.critical(1)
    density = math.exp(-critical / 2) / math.sqrt(2 * math.pi * critical)
    return np.sqrt(level.alpha * (1 - level.alpha) / toys) / density


def margin(delta_chi2: Array, critical: Array | float) -> Array:
    """Not negative where a point is accepted. In these roots a parabola is straight."""
    rise = np.nan_to_num(delta_chi2, nan=1e12, posinf=1e12)
    found: Array = np.sqrt(np.minimum(critical, 1e11)) - np.sqrt(rise)
    return found


ONE_SIGMA = of_sigma(1)
