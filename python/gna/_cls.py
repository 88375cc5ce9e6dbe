"""CLs, from toys or from a Gaussian approximation."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gna import _map_plot
from gna._axes import shaped
from gna._errors import WiringError
from gna._grid_options import GridLike
from gna._hypotheses import Hypotheses, observe_hypotheses
from gna._jobs import Numbers, Work
from gna._levels import Levels, levels, of_cl
from gna._model import Model
from gna._parameters import as_values
from gna._paths import PathLike
from gna._progress import Progress
from gna._run_header import ShardLike
from gna._tally import Design, HypothesesTally
from gna._toy_fitter import ToyFitter
from gna._toy_map import ToyMap
from gna._toy_rounds import DEFAULT_RISK, MaskLike, Request, design_of, restore_map, run_map

if TYPE_CHECKING:
    from gna._stored_run import StoredRun

DEFAULT_LEVEL = of_cl(0.95)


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
class _Job:
    model: Model
    seed: int
    options: dict[str, Any]
    pair: Hypotheses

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
    shown, observe = levels(cl, sigma, [DEFAULT_LEVEL]), partial(observe_hypotheses, named)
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
        return _Job(model, seed, options, Hypotheses(design.grid.indices, *arrays))

    return run_map(request, CLs, observe, job, **where, device=device)


def restore(run: StoredRun) -> CLs:
    return restore_map(run, CLs)
