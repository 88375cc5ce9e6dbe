"""What the draws of one element say of it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from gna.base.cached import cached_property
from gna.fitting.fitter import Fitter
from gna.graph.axes import Array


@dataclass(frozen=True)
class Element:
    name: str
    unit: str
    start: float
    lower: float
    upper: float
    periodic: bool
    choices: tuple[float, ...] | None
    fixed: bool
    label: str = field(default="", kw_only=True)


def elements_of(fitter: Fitter) -> list[Element]:
    units = [p.unit for p in fitter.elements.parameters for _ in range(p.size)]
    numbers = (x.tolist() for x in (fitter.start, fitter.lower, fitter.upper, fitter.periodic))
    choices = map(fitter.choices.get, range(len(units)))
    rows = zip(fitter.names, units, *numbers, choices, fitter.fixed.tolist(), strict=True)
    labels = ["" if p.axes else p.label for p in fitter.elements.parameters for _ in range(p.size)]
    return [Element(*row, label=label) for row, label in zip(rows, labels, strict=True)]


@dataclass(frozen=True)
class Marginal(Element):
    draws: Array  # (chain, draw)

    @cached_property
    def mean(self) -> float:
        """Of a periodic element, the direction of the mean on the circle."""
        if self.fixed:
            return self.start
        if not self.periodic:
            return float(self.draws.mean())
        turn = 2 * math.pi / (self.upper - self.lower)
        angles = turn * (self.draws - self.lower)
        return self._wrapped(
            self.lower + math.atan2(np.sin(angles).mean(), np.cos(angles).mean()) / turn
        )

    def _wrapped(self, x: float) -> float:
        return float(
            self.lower + (x - self.lower) % (self.upper - self.lower) if self.periodic else x
        )

    def unrolled(self) -> Array:
        """The draws; a periodic element's within half a period of their mean."""
        if not self.periodic:
            return np.ascontiguousarray(self.draws)
        period = self.upper - self.lower
        return np.asarray(self.draws - period * np.round((self.draws - self.mean) / period))

    @cached_property
    def std(self) -> float:
        return 0.0 if self.fixed else float(self.unrolled().std(ddof=1))

    def interval(self, share: float, shortest: bool) -> tuple[float, float]:
        if self.fixed:
            return self.mean, self.mean
        if not shortest:
            tails = [(1 - share) / 2, (1 + share) / 2]
            method = "inverted_cdf" if self.choices else "linear"
            low, high = np.quantile(self.unrolled(), tails, method=method)  # type: ignore[call-overload]
            return self._wrapped(low), self._wrapped(high)
        x = np.sort(self.draws, axis=None)
        inside = max(math.ceil(share * x.size), 1)
        ends = (
            np.concatenate([x, x[: inside - 1] + self.upper - self.lower]) if self.periodic else x
        )
        k = int(np.argmin(ends[inside - 1 :] - ends[: ends.size - inside + 1]))
        return float(x[k]), float(x[(k + inside - 1) % x.size])

    def probabilities(self) -> dict[float, float]:
        return {choice: float(np.mean(self.draws == choice)) for choice in self.choices or ()}
