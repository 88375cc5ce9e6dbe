"""Fits with some elements held, and the global minimum that they are measured from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gna.base.errors import EvaluationError, WiringError
from gna.fitting.fitter import STATUSES
from gna.fitting.model import Model, as_model
from gna.fitting.result import ByParameter
from gna.graph.axes import Array, plain
from gna.graph.sources import Parameter
from gna.inference.profiles.grid import Flags, Grid, GridAxis, Integers
from gna.inference.profiles.levels import FAR, TIE
from gna.inference.profiles.minima import GIVEN_UP, Minima
from gna.inference.profiles.valleys import Valleys

# Neighbours whose profiled values differ by more errors than this may lie in different valleys.
JUMP = 0.5
MINIMA_TRIED = 8
# A grid around the best fit is too coarse if every point lies more than this above it.
COARSE = 4.0
APPROACHES = 30
SHORTEST_STEP = 1e-4


class ProfileLikelihood:
    """best: the global minimum, as one row. fits: the number made so far."""

    def __init__(self, model: Model, device: str | None, show: Callable[[int, int], None]) -> None:
        if axes := as_model(model).statistic.axes:
            raise WiringError(f"The statistic must be one number, but has the axes {axes}.")
        self.model, self.fitter = model, model._fitter(device=device)
        self.fixed, self.fits, self.show = self.fitter.fixed, 0, show
        self.owners = [p for p in model.free for _ in range(p.size)]
        self.ceiling = np.inf
        self._others: tuple[float, Minima] | None = None  # with the best minimum at that time
        self.best = self.fit(self.fitter.start[None])
        if not np.isfinite(self.minimum):
            raise EvaluationError(f"The statistic cannot be minimised: {model.fit().message}")
        model._require_normalised(self.by_name(self.best.values[0]))
        self.first_minimum, self.device = self.minimum, device

    @property
    def minimum(self) -> float:
        return float(self.best.statistic[0])

    def index(self, name: str | Parameter) -> int:
        if self.fixed[index := self.fitter.index(name)]:
            raise WiringError(f'"{self.fitter.names[index]}" is fixed, so it has no profile.')
        return index

    def axis(self, index: int, values: Array) -> GridAxis:
        f = self.fitter
        bounds = float(f.lower[index]), float(f.upper[index])
        kind = bool(f.periodic[index]), index in f.choices
        p = self.owners[index]
        label = "" if p.axes else p.label  # An array's would not say which element this is.
        return GridAxis(f.names[index], index, values, bounds, *kind, p.unit, label=label)

    def fit(self, start: Array, held: Any = False, multistart: bool = True) -> Minima:
        """held: a mask of the elements to hold, for all rows or for each."""
        before = self.fits
        self.fits += len(start)
        fits = self.fitter.run(
            start,
            self.fixed | held,
            multistart=multistart,
            errors=True,
            ceiling=self.ceiling,
            progress=lambda done, total: self.show(
                before + len(start) * done // max(total, 1), self.fits
            ),
        )
        return Minima.of(fits)

    def fit_from(self, known: Array, start: Array, held: Flags, multistart: bool) -> Minima:
        """Fits whose starts differ from the minima `known` only in the elements that are held.

        A start may be impossible although its point is not, as when a signal falls below the
        background that was fitted beside it. Those are approached in steps.
        """
        held = np.broadcast_to(held, start.shape)
        follows = multistart and self.model.follows_valleys
        found = self._along_valleys(start, held) if follows else self.fit(start, held, multistart)
        rows = np.flatnonzero((found.statistic == np.inf) & ~(self.fixed | held).all(1))
        if rows.size:
            found.improve(rows, self._approach(known[rows], start[rows], held[rows], found[rows]))
        return found

    def _along_valleys(self, start: Array, held: Flags) -> Minima:
        minima, labels = self.other_minima(), np.nan_to_num(self.fitter._starts)
        # The first start is the best fit, which one of the others usually leads to as well.
        first = int((minima.statistic[1:] < self.minimum + TIE).any())
        fit = partial(self.fit, multistart=False)
        periods = np.where(self.fitter.periodic, self.fitter.upper - self.fitter.lower, np.inf)
        valleys = Valleys(labels[first:], minima.values[first:], periods, fit)
        return valleys.lowest(start, held, self.fixed)

    def _approach(self, known: Array, goal: Array, held: Flags, found: Minima) -> Minima:
        """Each step goes on in the direction of the last, and is longer if that was possible."""
        f, rows = self.fitter, np.arange(len(goal))
        known[:, list(f.choices)] = goal[:, list(f.choices)]
        way, left, step = goal - known, np.ones((len(goal), 1)), np.full((len(goal), 1), 0.5)
        for _ in range(APPROACHES):
            taken = np.minimum(step[rows], left[rows])
            last = taken == left[rows]
            start = np.where(held[rows] & last, goal[rows], known[rows] + taken * way[rows])
            trial = self.fit(np.clip(start, f.lower, f.upper), held[rows], multistart=False)
            good = np.isfinite(trial.statistic)
            moved, arrived = rows[good], good & last[:, 0]
            way[moved] = (trial.values[good] - known[moved]) / taken[good]
            known[moved], left[moved] = trial.values[good], left[moved] - taken[good]
            step[rows] = taken * np.where(good, 2, 0.25)[:, None]
            found.improve(rows[arrived], trial[arrived])
            if not (rows := rows[~arrived & (step[rows, 0] > SHORTEST_STEP)]).size:
                break
        return found

    def mask(self, indices: Sequence[int]) -> Flags:
        return np.isin(np.arange(self.fixed.size), indices)

    def restart(self, starts: Array) -> bool:
        """Fit everything from these points. Whether that found a deeper minimum."""
        found, before = self.fit(starts, multistart=False), self.minimum
        self.best.improve(np.zeros(len(starts), np.int64), found)
        return self.minimum < before - TIE

    def other_minima(self) -> Minima:
        """Where each of the model's starts leads."""
        if self._others is None or self._others[0] != self.minimum:
            rows = self.fitter._starts
            start = np.where(np.isnan(rows) | self.fixed, self.best.values, rows)
            self._others = self.minimum, self.fit(start, multistart=False)
        return self._others[1]

    def held_at(self, indices: Sequence[int], points: Array, multistart: bool = True) -> Minima:
        start = np.repeat(self.best.values, len(points), 0)
        known, held = start.copy(), self.mask(indices)
        start[:, indices] = points
        return self.fit_from(known, start, held, multistart)

    def profile(self, grid: Grid) -> Minima:
        """The minima at a grid's points. None lies below `best` afterwards.

        Where nothing fits the data, nuisances run off to infinity and a search crawls after them.
        A few such points would cost more than the rest of the grid, so they are given up.
        """
        self.ceiling = self.minimum + FAR
        points, everywhere = grid.points(), np.arange(grid.size)
        minima = self.held_at(grid.indices, points)
        changed = np.ones(grid.size, bool)
        while changed.any():
            while changed.any():
                changed = self._refit_from_neighbours(grid, minima, changed)
            if self.restart(minima.values[self._valleys(grid, minima)]):
                changed = minima.improve(everywhere, self.held_at(grid.indices, points, False))
        self._mark_given_up(grid, minima)
        self.ceiling = np.inf
        return minima

    def _mark_given_up(self, grid: Grid, minima: Minima) -> None:
        """A fit that stalls beside a point under the ceiling may be at a jump, and has failed."""
        far = minima.statistic > self.ceiling
        source, target = grid.edges()
        beside_near = np.isin(np.arange(grid.size), target[~far[source]])
        slow = STATUSES[minima.status] == "too many evaluations"
        minima.status[far & minima.failed & (slow | ~beside_near)] = GIVEN_UP

    def why_too_coarse(self, grid: Grid, minima: Minima) -> str:
        """Empty unless the grid steps over the best fit."""
        best = self.best.values[0, grid.indices]
        around = [
            x in axis.values if axis.discrete else axis.values[0] < x < axis.values[-1]
            for axis, x in zip(grid.axes, best, strict=True)
        ]
        if not (all(around) and (lowest := np.fmin.reduce(self.rise(minima))) > COARSE):
            return ""
        return (
            f"the best fit lies between the grid's points, whose lowest rise is {lowest:.3g}; make"
            " the grid finer there"
        )

    def _valleys(self, grid: Grid, minima: Minima) -> Integers:
        """The lowest of the points that have no lower neighbour."""
        height = np.nan_to_num(minima.statistic, nan=np.inf, posinf=np.inf)
        source, target = grid.edges()
        height[target[height[source] < height[target]]] = np.inf
        return np.argsort(height, kind="stable")[
            : np.clip(np.isfinite(height).sum(), 1, MINIMA_TRIED)
        ]

    def _refit_from_neighbours(self, grid: Grid, minima: Minima, changed: Flags) -> Flags:
        held = self.mask(grid.indices)
        loose = np.flatnonzero(~(self.fixed | held))
        source, target = grid.edges()
        fresh = changed[source] & np.isfinite(minima.statistic[source]) & bool(loose.size)
        # A point without a finite value is worth a try from any neighbour.
        fresh &= (minima.statistic[source] <= self.ceiling) | ~np.isfinite(minima.statistic[target])
        source, target = source[fresh], target[fresh]
        doubtful = minima.status[target] != 0
        for k in loose:
            values, errors = minima.values[:, k], minima.errors[:, k]
            scale = np.nan_to_num(np.fmin(errors[source], errors[target]), nan=np.inf)
            doubtful |= abs(values[source] - values[target]) > JUMP * scale
        source, target = source[doubtful], target[doubtful]
        if not source.size:
            return np.zeros(grid.size, bool)
        start = np.where(held, minima.values[target], minima.values[source])
        return minima.improve(target, self.fit_from(minima.values[source], start, held, False))

    def why_no_minimum(self) -> str:
        """Empty if the global fit has converged."""
        if not self.best.failed[0]:
            return ""
        return f"the global fit has failed ({self.explain(self.best, False)})"

    def explain(self, failed: Minima, held: Any) -> str:
        """Why the first of these fits fails."""
        start, alone = failed.values[0], np.zeros(0, np.int64)
        again = self.fitter.minimise(start, self.fixed | held, alone, multistart=False)
        return " ".join([f"{STATUSES[failed.status[0]]}.", again.message]).rstrip(". ")

    def rise(self, minima: Minima) -> Array:
        return np.maximum(minima.statistic - self.minimum, 0)

    def by_name(self, values: Array) -> dict[str, Any]:
        """The last axis split into the parameters."""
        ends = np.cumsum([p.size for p in self.model.free])
        parts = zip(self.model.free, np.split(values, ends[:-1], -1), strict=True)
        return ByParameter({p.name: plain(x.reshape(x.shape[:-1] + p.shape)) for p, x in parts})


def status_text(minima: Minima) -> Any:
    words = np.append(STATUSES, "given up")
    return np.where(minima.statistic == np.inf, "impossible", words[minima.status])
