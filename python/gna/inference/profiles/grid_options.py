"""From what a user says of a grid to the grid."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna.base.errors import WiringError
from gna.graph.axes import Array, as_numbers, is_several
from gna.graph.sources import Parameter
from gna.inference.profiles.crossings import Crossings
from gna.inference.profiles.grid import Grid, GridAxis
from gna.inference.profiles.profile_likelihood import ProfileLikelihood

# Names, or values by name. None stands for an automatic range.
GridLike = str | Parameter | Iterable[str | Parameter] | Mapping[Any, ArrayLike | None]

MAX_POINTS = 10**6
MAX_VALUES = 3 * 10**7
# An automatic range holds this rise of each parameter's own profile, beyond 3 sigma for two.
AUTOMATIC_RISE = 15.0
AUTOMATIC_POINTS = {1: 61, 2: 31}
FEWEST_POINTS = 11


def grid_pairs(given: GridLike) -> list[tuple[Any, ArrayLike | None]]:
    several: Any = given if is_several(given) else [given]
    pairs: list[Any] = (
        list(given.items()) if isinstance(given, Mapping) else [(x, None) for x in several]
    )
    if any(isinstance(x, range) and x[MAX_POINTS:] for _, x in pairs):
        raise WiringError(f"A grid takes up to {MAX_POINTS:,} points.")
    return pairs


def make_grid(likelihood: ProfileLikelihood, given: GridLike) -> Grid:
    pairs = grid_pairs(given)
    indices = [likelihood.index(name) for name, _ in pairs]
    if len(pairs) not in (1, 2) or len(set(indices)) < len(pairs):
        raise WiringError(f"A grid has one parameter or two different ones, not {len(pairs)}.")
    if len(indices) == 2 and all(index in likelihood.fitter.choices for index in indices):
        raise WiringError("One of a grid's two parameters must be continuous.")
    axes = [
        _checked(likelihood, index, _automatic(likelihood, index, len(pairs)) if x is None else x)
        for index, (_, x) in zip(indices, pairs, strict=True)
    ]
    size, elements = math.prod(axis.values.size for axis in axes), likelihood.fixed.size
    if size > (most := min(MAX_POINTS, MAX_VALUES // elements)):
        raise WiringError(f"A grid of this model takes up to {most:,} points, not {size:,}.")
    grid = Grid(axes)
    if grid.continuous == 2 and 1 in grid.shape:
        raise WiringError("Each axis of a map needs two values or more. To hold one, fix it.")
    return grid


def _checked(likelihood: ProfileLikelihood, index: int, given: ArrayLike) -> GridAxis:
    what = f'The grid of "{likelihood.fitter.names[index]}"'
    values = np.array(as_numbers(given, what), ndmin=1)
    if values.ndim > 1 or not values.size or not np.isfinite(values).all():
        raise WiringError(f"{what} must be a list of finite values.")
    if np.any(np.diff(values) <= 0):
        raise WiringError(f"{what} must increase.")
    axis = likelihood.axis(index, values)
    lower, upper = axis.bounds
    if axis.discrete and not set(values) <= set(choices := likelihood.fitter.choices[index]):
        raise WiringError(f"{what} must be among its choices, {choices}.")
    if axis.periodic and np.ptp(values) > 1.001 * axis.period:
        raise WiringError(f"{what} spans more than its period, {axis.period:g}.")
    if not axis.periodic and (values[0] < lower or values[-1] > upper):
        raise WiringError(f"{what} must lie within its bounds, {lower:g} to {upper:g}.")
    values.setflags(write=False)
    return axis


def _automatic(likelihood: ProfileLikelihood, index: int, dimensions: int) -> Array:
    f, count = likelihood.fitter, AUTOMATIC_POINTS[dimensions]
    if index in f.choices:
        return np.sort(np.array(f.choices[index], np.float64))
    if f.periodic[index]:
        return np.linspace(f.lower[index], f.upper[index], count)
    crossings = Crossings(likelihood, [index], AUTOMATIC_RISE)
    intervals = crossings.intervals(crossings.lines[0])
    lower, upper = intervals[0].lower, intervals[-1].upper
    if not 0 < upper - lower < math.inf:
        raise WiringError(f'The data do not bound "{f.names[index]}". Give its grid values.')
    # Valleys that lie far apart would fall between evenly spaced points.
    widths = [interval.upper - interval.lower for interval in intervals]
    if min(widths) > (upper - lower) / 4:
        return np.linspace(lower, upper, count)
    each = max(count // len(intervals), FEWEST_POINTS)
    ridges = [(a.upper + b.lower) / 2 for a, b in itertools.pairwise(intervals)]
    return np.unique(
        np.concatenate([ridges, *(np.linspace(i.lower, i.upper, each) for i in intervals)])
    )
