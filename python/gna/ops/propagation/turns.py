"""By how much a wave turns over an interval, and how many points follow it."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.graph.axes import Array
from gna.graph.output import Output
from gna.graph.sources import constant
from gna.ops.propagation.probability import Phase, largest, wired

# The points of an average are counted when it is wired, for phases that are so many times faster.
HEADROOM = 1.5
# Errors, as shares of a wave's amplitude: what the points are chosen for, and what is refused.
AIM, REFUSED = 1e-7, 1e-3
MOST_POINTS = 4096
_PIECE = 64  # the most points of one Gauss-Legendre rule


def gauss_limit(points: int, error: float) -> float:
    """The turn over which Gauss-Legendre's remainder, turn^2n n!^4 / (2n + 1) (2n)!^3, is that."""
    pieces, n = max(points // _PIECE, 1), min(points, _PIECE)
    log_factor = 4 * math.lgamma(n + 1) - math.log(2 * n + 1) - 3 * math.lgamma(2 * n + 1)
    return pieces * math.exp((math.log(error) - log_factor) / (2 * n))


def points_for(turn: float) -> int:
    """The least count that `nodes` takes and that follows such a turn. It may be too many."""
    for count in range(2, _PIECE):
        if turn <= gauss_limit(count, AIM):
            return count
    return _PIECE * math.ceil(min(turn, 1e30) / gauss_limit(_PIECE, AIM))


def nodes(count: int) -> tuple[Array, Array]:
    """From -1/2 to 1/2, with weights that add up to 1."""
    pieces = max(count // _PIECE, 1)
    x, weights = np.polynomial.legendre.leggauss(min(count, _PIECE))
    places = (np.arange(pieces)[:, None] + (1 + x) / 2) / pieces - 0.5
    return places.ravel(), np.tile(weights, pieces) / (2 * pieces)


class Turn:
    """Of the fastest wave between two ends, in radians, for each element."""

    def __init__(self, phases: Sequence[Phase], ends: Sequence[Sequence[Output]]) -> None:
        """`ends` has the phases' reaches at one end, and then at the other."""
        self._terms: list[tuple[Phase, Output]] = []
        for phase, first, second in zip(phases, *ends, strict=True):
            change = abs(first - second)
            summed = [axis for axis in phase.over if axis in change.axes]
            self._terms.append((phase, change.sum(summed) if summed else change))

    def at_wiring(self, bounded: bool = True) -> Output:
        """For the largest present rates, or for the largest that bounds allow."""
        rates = [max(largest(p.rate), bounded * p.largest_rate) for p, _ in self._terms]
        terms = [rate * change for rate, (_, change) in zip(rates, self._terms, strict=True)]
        total = sum(terms[1:], terms[0])
        return constant(total.data.astype(np.float64), [total.axis(name) for name in total.axes])

    def within(self, part: dict[str, slice]) -> Turn:
        """For the elements in a part."""
        turn = copy.copy(self)
        turn._terms = [
            (phase, change.sel(**{name: part[name] for name in change.axes if name in part}))
            for phase, change in self._terms
        ]
        return turn

    def over(self, allowed: Any) -> Output:
        """The largest ratio to what is allowed. In vacuum, a new splitting costs one product."""
        filled = [(phase.rate, change / allowed) for phase, change in self._terms]
        if not all(rate.size and ratio.size for rate, ratio in filled):
            return wired(0.0)
        terms = [rate.max() * (ratio if filled[1:] else ratio.max()) for rate, ratio in filled]
        total: Output = sum(terms[1:], terms[0])
        return total.max()

    def points(self, stretch: float, advice: str) -> int:
        """That a mean needs, if the wave runs up to `stretch` times as fast as on average."""
        needed = points_for(stretch * largest(self.at_wiring(bounded=False)))
        if needed > MOST_POINTS:
            raise WiringError(
                f"This average in matter needs {needed:g} points for each probability, and the"
                f" limit is {MOST_POINTS}. {advice}"
            )
        return min(points_for(HEADROOM * stretch * largest(self.at_wiring())), MOST_POINTS)
