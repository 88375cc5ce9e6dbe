"""The ends of intervals that come from toys: where to look for them, and how well they are known.

With few events, p is a sawtooth in the parameter: it jumps whenever another count overtakes the
observed one. An end is then the tip of the last tooth, and cannot be interpolated from a grid.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gna.graph.axes import Array
from gna.inference.profiles.grid import Flags, Grid, GridAxis, Integers, Interval

# A step of the grid is halved up to five times, or less often where that makes too many points.
PARTS = 32
MOST_POINTS = 4096
MOST_VALUES = 10**6


@dataclass(frozen=True, repr=False)
class UncertainInterval(Interval):
    """lower_error, upper_error: one standard deviation of each end, from the toys and the step."""

    lower_error: float = 0.0
    upper_error: float = 0.0

    def __repr__(self) -> str:
        ends = (
            (self.lower, self.lower_end, self.lower_error),
            (self.upper, self.upper_end, self.upper_error),
        )
        if not (self.lower_error or self.upper_error):
            return super().__repr__()
        lower, upper = (_with_error(x, e) if e else f"{x:.4g} ({end})" for x, end, e in ends)
        return f"[{lower}, {upper}{', wrapping' * (self.lower > self.upper)}]"


def _with_error(x: float, error: float) -> str:
    digits = 2 + np.floor(np.log10(max(abs(x), error))) - np.floor(np.log10(error))
    return f"{x:#.{int(min(digits, 16))}g} +/- {error:.2g}"


def parts_for(grid: Grid, elements: int) -> int:
    """Into how many parts a step may be cut, for a fit of so many elements."""
    if grid.continuous != 1 or min(x.values.size for x in grid.axes if not x.discrete) < 2:
        return 1
    most = min(MOST_POINTS, MOST_VALUES // elements) // grid.size
    return min(PARTS, 1 << max(most.bit_length() - 1, 0))


class Lattice:
    """A grid of one continuous parameter, with more points between its own.

    fine: all of them as a grid. numbers: of its points, where those of the first grid come first.
    lines: the same numbers, in a row for each choice of a discrete parameter.
    """

    def __init__(self, grid: Grid, parts: int) -> None:
        k = next(k for k, axis in enumerate(grid.axes) if not axis.discrete)
        self.axis = axis = grid.axes[k]
        wraps = axis.closed and np.ptp(axis.values) < 0.999 * axis.period
        corners = np.append(axis.even, axis.even[:1] + axis.period) if wraps else axis.even
        places = np.arange((corners.size - 1) * parts + (not wraps))
        self.x: Array = np.interp(places / parts, np.arange(corners.size), corners)
        values = np.array(axis.from_even(self.x))
        values[::parts] = axis.values
        self.fine = Grid([replace(x, values=values) if x is axis else x for x in grid.axes])

        numbers = np.full(self.fine.shape, -1)
        lines = np.moveaxis(numbers, k, -1)
        lines[..., ::parts] = np.moveaxis(np.arange(grid.size).reshape(grid.shape), k, -1)
        numbers[numbers < 0] = np.arange(grid.size, self.fine.size)
        self.numbers: Integers = numbers.ravel()
        self.lines: Integers = lines.reshape(-1, places.size)

    def cells(self, known: Flags, heights: Array) -> tuple[Integers, Integers, Array]:
        """The pairs of neighbours among the known points that have room between them; the point in
        the middle of each; and the lowest height from the one to the other."""
        found, lowest = [], []
        for line in self.lines:
            if self.axis.closed:
                line = np.append(line, line[0])
            places = np.flatnonzero(known[line])
            first, last = places[:-1], places[1:]
            found.append(line[[first, last, (first + last) // 2]][:, last - first > 1])
            lowest.append(np.fmin.reduceat(heights[line], first)[last - first > 1])
        numbers = np.concatenate(found, 1)
        return numbers[:2], numbers[2], np.concatenate(lowest)


def without_teeth(margin: Array, rise: Array, shallow: Flags, doubtful: Flags) -> Array:
    """With the gaps closed that are noise, or that lie between the teeth on one flank of a valley.

    Feldman and Cousins also take the outermost accepted values as the ends.
    """
    margin = margin.copy()
    for before, after in pairwise(np.flatnonzero(margin >= 0).tolist()):
        gap, steps = slice(before + 1, after), np.diff(rise[before : after + 1])
        on_flank = (steps >= 0).all() or (steps <= 0).all()
        if doubtful[gap].all() or (on_flank and shallow[gap].all()):
            margin[gap] = 0
    return margin


def opened(axis: GridAxis, x: Array, margin: Array) -> tuple[Array, Integers]:
    """A circle as a line from its least accepted point round to the same, and the points' order."""
    order = np.arange(x.size)
    if not axis.closed:
        return x, order
    order = np.arange(x.size + 1) + np.argmin(margin)
    return x[order % x.size] + axis.period * (order >= x.size), order % x.size


def _runs(x: Array, margin: Array) -> Array:
    """A row for each accepted stretch: its ends, and the steps that they were interpolated over."""
    inside = np.concatenate([[False], margin >= 0, [False]])
    firsts, lasts = np.flatnonzero(np.diff(inside)).reshape(-1, 2).T
    columns = []
    for inner, step in ((firsts, -1), (lasts - 1, 1)):
        outer = np.clip(inner + step, 0, x.size - 1)
        share = margin[inner] / np.where(outer == inner, 1, margin[inner] - margin[outer])
        columns += [x[inner] + (x[outer] - x[inner]) * share, abs(x[outer] - x[inner])]
    return np.stack(columns, 1)[:, [0, 2, 1, 3]]


def intervals(
    axis: GridAxis, x: Array, margins: tuple[Array, Array, Array], jumps: bool
) -> list[Interval]:
    """x: increasing, in the axis' `even` coordinate. A closed one has been `opened`.

    margins: the estimate, and what it would be two standard deviations lower and higher.
    jumps: whether it may jump between two points.
    """
    if axis.closed and (margins[0] >= 0).all():
        return [UncertainInterval(*axis.bounds, "bound", "bound")]
    found: list[Interval] = []
    runs, narrow, wide = (_runs(x, margin) for margin in margins)
    for lower, upper, *steps in runs:
        within = narrow[(narrow[:, 1] >= lower) & (narrow[:, 0] <= upper)]
        around = wide[(wide[:, 1] >= lower) & (wide[:, 0] <= upper)]
        inner = (within[0, 0], within[-1, 1]) if within.size else (upper, lower)
        outer = (around[0, 0], around[-1, 1]) if around.size else (lower, upper)
        ends = []
        for side, end in enumerate((lower, upper)):
            if not steps[side]:
                value = float(axis.values[-side])
                at_bound = value == axis.bounds[side] and not axis.periodic
                ends.append((value, "bound" if at_bound else "open", 0.0))
                continue
            spread = max(abs(inner[side] - end), abs(outer[side] - end)) / 2
            error = np.hypot(spread, jumps * steps[side] / 12**0.5)
            value = float(axis.from_even(end))
            is_beyond = axis.closed and value > axis.values[-1]
            scale = value if axis.logarithmic else 1
            ends.append((axis._near(value) if is_beyond else value, "level", float(error * scale)))
        found.append(UncertainInterval(*(x for pair in zip(*ends, strict=True) for x in pair)))
    return sorted(found, key=lambda interval: interval.lower)
