"""CLs, from toys or from a Gaussian approximation."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gna import _map_plot
from gna._axes import Array, Axis, shaped
from gna._constraints import centre, pulled
from gna._errors import EvaluationError, WiringError
from gna._fitter import Fitter, moved
from gna._grid import Flags, Grid
from gna._grid_options import GridLike
from gna._jobs import Numbers, Work
from gna._levels import TIE, Levels, erfc, levels, of_cl
from gna._model import Model
from gna._parameters import as_values
from gna._paths import PathLike
from gna._profiler import Minima, Profiler
from gna._progress import Progress
from gna._rewrites import substitute
from gna._run_header import ShardLike
from gna._runtime import Scope
from gna._selection import snapshot
from gna._sources import constant
from gna._tally import Design, HypothesesTally
from gna._toy_fitter import ToyFitter
from gna._toy_map import DEFAULT_RISK, MaskLike, Request, ToyMap, design_of, restore_map, run_map
from gna._toys import _samples
from gna._walk import reach

if TYPE_CHECKING:
    from gna._stored_run import StoredRun

DEFAULT_LEVEL = of_cl(0.95)
# Bins in one batch of Asimov data sets.
ASIMOV_VALUES = 10**7


class CLs(ToyMap):
    """An exclusion limit. Made by `cls`.

    t: the data's minimum at each point, less that under the null hypothesis.
    cls, cls_error: the ratio, and its binomial error, which is 0 at a point without toys.
    cls_bounds: its range if the failed toys fell either way. The second is `cls`.
    """

    __doc__ += "\n    " + str(ToyMap.__doc__)
    _KIND, _METHOD, _TALLY = "cls", "CLs", HypothesesTally
    _ARRAYS = ("t", "cls", "cls_error", "cls_bounds")

    def __init__(self, tally: HypothesesTally, seconds: float | None, shard: str | None) -> None:
        super().__init__(tally, seconds, shard)
        self.t = self._shaped(tally.observed)
        self.cls = self._shaped(tally.cls(1))
        self.cls_bounds = self._shaped(tally.cls(-1)), self.cls
        hits = np.maximum(tally.hits, 1)
        relative = np.sqrt(np.sum(1 / hits - 1 / np.maximum(tally.toys, 1), 0))
        self.cls_error = self.cls * self._shaped(relative)
        self._unreached = int(np.sum((tally.toys > 0) & (tally.hits[1] == 0)))

    def _notes(self) -> list[str]:
        note = (
            f"At {self._unreached:,} points no toy of the null hypothesis reached the data, so"
            " CLs is taken as 1. Throw more, or go without toys."
        )
        return super()._notes() + [note] * bool(self._unreached)

    def plot(self, path: PathLike) -> None:
        """Save CLs or its contours, beside the asymptotic ones if there were toys."""
        grid, shown = self._grid, self._design.levels
        with _map_plot.panel(path, grid, self._title()) as ax:
            if grid.continuous == 2:
                return self._draw_map(ax, "Asymptotic")
            if self._design.count:
                _map_plot.curves(ax, grid, self.cls, "Toys", self._failed, lw=1.3)
            asymptotic = self._shaped(self._design.arrays["asymptotic"])
            _map_plot.curves(
                ax, grid, asymptotic, "Asymptotic", ls="--" if self.toys.any() else "-"
            )
            _map_plot.thresholds(ax, {at: at.alpha for at in shown})
            _map_plot.allowed(ax, grid, {at: self._margin(at) for at in shown})
            ax.set(ylim=(min(at.alpha for at in shown) / 20, 1.5), yscale="log")
            ax.set_ylabel(r"$\mathrm{CL}_s$")


@dataclass(frozen=True)
class _Hypotheses:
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


@dataclass(frozen=True)
class _Job:
    model: Model
    seed: int
    options: dict[str, Any]
    pair: _Hypotheses

    @property
    def dtype(self) -> np.dtype[Any]:
        return HypothesesTally.dtype()

    def prepare(self, device: str | None) -> tuple[Work, int]:
        fitter = ToyFitter(self.model, seed=self.seed, device=device, **self.options)

        def work(points: Numbers, toys: Numbers) -> dict[str, Any]:
            columns = {}
            # Both hypotheses use the same random numbers, so that close ones give a ratio near 1.
            truths = self.pair.truths[points], self.pair.null
            for name, truth in zip(HypothesesTally.columns, truths, strict=True):
                fitter.throw(toys, points, truth)
                columns[name], columns[f"{name}_status"] = self.pair.compare(fitter, points)
            return columns

        return work, fitter.chunk


def _log_tail(t: Array, mean: Array) -> Array:
    """ln P(T >= t) for a Gaussian of the width 2 sqrt|mean|."""
    x = (t - mean) / np.sqrt(8 * abs(mean))
    far = -(x**2) - np.log(2 * math.sqrt(math.pi) * x) + np.log1p(-0.5 / x**2)
    return np.where(x < 25, np.log(erfc(x) / 2), far)


def gaussian_cls(t: Array, at_point: Array, at_null: Array) -> Array:
    """From the data's T, and that of each hypothesis' Asimov data."""
    with np.errstate(all="ignore"):
        cls = np.exp(np.minimum(_log_tail(t, at_point) - _log_tail(t, at_null), 0))
    # Hypotheses that differ by no more than a fit resolves cannot be told apart.
    cls = np.where(np.minimum(abs(at_point), abs(at_null)) < TIE, 1, cls)
    return np.where(t == np.inf, 0, cls)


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
        statistic = moved(substitute(model.statistic, replaced), profiler.device)
    return Fitter(statistic, model.free, model.fixed, model.starts)


def _observe(
    null: Mapping[str, float] | None, profiler: Profiler, grid: Grid, minima: Minima
) -> dict[str, Any]:
    fit, held = _null_fit(profiler, grid, null)
    t = minima.statistic - fit.statistic[0]
    pair = _Hypotheses(grid.indices, minima.values, fit.values[0], held)
    means, failed = np.full((2, grid.size), np.nan), minima.failed
    possible = np.flatnonzero(np.isfinite(t))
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


def cls(
    model: Model,
    grid: GridLike,
    *,
    null: Mapping[Any, float] | None = None,
    cl: Levels = None,
    sigma: Levels = None,
    toys: int | None = None,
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
) -> CLs:
    """Exclude the points where CLs = P(T >= t | point) / P(T >= t | null) is under 1 - CL.

    null: the values that the null hypothesis holds; by default 0 for the grid's first parameter.
    cl, sigma: one level or several; by default 95%.
    toys: the most for a point, under each hypothesis. Without toys T is taken to be Gaussian.

    The other arguments are those of `feldman_cousins`.

    >>> import gna
    >>> signal, seen = gna.Parameter("signal", 1.0, bounds=(0, None)), gna.variable(100.0)
    >>> model = gna.Model(signal + 100, seen, gna.poisson(signal + 100, seen), [signal])
    >>> round(cls(model, {"signal": range(40)}).intervals()[0].upper)
    21
    """
    named = None
    if null is not None:
        named = {
            getattr(key, "name", key): float(shaped(value, (), "A value of `null`"))
            for key, value in as_values(null).items()
        }
        if not named:
            raise WiringError("The `null` hypothesis must hold a parameter.")
    options = {"data": data, "nuisances": nuisances}
    shown, observe = levels(cl, sigma, [DEFAULT_LEVEL]), partial(_observe, named)
    settings = options | {"null": named}
    request = Request(model, grid, shown, toys or 0, seed, risk, mask, settings, progress)
    where = {"out": out, "client": client, "shard": shard}
    if toys is None:
        for name, value in (where | options | {"mask": mask}).items():
            if value is not None:
                raise WiringError(f"`{name}` is for toys, and asymptotic CLs throws none.")
        began = time.perf_counter()
        tally = HypothesesTally(design_of(request, CLs, observe, device))
        return CLs(tally, time.perf_counter() - began, None)

    def job(design: Design) -> _Job:
        arrays = (design.arrays[name] for name in ("truths", "null", "null_held"))
        return _Job(model, seed, options, _Hypotheses(design.grid.indices, *arrays))

    return run_map(request, CLs, observe, job, **where, device=device)


def restore(run: StoredRun) -> CLs:
    return restore_map(run, CLs)
