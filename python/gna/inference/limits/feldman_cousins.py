"""The profiled Feldman-Cousins construction, as in arXiv:2207.14353."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna.base.errors import warn
from gna.base.paths import PathLike
from gna.base.progress import Progress
from gna.fitting.fitter import STATUSES
from gna.fitting.model import Model, as_model
from gna.fitting.tabulated import without_tables
from gna.graph.axes import Array
from gna.inference.limits.interval_ends import Lattice, parts_for
from gna.inference.limits.tally import Design, RatioTally
from gna.inference.limits.toy_map import ToyMap
from gna.inference.limits.toy_rounds import DEFAULT_RISK, MaskLike, Request, restore_map, run_map
from gna.inference.profiles import map_plot
from gna.inference.profiles.grid import Grid
from gna.inference.profiles.grid_options import GridLike
from gna.inference.profiles.levels import TIE, Level, Levels, critical_error, levels, of_cl
from gna.inference.profiles.minima import Minima
from gna.inference.profiles.profile_likelihood import ProfileLikelihood
from gna.inference.toy_studies.throw_and_fit import ToyFitter
from gna.runs.header import ShardLike
from gna.runs.jobs import Numbers, Work
from gna.runs.stored_run import StoredRun

DEFAULT_LEVEL = of_cl(0.9)
DEFAULT_TOYS = 2000
# A valley of the data's profile under this may hold the best fit of a toy.
DEEP = 50.0
MOST_VALLEYS = 8


class FeldmanCousins(ToyMap):
    """A confidence region. Made by `feldman_cousins`.

    delta_chi2: of the data.
    p, p_error: the share of toys with at least that, and its binomial error. At a point without
        toys they are Wilks' p and 0.
    p_bounds: p if no failed toy reached the data, and if all did. The second is `p`.
    """

    __doc__ += "\n    " + str(ToyMap.__doc__)
    _KIND, _METHOD, _TALLY = "fc", "Feldman-Cousins", RatioTally
    _ARRAYS = ("delta_chi2", "p", "p_error", "p_bounds")

    def __init__(self, tally: RatioTally, seconds: float | None, shard: str | None) -> None:
        super().__init__(tally, seconds, shard)
        self.delta_chi2 = self._shaped(tally.observed)
        self.p = self._shaped(tally.p(tally.hits[0] + tally.failures[0]))
        self.p_bounds = self._shaped(tally.p(tally.hits[0])), self.p
        self.p_error = np.sqrt(self.p * (1 - self.p) / np.where(self.asymptotic, np.inf, self.toys))
        self.fits += int(np.sum(tally.toys[self._grid.size :] > 0))

    def _notes(self) -> list[str]:
        note = "The ends are not refined yet. Run it again with this file as its output."
        return super()._notes() or [note] * bool(self._tally.further().size)

    def critical(self, *, cl: float | None = None, sigma: float | None = None) -> Array:
        """The highest delta_chi2 that each point would accept."""
        return self._critical(self._level(cl, sigma))

    def _critical(self, at: Level) -> Array:
        critical: Array = self._shaped(self._tally.critical(at))
        return critical

    def _region(self, at: Level) -> dict[str, Any]:
        return super()._region(at) | {"critical": self._critical(at)}

    def plot(self, path: PathLike | None = None, *, ax: Any = None) -> Any:
        """Draw the region beside that of Wilks' theorem."""
        grid, shown = self._grid, self._design.levels
        with map_plot.panel(path, ax, grid, self._title()) as ax:
            if grid.continuous == 2:
                self._draw_map(ax, "Wilks' theorem")
                return ax
            map_plot.curves(ax, grid, self.delta_chi2, "Data", self._failed, lw=1.3)
            for k, at in enumerate(shown):
                name = "Critical value" if k == 0 else None
                if grid.continuous and map_plot.along(grid).values.size > 2:
                    self._draw_critical(ax, at, name)
                else:
                    map_plot.curves(ax, grid, self._critical(at), name, ls="--", lw=0.8)
            map_plot.thresholds(ax, {at: at.critical(1) for at in shown}, "Wilks' theorem")
            map_plot.allowed(ax, grid, [self._intervals(at) for at in shown])
            ax.set(ylabel=r"$\Delta\chi^2$", ylim=(0, 2 + 2 * max(at.critical(1) for at in shown)))
        return ax

    def _draw_critical(self, ax: Any, at: Level, name: str | None) -> None:
        tally = self._tally
        lattice, critical = tally.lattice, tally.critical(at)
        for k, line in enumerate(lattice.lines):
            used = (tally.toys[line] > 0) & np.isfinite(critical[line])
            if used.any():
                errors = critical_error(at, tally.toys[line[used]])
                band = map_plot.smoothed(
                    lattice.x[used], critical[line[used]], errors, lattice.axis
                )
                colour = map_plot.COLOURS[
                    k % len(map_plot.COLOURS) if len(lattice.lines) > 1 else 1
                ]
                map_plot.band(ax, *band, colour, None if k else name)


@dataclass(frozen=True)
class _Job:
    model: Model
    seed: int
    options: dict[str, Any]
    grid: Grid
    truths: Array
    best: Array
    valleys: Array

    @property
    def dtype(self) -> np.dtype[Any]:
        return RatioTally.dtype()

    def prepare(self, device: str | None) -> tuple[Work, int]:
        fitter = ToyFitter(self.model, seed=self.seed, device=device, **self.options)
        fitter.typical = self._nearest_truth()
        free = fitter.fixed
        held = free | np.isin(np.arange(free.size), self.grid.indices)

        def work(points: Numbers, toys: Numbers) -> dict[str, Any]:
            truth = self.truths[points]
            fitter.throw(toys, points, truth)
            fixed = fitter.run(truth, held)
            best = self._free_fits(fitter, fixed.values)
            for start in self.valleys:
                best.improve(np.arange(len(toys)), Minima.of(fitter.run(start, free)))
            with np.errstate(invalid="ignore"):
                rise = fixed.statistic - best.statistic
            status = np.where(fixed.status != 0, fixed.status, best.status)
            status[(status == 0) & ~(rise > -TIE)] = list(STATUSES).index("stalled")
            return {"delta_chi2": np.maximum(rise, 0), "delta_chi2_status": status}

        return work, fitter.chunk

    def _nearest_truth(self) -> Array:
        """That of the point next to the best fit."""
        rows = self.truths[np.isfinite(self.truths).all(1)]
        if not len(rows):
            return np.zeros(0)
        return np.asarray(rows[np.lexsort(abs(rows[:, self.grid.indices] - self.best).T)[0]])

    def _free_fits(self, fitter: ToyFitter, start: Array) -> Minima:
        """One that stays at its point may be on a maximum, as a mixing angle is at 0."""
        best = Minima.of(fitter.run(start, fitter.fixed))
        axes = [(k, axis) for k, axis in enumerate(self.grid.axes) if not axis.discrete]
        indices = [axis.index for _, axis in axes]
        stuck = (best.values[:, indices] == start[:, indices]).any(1) | (best.status != 0)
        if not (axes and (rows := np.flatnonzero(stuck)).size):
            return best
        beside = np.tile(start[rows], (2, 1, 1))
        for k, axis in axes:
            x = start[rows, axis.index]
            others = np.unique(axis.wrapped(np.append(axis.values, self.best[k])))
            places = np.searchsorted(others, x) - 1, np.searchsorted(others, x, "right")
            beside[..., axis.index] = (x + others.take(places, mode="clip")) / 2
        moved = (beside != start[rows]).any(-1)
        entries = rows[np.nonzero(moved)[1]]
        again = fitter.run(beside[moved], fitter.fixed, entries, multistart=False)
        best.improve(entries, Minima.of(again))
        return best


def _observe(likelihood: ProfileLikelihood, grid: Grid, minima: Minima) -> dict[str, Any]:
    if (missed := likelihood.first_minimum - likelihood.minimum) > 0.01:
        warn(
            f"The grid led to a minimum {missed:.3g} below that of the model's own fit. The toys"
            " look there too, but `model.fit` does not: give the model `starts`."
        )
    found = {"observed": likelihood.rise(minima), "valleys": _valleys(likelihood, grid, minima)}
    if grid.continuous != 1:
        return found
    parts = parts_for(grid, likelihood.fixed.size)
    lattice, fits = Lattice(grid, parts), likelihood.fits
    if parts > 1:
        between = _between(likelihood, lattice, minima)
        minima = Minima(
            *map(np.concatenate, zip(vars(minima).values(), vars(between).values(), strict=True))
        )
    likelihood.fits = fits  # those that get toys are counted then
    return found | {"observed": likelihood.rise(minima), "truths": minima.values, "parts": parts}


def _valleys(likelihood: ProfileLikelihood, grid: Grid, minima: Minima) -> Array:
    """Where the free fits of toys start too, if the data have several minima and the model does
    not say where to look."""
    rise = np.nan_to_num(likelihood.rise(minima), nan=np.inf)
    source, target = grid.edges()
    rise[
        target[
            (rise[source] < rise[target] - TIE) | (rise[source] <= rise[target]) & (source < target)
        ]
    ] = np.inf
    lowest = np.argsort(rise, kind="stable")[: min(np.sum(rise < DEEP), MOST_VALLEYS)]
    f = likelihood.fitter
    has_starts = likelihood.model.starts is not None or f.periodic.any() or bool(f.choices)
    return minima.values[lowest[:0] if has_starts or lowest.size < 2 else lowest]


def _between(likelihood: ProfileLikelihood, lattice: Lattice, minima: Minima) -> Minima:
    """The fits of the data at the points between the grid's, from the neighbour on each side."""
    size, index = minima.statistic.size, lattice.axis.index
    count = lattice.numbers.size - size
    values, sides = np.empty(count), np.empty((2, count), np.int64)
    for line in lattice.lines:
        own, new = np.flatnonzero(line < size), np.flatnonzero(line >= size)
        after, rows = np.searchsorted(own, new), line[new] - size
        values[rows] = lattice.axis.wrapped(lattice.axis.from_even(lattice.x[new]))
        sides[:, rows] = line[own.take([after - 1, after], mode="wrap")]
    held, found = likelihood.mask(lattice.fine.indices), []
    for side in sides:
        start = minima.values[side]
        start[:, index] = values
        found.append(likelihood.fit(start, held, multistart=False))
    found[0].improve(np.arange(count), found[1])
    found[0].statistic[found[0].failed] = np.nan  # so that no toys go there
    return found[0]


def feldman_cousins(
    model: Model,
    grid: GridLike,
    *,
    fix: Mapping[Any, ArrayLike] | None = None,
    cl: Levels = None,
    sigma: Levels = None,
    toys: int = DEFAULT_TOYS,
    seed: int = 0,
    risk: float = DEFAULT_RISK,
    mask: MaskLike = None,
    data: str | None = None,
    nuisances: str | None = None,
    out: PathLike | None = None,
    client: Any = None,
    shard: ShardLike = None,
    device: str | None = None,
    progress: Progress = True,
) -> FeldmanCousins:
    """Accept the points at which toys exceed the data's profile more often than 1 - CL.

    grid, fix: as for `scan`. For one continuous parameter, points are added where an end lies.
    cl, sigma: one level or several; by default 90%.
    toys: the most for a point. Each is thrown at the data's profiled values there.
    risk: a point gets no more toys once its side of each level is settled. This bounds the chance
        that it is the wrong side. With 0, every point in the mask gets all.
    mask: the points that get toys first, or True for all. By default all for one parameter, and
        those near Wilks' contours for two. It grows until no contour touches its border.
    data, nuisances: as for `Model.toys`. out, client, shard, device: as for `fit_toys`.

    To throw one of the toys again, give `Model.toys` the grid point's number as `point`. The last
    axis of the grid runs fastest. The points that refine an end are not in the result's arrays.

    >>> import gna
    >>> signal, seen = gna.Parameter("signal", 1.0, bounds=(0, None)), gna.variable(3.0)
    >>> model = gna.Model(signal + 3, seen, gna.poisson(signal + 3, seen), [signal])
    >>> feldman_cousins(model, {"signal": range(8)}, seed=1).accepted().tolist()
    [True, True, True, True, True, False, False, False]
    """
    model, options = without_tables(as_model(model, fix)), {"data": data, "nuisances": nuisances}
    shown = levels(cl, sigma, [DEFAULT_LEVEL])
    request = Request(model, grid, shown, toys, seed, risk, mask, options, progress)

    def job(design: Design) -> _Job:
        truths, best = design.arrays["truths"], design.arrays["best"]
        valleys = design.arrays.get("valleys", truths[:0])
        return _Job(model, seed, options, design.grid, truths, best, valleys)

    where = {"out": out, "client": client, "shard": shard, "device": device}
    return run_map(request, FeldmanCousins, _observe, job, **where)


def restore(run: StoredRun) -> FeldmanCousins:
    return restore_map(run, FeldmanCousins)
