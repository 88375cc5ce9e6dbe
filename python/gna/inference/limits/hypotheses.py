"""The test statistics of CLs, on the data, on toys and on Asimov data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna.base.errors import EvaluationError, WiringError
from gna.base.runtime import Scope
from gna.fitting.assumptions import scatter_of, spread_from_curvature
from gna.fitting.auxiliary import require_no_penalty, with_measurements
from gna.fitting.events.sample import Rows
from gna.fitting.events.toys import COPIES
from gna.fitting.fitter import Fits, Fitter
from gna.fitting.terms import total
from gna.fitting.toys import samples_of
from gna.graph.axes import Array, Axis
from gna.graph.output import Output
from gna.graph.rewrites import moved, substitute
from gna.graph.sources import Parameter, constant
from gna.graph.traversal import reach
from gna.inference.limits.asymptotic_cls import (
    gaussian_cls,
    gaussian_expected,
    one_sided_cls,
    one_sided_expected,
)
from gna.inference.limits.validity import lopsided, too_few_events
from gna.inference.profiles.grid import Flags, Grid
from gna.inference.profiles.grid_options import AUTOMATIC_RISE
from gna.inference.profiles.levels import FAR, TIE
from gna.inference.profiles.minima import Minima
from gna.inference.profiles.profile_likelihood import ProfileLikelihood
from gna.ops.constraints import centres_in
from gna.ops.selection import snapshot
from gna.runs.jobs import Numbers

# Bins in one batch of Asimov data sets.
ASIMOV_VALUES = 10**7
# An Asimov statistic beyond this is outside the expected bands of the usual levels.
BEYOND_THE_BANDS = 16.0
# The factors by which an automatic range may grow to hold those bands.
WIDENINGS = 1.3 ** np.arange(8.0)


def _status(t: Array, *fits: Fits) -> Any:
    """Data that one hypothesis cannot give are no failure."""
    return np.max([f.status * ((f.statistic != np.inf) | np.isnan(t)) for f in fits], 0)


@dataclass(frozen=True)
class Hypotheses:
    """truths, null: the data's fits at each point, and under the null hypothesis.

    one_sided: whether the statistic is q-tilde, and not T.
    """

    indices: list[int]
    truths: Array
    null: Array
    null_held: Flags
    one_sided: bool = False

    def _at_points(self, fitter: Fitter, points: Numbers) -> tuple[Fits, Numbers]:
        held = fitter.fixed | np.isin(np.arange(self.null.size), self.indices)
        entries = np.arange(points.size) * bool(fitter.statistic.axes)
        return fitter.run(self.truths[points], held, entries), entries

    def difference(self, fitter: Fitter, points: Numbers) -> tuple[Array, Any, Array]:
        """For each of the fitter's data sets, which belong to these points: T, a status, and the
        values that were fitted at the point."""
        held, entries = self._at_points(fitter, points)
        null = fitter.run(self.null, fitter.fixed | self.null_held, entries)
        with np.errstate(invalid="ignore"):
            t = held.statistic - null.statistic
        return t, _status(t, held, null), held.values

    def compare(self, fitter: Fitter, points: Numbers) -> tuple[Array, Any]:
        """The statistic and a status.

        Where the best fit lies above the point, q-tilde is 0. Its negative rise stands here, which
        orders those data among themselves.
        """
        if not self.one_sided:
            return self.difference(fitter, points)[:2]
        (k,), (held, entries) = self.indices, self._at_points(fitter, points)
        free = fitter.run(held.values, fitter.fixed, entries)
        lowest, status = free.statistic.copy(), np.maximum(held.status, free.status)
        if (below := np.flatnonzero(free.values[:, k] < self.null[k])).size:
            null = fitter.run(self.null, fitter.fixed | self.null_held, entries[below])
            lowest[below], status[below] = (
                null.statistic,
                np.maximum(held.status[below], null.status),
            )
        with np.errstate(invalid="ignore"):
            rise = held.statistic - lowest
        return np.where(free.values[:, k] > held.values[:, k], -rise, rise), status


def _null_fit(
    likelihood: ProfileLikelihood, grid: Grid, null: Mapping[str, float] | None
) -> tuple[Minima, Flags]:
    f = likelihood.fitter
    given = {grid.axes[0].name: 0.0} if null is None else null
    indices = [likelihood.index(name) for name in given]
    for k, value in zip(indices, given.values(), strict=True):
        if not (f.lower[k] <= value <= f.upper[k] and value in f.choices.get(k, [value])):
            raise WiringError(
                f'"{f.names[k]}" cannot be {value:g}. Give another `null` hypothesis.'
            )
    found = likelihood.held_at(indices, np.array([list(given.values())]))
    if not np.isfinite(found.statistic[0]):
        raise EvaluationError("The data are impossible under the null hypothesis, so CLs has none.")
    return found, likelihood.mask(indices)


class _Asimov:
    """`Model.asimov` at many values. options: those of the toys."""

    def __init__(self, likelihood: ProfileLikelihood, options: Mapping[str, Any]) -> None:
        self._likelihood, model = likelihood, likelihood.model
        if options["nuisances"] != "none":
            require_no_penalty(model)
        self._statistic, auxiliary = with_measurements(model, model._binned_statistic)
        samples = list(samples_of(model).values())
        self._samples = samples + [(x.prediction, x.data) for x in auxiliary]
        self.size = sum(seen.size for _, seen in self._samples)
        self.size += COPIES * sum(x.rule({})[0].size for x in model._events.values())
        self._counted = [x.prediction for x in auxiliary if x.scatter.variance is None]
        for prediction, seen in samples:
            if options["data"] is None and "toys" in options:
                scatter = scatter_of(model.statistic, prediction, seen)
                if scatter.unknown:
                    counts = not spread_from_curvature(model.statistic, prediction, seen)
                else:
                    counts = scatter.variance is None
            else:
                counts = options["data"] == "poisson"
            self._counted += [prediction] * counts

    def _true(self, truth: Array) -> dict[Parameter, Output]:
        batch = [Axis("Asimov point", len(truth))] * (truth.ndim - 1)
        values = self._likelihood.by_name(truth)
        free = self._likelihood.model.free
        return {p: constant(values[p.name], [*batch, *map(p.axis, p.axes)]) for p in free}

    @staticmethod
    def _at(prediction: Output, true: Mapping[Parameter, Output]) -> Output:
        behind = reach([prediction._raw.node])
        return substitute(prediction, {p: x for p, x in true.items() if p._parameter.id in behind})

    def fitter(self, truth: Array) -> Fitter:
        """At these values, or at each row of them."""
        model, true = self._likelihood.model, self._true(truth)
        replaced = {centre: true[p] for p, centre in centres_in(model.statistic, true).items()}
        with Scope(model.statistic.node.device):
            replaced |= {seen: snapshot(self._at(mean, true)) for mean, seen in self._samples}
            statistic = moved(self._statistic, [*true, *replaced], self._likelihood.device)
            terms = [substitute(statistic, replaced)]
            batch = [Axis("Asimov point", len(truth))] * (truth.ndim - 1)
            for sample in model._events.values():
                term = sample.asimov(self._rows(truth), batch).term
                terms.append(moved(term, model.free, self._likelihood.device))
            return Fitter(total(terms), model.free, model.fixed, model.starts)

    def _rows(self, truth: Array) -> Rows:
        values = self._likelihood.by_name(np.atleast_2d(truth))
        return {p: values[p.name] for p in self._likelihood.model.free}

    def counts(self, null: Array, rows: Array) -> list[tuple[Array, Array]]:
        """What the samples of counts expect at the values `null`, and at each row."""
        true, found = self._true(np.vstack([null, rows])), []
        with Scope(self._likelihood.model.statistic.node.device):
            for prediction in self._counted:
                if "Asimov point" in (mean := self._at(prediction, true)).axes:
                    values = mean.transpose("Asimov point", *prediction.axes).data
                    found.append((values[0].astype(np.float64), values[1:]))
        for sample in self._likelihood.model._events.values():
            points, widths = sample.rule(self._rows(null))
            cases = np.vstack([null, rows])
            values = sample.read(sample.density, self._rows(cases), points[0]) * widths
            found.append((values[0], values[1:]))
        return found


def _is_upper_limit(grid: Grid, null: Array, held: Flags) -> bool:
    axis = grid.axes[0]
    alone = np.flatnonzero(held).tolist() == grid.indices == [axis.index]
    return alone and not (axis.discrete or axis.periodic) and axis.values[0] >= null[axis.index]


def with_expected_limits(
    options: Mapping[str, Any], likelihood: ProfileLikelihood, grid: Grid
) -> Grid:
    """An automatic range follows the data. After a deficit, the expected limits lie beyond it."""
    if len(grid.axes) > 1:
        return grid
    (axis,), (fit, held) = grid.axes, _null_fit(likelihood, grid, options["null"])
    if not _is_upper_limit(grid, null := fit.values[0], held):
        return grid
    first, last = axis.values[[0, -1]]
    ends = np.minimum(first + (last - first) * WIDENINGS, axis.bounds[1])
    starts = np.tile(null, (ends.size, 1))
    starts[:, axis.index] = ends
    on_null = _Asimov(likelihood, options).fitter(null)
    rise = Hypotheses(grid.indices, starts, null, held).difference(on_null, np.arange(ends.size))[0]
    likelihood.fits += 2 * ends.size
    if not (far := np.flatnonzero(rise >= AUTOMATIC_RISE)).size or ends[far[0]] <= last:
        return grid
    return Grid([likelihood.axis(axis.index, np.linspace(first, ends[far[0]], axis.values.size))])


def _one_sided(likelihood: ProfileLikelihood, grid: Grid, minima: Minima, null: Minima) -> Array:
    """q-tilde as `Hypotheses.compare` has it, at each point and then at the null hypothesis."""
    axis, at_null = grid.axes[0], null.statistic[0]
    best, start = likelihood.best.values[0, axis.index], null.values[0, axis.index]
    lowest = min(likelihood.minimum, at_null) if best >= start else at_null
    heights, values = np.append(at_null, minima.statistic), np.append(start, axis.values)
    rise = heights - np.fmin(np.fmin.accumulate(heights), np.where(values >= best, lowest, np.inf))
    return np.roll(np.where((values < best) & (rise < TIE), lowest - heights, rise), -1)


def observe_hypotheses(
    options: Mapping[str, Any], likelihood: ProfileLikelihood, grid: Grid, minima: Minima
) -> dict[str, Any]:
    """options: `null`, `data` and `nuisances`; and `toys` if those go only where needed."""
    asimov = _Asimov(likelihood, options)
    fit, held = _null_fit(likelihood, grid, options["null"])
    t = minima.statistic - fit.statistic[0]
    pair = Hypotheses(grid.indices, minima.values, fit.values[0], held)
    one_sided, automatic = _is_upper_limit(grid, pair.null, held), "toys" in options
    (at_point, at_null), failed = np.full((2, grid.size), np.nan), minima.failed
    doubtful = np.zeros(grid.size, bool)
    # A ratio of likelihoods has CLs under exp(-t / 2), so beyond FAR a map needs no Asimov fit.
    possible = np.flatnonzero(np.isfinite(t) if one_sided else t <= FAR)
    failed[possible] |= (minima.status[possible] != 0) & (t[possible] <= FAR)
    chunk, on_null = max(ASIMOV_VALUES // asimov.size, 1), asimov.fitter(pair.null)
    for first in range(0, possible.size, chunk):
        points = possible[first : first + chunk]
        at_null[points], status, imitations = pair.difference(on_null, points)
        likelihood.fits += 2 * points.size
        if automatic or not one_sided:
            at_point[points], other, _ = pair.difference(asimov.fitter(pair.truths[points]), points)
            status = status if one_sided else np.maximum(status, other)
            likelihood.fits += 2 * points.size
        failed[points] |= (status != 0) & (t[points] <= FAR)
        if automatic:
            doubtful[points] = too_few_events(asimov.counts(pair.null, imitations), at_null[points])
        likelihood.show(
            likelihood.fits, likelihood.fits + 4 * (possible.size - first - points.size)
        )

    found = {"null": pair.null, "null_held": held, "best_failed": fit.failed[0], "failed": failed}
    if automatic:
        found["needed"] = doubtful | lopsided(at_point, at_null)
    if not one_sided:
        if np.isinf([at_point, at_null]).any():
            raise EvaluationError(
                "CLs needs a background: one hypothesis has events where the other allows none."
            )
        found["asymptotic"] = gaussian_cls(t, at_point, at_null)
        return found | {"observed": t, "expected": gaussian_expected(at_point, at_null)}

    q = _one_sided(likelihood, grid, minima, fit)
    if automatic:
        # One limit rests on one method. The points that decide are those up to its bands.
        nearest = np.min(at_null[at_null > TIE], initial=np.inf)
        deciding = (at_null <= max(BEYOND_THE_BANDS, nearest)) | (abs(q[:-1]) < BEYOND_THE_BANDS)
        found["needed"] = np.full(grid.size, (found["needed"] & deciding).any())
    found |= {"asymptotic": one_sided_cls(q[:-1], at_null), "expected": one_sided_expected(at_null)}
    return found | {"observed": q, "truths": np.vstack([pair.truths, pair.null]), "one_sided": True}
