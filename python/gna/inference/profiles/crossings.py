"""Where the profiles of single elements cross a level. Each step is one batch for them all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gna.base.errors import EvaluationError
from gna.graph.axes import Array
from gna.inference.profiles.grid import Flags, Interval
from gna.inference.profiles.levels import TIE, margin
from gna.inference.profiles.minima import Minima
from gna.inference.profiles.profile_likelihood import ProfileLikelihood

# First trials, in units of the distance at which a parabola would cross.
TRIALS = np.array([0.9, 1.1, 2.0])
AROUND_A_PERIOD = 24
FURTHEST = 1e9
# In the root of the rise, so about this fraction of an error.
PRECISION = 1e-4
MAX_STEPS = 80


@dataclass
class Line:
    """The fits along one element, by its value."""

    index: int
    centre: float
    reach: float
    fits: dict[float, Minima] = field(default_factory=dict)

    def sorted(self, minimum: float) -> tuple[Array, Array]:
        x = sorted(self.fits)
        return np.array(x), np.maximum([self.fits[v].statistic[0] - minimum for v in x], 0)


class Crossings:
    """Brackets each crossing of the rise `critical`, and closes in on it."""

    def __init__(
        self, likelihood: ProfileLikelihood, indices: Sequence[int], critical: float
    ) -> None:
        self.likelihood, self.critical = likelihood, critical
        self._others = likelihood.other_minima()
        while not self._search(indices):
            pass

    def _search(self, indices: Sequence[int]) -> bool:
        """False if it met a lower minimum, from which all must start again."""
        self.lines = [self._line(index) for index in indices]
        trials = [self._first_trials(line) for line in self.lines]
        for step in range(MAX_STEPS):
            rows = [(line, x) for line, xs in zip(self.lines, trials, strict=True) for x in xs]
            if not rows:
                break
            found = self._fit(rows)
            lower = found.statistic < self.likelihood.minimum - TIE
            if lower.any() and self.likelihood.restart(found.values[lower]):
                return False
            trials = [self._next_trials(line, halve=step % 3 == 2) for line in self.lines]
        return True

    def _line(self, index: int) -> Line:
        best, f = self.likelihood.best, self.likelihood.fitter
        centre, error = float(best.values[0, index]), float(best.errors[0, index])
        if not 0 < error < np.inf:
            error = 0.1 * (abs(centre) or 1)
        reach = min(error * np.sqrt(self.critical), (f.upper[index] - f.lower[index]) / 4)
        return Line(index, centre, reach, {centre: best[[0]]})

    def _new(self, line: Line, values: Sequence[float] | Array) -> list[float]:
        axis = self.likelihood.axis(line.index, np.zeros(0))
        allowed = np.clip(axis.wrapped(np.asarray(values, np.float64)), *axis.bounds)
        return [x for x in np.unique(allowed).tolist() if x not in line.fits]

    def _first_trials(self, line: Line) -> list[float]:
        f = self.likelihood.fitter
        if line.index in f.choices:
            return [x for x in f.choices[line.index] if x not in line.fits]
        low = self._others.statistic < self.likelihood.minimum + self.critical
        centres = [line.centre]
        for x in self._others.values[low, line.index]:
            if min(abs(x - c) for c in centres) > line.reach / 10:
                centres.append(x)
        centres.sort()
        trials = [centres, np.add(centres[1:], centres[:-1]) / 2]
        trials += [c + sign * line.reach * TRIALS for c in centres for sign in (-1, 1)]
        if f.periodic[line.index]:
            ends = f.lower[line.index], f.upper[line.index]
            trials.append(np.linspace(*ends, AROUND_A_PERIOD, endpoint=False))
        return self._new(line, np.concatenate(trials))

    def _next_trials(self, line: Line, halve: bool) -> list[float]:
        x, rise = line.sorted(self.likelihood.minimum)
        axis, y = self.likelihood.axis(line.index, x), margin(rise, self.critical)
        if axis.discrete:
            return []
        trials = []
        if axis.periodic:
            x, y = np.append(x, x[0] + axis.period), np.append(y, y[0])
        for end, sign in () if axis.periodic else ((0, -1), (-1, 1)):
            distance = max(abs(x[end] - line.centre), line.reach)
            if y[end] >= 0 and distance < FURTHEST * line.reach:
                trials.append(line.centre + sign * 3 * distance)
        for k in np.flatnonzero((y[:-1] >= 0) != (y[1:] >= 0)):
            width = x[k + 1] - x[k]
            if min(abs(y[k]), abs(y[k + 1])) > PRECISION and width > 1e-7 * line.reach:
                # Alone, the secant would creep along a strongly curved profile.
                fractions = [y[k] / (y[k] - y[k + 1]), 0.5][
                    : 1 + (halve or min(y[k : k + 2]) < -10)
                ]
                trials += [x[k] + width * fraction for fraction in fractions]
        return self._new(line, trials)

    def _fit(self, rows: list[tuple[Line, float]]) -> Minima:
        """Each from the known fits on both its sides, which may lie in different valleys."""
        origins, starts, owners = [], [], []
        for k, (line, x) in enumerate(rows):
            known = [v for v, fit in line.fits.items() if np.isfinite(fit.statistic[0])]
            below = max((v for v in known if v < x), default=line.centre)
            above = min((v for v in known if v > x), default=line.centre)
            for neighbour in dict.fromkeys((below, above)):
                origins.append(line.fits[neighbour].values[0])
                starts.append(origins[-1].copy())
                starts[-1][line.index] = x
                owners.append(k)
        held = np.array([self.likelihood.mask([rows[k][0].index]) for k in owners])
        every = self.likelihood.fit_from(np.array(origins), np.array(starts), held, True)
        found = every[np.unique(owners, return_index=True)[1]]
        found.improve(np.array(owners), every)
        for k, (line, x) in enumerate(rows):
            line.fits[x] = found[[k]]
        return found

    def intervals(self, line: Line) -> list[Interval]:
        x, rise = line.sorted(self.likelihood.minimum)
        self._require_sound(line, x, margin(rise, self.critical) >= 0)
        found = self.likelihood.axis(line.index, x).intervals(margin(rise, self.critical))
        # Where the search gave up, the profile stays under the level as far as can be told.
        lower, upper = self.likelihood.axis(line.index, x).bounds
        found = [replace(i, lower=lower) if i.lower_end == "open" else i for i in found]
        return [replace(i, upper=upper) if i.upper_end == "open" else i for i in found]

    def _require_sound(self, line: Line, x: Array, inside: Flags) -> None:
        """An end lies between two fits, which must both have converged, as must the global one."""
        name, why = self.likelihood.fitter.names[line.index], self.likelihood.why_no_minimum()
        ends = np.flatnonzero(inside[:-1] != inside[1:])
        for value in x[np.union1d(ends, ends + 1)].tolist():
            if not why and value != line.centre and (fit := line.fits[value]).failed[0]:
                cause = self.likelihood.explain(fit, self.likelihood.mask([line.index]))
                why = f"the fit at {value:.6g}, beside an end, has failed ({cause})"
        if why:
            raise EvaluationError(f'There is no interval for "{name}": {why}.')

    @property
    def failed(self) -> int:
        """Among the fits that the intervals rest on."""
        fits = [fit for line in self.lines for x, fit in line.fits.items() if x != line.centre]
        return sum(int(fit.failed[0]) for fit in (self.likelihood.best, *fits))
