"""The test statistic of CLs, on the data and on Asimov data, and its Gaussian approximation."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna._axes import Array, Axis
from gna._constraints import centre, pulled
from gna._errors import EvaluationError, WiringError
from gna._fitter import Fitter
from gna._grid import Flags, Grid
from gna._jobs import Numbers
from gna._levels import FAR, TIE, erfc
from gna._profiler import Minima, Profiler
from gna._rewrites import moved, substitute
from gna._runtime import Scope
from gna._selection import snapshot
from gna._sources import constant
from gna._toys import _samples
from gna._walk import reach

# Bins in one batch of Asimov data sets.
ASIMOV_VALUES = 10**7
# The Gaussian approximation assumes that the two Asimov values of T are alike in size.
LOPSIDED = 2


@dataclass(frozen=True)
class Hypotheses:
    """truths, null: the data's fits at each point, and under the null hypothesis."""

    indices: list[int]
    truths: Array
    null: Array
    null_held: Flags

    def compare(self, fitter: Fitter, points: Numbers) -> tuple[Array, Any]:
        """T and a status for each of the fitter's data sets, which belong to these points."""
        fixed = fitter.fixed
        held = fixed | np.isin(np.arange(fixed.size), self.indices)
        entries = np.arange(points.size) * bool(fitter.statistic.axes)
        fits = (
            fitter.run(self.truths[points], held, entries),
            fitter.run(self.null, fixed | self.null_held, entries),
        )
        with np.errstate(invalid="ignore"):
            t = fits[0].statistic - fits[1].statistic
        # Data that one hypothesis cannot give are no failure.
        return t, np.maximum(*(f.status * ((f.statistic != np.inf) | np.isnan(t)) for f in fits))


def _log_tail(t: Array, mean: Array) -> Array:
    """ln P(T >= t) for a Gaussian of the width 2 sqrt|mean|."""
    x = (t - mean) / np.sqrt(8 * abs(mean))
    far = -(x**2) - np.log(2 * math.sqrt(math.pi) * x) + np.log1p(-0.5 / x**2)
    return np.where(x < 25, np.log(erfc(x) / 2), far)


def gaussian_cls(t: Array, at_point: Array, at_null: Array) -> Array:
    """From the data's T, and that of each hypothesis' Asimov data."""
    with np.errstate(all="ignore"):
        tail = _log_tail(t, at_point)
        # Where the null hypothesis can imitate the point but not the reverse, they are nested. T is
        # then no narrow Gaussian at the point, but a chi-square: here of two degrees of freedom.
        tail = np.where(LOPSIDED * abs(at_point) < abs(at_null), np.fmax(tail, -t / 2), tail)
        cls = np.exp(np.minimum(tail - _log_tail(t, at_null), 0))
    # Hypotheses that differ by no more than a fit resolves cannot be told apart.
    cls = np.where(abs(at_null) < TIE, 1, cls)
    return np.where(t > FAR, 0, cls)


def _null_fit(
    profiler: Profiler, grid: Grid, null: Mapping[str, float] | None
) -> tuple[Minima, Flags]:
    f = profiler.fitter
    given = {grid.axes[0].name: 0.0} if null is None else null
    indices = [profiler.index(name) for name in given]
    for k, value in zip(indices, given.values(), strict=True):
        if not (f.lower[k] <= value <= f.upper[k] and value in f.choices.get(k, [value])):
            raise WiringError(
                f'"{f.names[k]}" cannot be {value:g}. Give another `null` hypothesis.'
            )
    found = profiler.held_at(indices, np.array([list(given.values())]))
    if not np.isfinite(found.statistic[0]):
        raise EvaluationError("The data are impossible under the null hypothesis, so CLs has none.")
    return found, profiler.mask(indices)


def _asimov(profiler: Profiler, truth: Array) -> Fitter:
    """Of `Model.asimov` at these values, or at each row of them."""
    model, batch = profiler.model, [Axis("Asimov point", len(truth))] * (truth.ndim - 1)
    values = profiler.by_name(truth)
    true = {p: constant(values[p.name], [*batch, *map(p.axis, p.axes)]) for p in model.free}
    replaced = {centre(p): true[p] for p in pulled(model.statistic, model.free)}
    with Scope(model.statistic.node.device):
        for prediction, seen in _samples(model).values():
            behind = reach([prediction._raw.node])
            used = {p: value for p, value in true.items() if p._parameter.id in behind}
            replaced[seen] = snapshot(substitute(prediction, used))
        statistic = substitute(
            moved(model.statistic, [*model.free, *replaced], profiler.device), replaced
        )
    return Fitter(statistic, model.free, model.fixed, model.starts)


def observe_hypotheses(
    null: Mapping[str, float] | None, profiler: Profiler, grid: Grid, minima: Minima
) -> dict[str, Any]:
    fit, held = _null_fit(profiler, grid, null)
    t = minima.statistic - fit.statistic[0]
    pair = Hypotheses(grid.indices, minima.values, fit.values[0], held)
    means, failed = np.full((2, grid.size), np.nan), minima.failed
    # A ratio of likelihoods has CLs under exp(-t / 2), so beyond FAR no Asimov fit is needed.
    possible = np.flatnonzero(t <= FAR)
    failed[possible] |= minima.status[possible] != 0
    chunk = max(ASIMOV_VALUES // sum(x.size for x in profiler.model._data.values()), 1)
    for first in range(0, possible.size, chunk):
        points = possible[first : first + chunk]
        for mean, truth in zip(means, (pair.truths[points], pair.null), strict=True):
            mean[points], status = pair.compare(_asimov(profiler, truth), points)
            failed[points] |= status != 0
        profiler.fits += 4 * points.size
        profiler.show(profiler.fits, profiler.fits + 4 * (possible.size - first - points.size))
    if np.isinf(means).any():
        raise EvaluationError(
            "CLs needs a background: one hypothesis predicts events where the other allows none."
        )
    found = {"observed": t, "asymptotic": gaussian_cls(t, *means), "failed": failed}
    return found | {"null": fit.values[0], "null_held": held, "best_failed": fit.failed[0]}
