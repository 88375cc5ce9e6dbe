"""Where the asymptotic forms of CLs fail, so that it needs toys.

Both forms take the likelihood ratio to be Gaussian. Each test here estimates its skewness.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from gna.graph.axes import Array
from gna.inference.profiles.grid import Flags

# A count over a background b has the skewness 1 / sqrt(b). With this many events under the signal,
# the asymptotic limit is 2.5% too low.
FEWEST_EVENTS = 80
# For a model that is not linear. That has no steps of whole events, which are most of the 2.5%.
LARGEST_SKEWNESS = 0.25
# An Asimov statistic under this is too small for its asymmetry to be resolved, or to matter.
SMALLEST = 0.1


def too_few_events(samples: Iterable[tuple[Array, Array]], at_null: Array) -> Flags:
    """By Lyapunov's ratio. samples: the counts that the null hypothesis expects, and for each point
    those of its best imitation."""
    second, third = np.zeros((2, at_null.size))
    for null, imitations in samples:
        change = abs(imitations - null).reshape(at_null.size, -1)
        mean = np.maximum(null.ravel(), 1e-50)
        second += (change**2 / mean).sum(1)
        third += (change**3 / mean**2).sum(1)
    few: Flags = third > np.fmax(second, at_null) ** 1.5 / FEWEST_EVENTS**0.5
    return few & ~(abs(at_null) < 1e-4)


def lopsided(at_point: Array, at_null: Array) -> Flags:
    """The two hypotheses' Asimov statistics differ in ratio by skewness * sqrt(statistic) / 3."""
    sizes = np.sort(abs(np.stack([at_point, at_null])), 0)
    with np.errstate(all="ignore"):
        skewness = 3 * np.log(sizes[1] / sizes[0]) / np.sqrt(sizes[1])
    found: Flags = (sizes[1] > SMALLEST) & ~(skewness <= LARGEST_SKEWNESS)
    return found
