"""A grid over one or two parameters, and the regions that a margin marks on it.

A margin is an array over the grid that is not negative inside the region.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.base.text import printable
from gna.graph.axes import Array

Flags = np.ndarray[Any, np.dtype[np.bool_]]
Integers = np.ndarray[Any, np.dtype[np.int64]]


@dataclass(frozen=True, repr=False)
class Interval:
    """It unpacks as `lower, upper`. Around the end of a period, lower is the greater.

    lower_end, upper_end: "level" where the statistic crosses the level, "bound" at the parameter's
        bound, and "open" where the region goes on beyond what was searched.
    """

    lower: float
    upper: float
    lower_end: str = "level"
    upper_end: str = "level"

    def __iter__(self) -> Iterator[float]:
        return iter((self.lower, self.upper))

    def __contains__(self, x: float) -> bool:
        if self.lower > self.upper:
            return x >= self.lower or x <= self.upper
        return self.lower <= x <= self.upper

    def __repr__(self) -> str:
        if self.lower == self.upper and self.lower_end == self.upper_end == "bound":
            return f"{self.lower:g}"
        lower, upper = (
            f"{x:.{digits(x, abs(self.upper - self.lower) / 2)}g}" + f" ({end})" * (end != "level")
            for x, end in ((self.lower, self.lower_end), (self.upper, self.upper_end))
        )
        return f"[{lower}, {upper}{', wrapping' * (self.lower > self.upper)}]"


def digits(value: float, error: float) -> int:
    """The significant digits of a value that show three of its error."""
    if not (0 < error < math.inf and 0 < abs(value) < math.inf):
        return 6
    return min(max(3 + math.floor(math.log10(abs(value))) - math.floor(math.log10(error)), 3), 16)


@dataclass(frozen=True, eq=False)
class GridAxis:
    """Increasing values of the element `index` of a fit."""

    name: str
    index: int
    values: Array
    bounds: tuple[float, float]
    periodic: bool = False
    discrete: bool = False
    unit: str = ""
    spacing: GridAxis | None = None  # the axis whose spacing counts, if a value has been added
    label: str = ""

    @property
    def period(self) -> float:
        return self.bounds[1] - self.bounds[0]

    @property
    def closed(self) -> bool:
        """Whether the values go all around a period."""
        if not self.periodic or self.values.size < 3:
            return False
        return bool(self.period - np.ptp(self.values) <= 1.5 * np.diff(self.values).max())

    @property
    def logarithmic(self) -> bool:
        if self.spacing:
            return self.spacing.logarithmic
        if self.discrete or self.periodic or self.values.size < 3 or self.values[0] <= 0:
            return False
        steps, ratios = np.diff(self.values), np.diff(np.log(self.values))
        wide = self.values[-1] >= 10 * self.values[0] or np.allclose(ratios, ratios[0], 1e-6, 0)
        return bool(wide and ratios.max() / ratios.min() < steps.max() / steps.min())

    @property
    def even(self) -> Array:
        """The coordinate in which to interpolate."""
        return np.log(self.values) if self.logarithmic else self.values

    def from_even(self, x: Any) -> Any:
        return np.exp(x) if self.logarithmic else x

    def wrapped(self, x: Any) -> Any:
        return self.bounds[0] + (x - self.bounds[0]) % self.period if self.periodic else x

    def intervals(self, margin: Array) -> list[Interval]:
        if self.discrete:
            return [Interval(x, x, "bound", "bound") for x in self.values[margin >= 0].tolist()]
        x, inside, last = self.even, margin >= 0, self.values.size - 1
        if self.closed and inside.all():
            return [Interval(*self.bounds, "bound", "bound")]

        def end(k: int, step: int) -> tuple[float, str]:
            beyond = (k + step) % (last + 1)
            if beyond != k + step and not self.closed:
                at_bound = self.values[k] == self.bounds[step > 0] and not self.periodic
                return float(self.values[k]), "bound" if at_bound else "open"
            span = x[beyond] - x[k] + (step * self.period if beyond != k + step else 0)
            found = self.from_even(x[k] + span * margin[k] / (margin[k] - margin[beyond]))
            return float(found if beyond == k + step else self._near(found)), "level"

        before, after = np.roll(inside, 1), np.roll(inside, -1)
        if not self.closed:
            before[0] = after[-1] = False
        firsts, lasts = np.flatnonzero(inside & ~before), np.flatnonzero(inside & ~after)
        if lasts.size and lasts[0] < firsts[0]:
            lasts = np.roll(lasts, -1)
        ends = [(end(int(a), -1), end(int(b), 1)) for a, b in zip(firsts, lasts, strict=True)]
        return [Interval(low[0], high[0], low[1], high[1]) for low, high in ends]

    def _near(self, x: float) -> float:
        """The same point of the period, in the range that the values use."""
        within = self.bounds[0] <= self.values[0] and self.values[-1] <= self.bounds[1]
        origin = self.bounds[0] if within else float(self.values[0])
        return origin + (x - origin) % self.period


class Grid:
    """Its points are numbered with the last axis running fastest."""

    def __init__(self, axes: Sequence[GridAxis]) -> None:
        self.axes = list(axes)
        self.shape = tuple(axis.values.size for axis in axes)
        self.size = math.prod(self.shape)
        self.indices = [axis.index for axis in axes]
        self.continuous = sum(not axis.discrete for axis in axes)
        # Wilks' theorem says nothing of a discrete parameter. By custom it adds no degree.
        self.degrees = max(self.continuous, 1)

    def by_name(self) -> dict[str, Array]:
        return {axis.name: axis.values for axis in self.axes}

    def points(self) -> Array:
        columns = np.meshgrid(*(a.wrapped(a.values) for a in self.axes), indexing="ij")
        return np.stack(columns, -1).reshape(self.size, -1)

    def edges(self) -> tuple[Integers, Integers]:
        """Each pair of neighbours, in both orders."""
        numbers = np.arange(self.size).reshape(self.shape)
        firsts, seconds = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for k, axis in enumerate(self.axes):
            if not axis.discrete:
                line = np.moveaxis(numbers, k, 0)
                kept = slice(None if axis.closed else -1)
                firsts.append(line[kept].ravel())
                seconds.append(np.roll(line, -1, 0)[kept].ravel())
        return np.concatenate(firsts + seconds), np.concatenate(seconds + firsts)

    def intervals(self, margin: Array) -> Any:
        if len(self.axes) == 1:
            return self.axes[0].intervals(margin)
        if self.continuous == 2:
            raise WiringError("A grid of two parameters has contours, not intervals.")
        k = 1 if self.axes[1].discrete else 0
        rows = zip(self.axes[k].values.tolist(), np.moveaxis(margin, k, 0), strict=True)
        return {choice: self.axes[1 - k].intervals(row) for choice, row in rows}

    def contours(self, margin: Array) -> list[Array]:
        if self.continuous != 2:
            raise WiringError("Contours need two continuous parameters. This grid has intervals.")
        from contourpy import contour_generator

        x, y = self.axes
        # The tiny offset puts a margin of exactly 0 inside.
        lines: Any = contour_generator(x.even, y.even, margin.T).lines(-1e-300)
        return [np.stack([x.from_even(xy[:, 0]), y.from_even(xy[:, 1])], -1) for xy in lines]

    def region(self, margin: Array, found: Any = None) -> dict[str, Any]:
        """For JSON. found: the intervals, if they are known better than from the margin."""
        if self.continuous == 2:
            return {"contours": self.contours(margin)}
        found = self.intervals(margin) if found is None else found
        if isinstance(found, list):
            return {"intervals": [vars(interval) for interval in found]}
        return {"intervals": {f"{c:g}": [vars(i) for i in row] for c, row in found.items()}}

    def describe(self, margin: Array, found: Any = None) -> str:
        if self.continuous == 2:
            inside = margin >= 0
            spans = (
                f"{printable(axis.name)} {axis.values[kept][0]:.4g} to {axis.values[kept][-1]:.4g}"
                for axis, kept in zip(self.axes, (inside.any(1), inside.any(0)), strict=True)
                if kept.any()
            )
            return ", ".join([f"{inside.sum()} of {self.size} points", *spans])
        found = self.intervals(margin) if found is None else found
        if isinstance(found, list):
            return listed(found)
        name = printable(self.axes[self.axes[1].discrete].name)
        return "; ".join(f"{listed(row)} at {name} = {choice:g}" for choice, row in found.items())

    def __repr__(self) -> str:
        names = " and ".join(printable(axis.name) for axis in self.axes)
        return f"{names} at {' x '.join(map(str, self.shape))} points"


def listed(intervals: Sequence[Interval]) -> str:
    more = f" and {len(intervals) - 6} more" if len(intervals) > 6 else ""
    return (" and ".join(map(repr, intervals[:6])) or "no point") + more
