"""CLs, from toys or from its asymptotic forms."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna.base.errors import WiringError
from gna.base.integers import whole_number
from gna.base.paths import PathLike
from gna.base.progress import Progress
from gna.fitting.model import Model, as_model
from gna.fitting.parameters import as_values
from gna.fitting.tabulated import without_tables
from gna.graph.axes import Array, shaped
from gna.inference.limits.asymptotic_cls import BANDS
from gna.inference.limits.hypotheses import Hypotheses, observe_hypotheses, with_expected_limits
from gna.inference.limits.tally import DISCOVERY_TOYS, FEWEST_HITS, Design, HypothesesTally
from gna.inference.limits.toy_map import ToyMap
from gna.inference.limits.toy_rounds import (
    DEFAULT_RISK,
    MAX_TOYS,
    MaskLike,
    Request,
    design_of,
    restore_map,
    run_map,
)
from gna.inference.profiles import map_plot
from gna.inference.profiles.grid import Flags, Interval
from gna.inference.profiles.grid_options import AUTOMATIC_POINTS, GridLike, grid_pairs
from gna.inference.profiles.levels import TIE, Level, Levels, levels, of_cl, sigmas
from gna.inference.toy_studies.throw_and_fit import ToyFitter
from gna.runs.header import ShardLike
from gna.runs.jobs import Numbers, Work
from gna.runs.stored_run import StoredRun

DEFAULT_LEVEL = of_cl(0.95)


# By default, toys times the size of their fits come to about this, within the limits for a point.
TOY_BUDGET = 4e6
TOYS_FOR_A_POINT = (2000, 100_000)
_GREEN, _YELLOW = "#5FBF6A", "#F5DE5B"


class CLs(ToyMap):
    """An exclusion limit. Made by `cls`.

    t: the data's test statistic: q-tilde for an upper limit, and else T.
    cls, cls_error: the ratio, and its binomial error, which is 0 at a point without toys.
    cls_bounds: its range if the failed toys fell either way. The second is `cls`.
    expected: CLs for data of the null hypothesis, with a last axis for -2, -1, 0, 1 and 2 sigma.
    p0, significance: for an upper limit, how often the null hypothesis looks as much like a signal
        as the data do, and that in one-sided standard deviations. Otherwise None.
    """

    __doc__ += "\n    " + str(ToyMap.__doc__)
    _KIND, _METHOD, _TALLY = "cls", "CLs", HypothesesTally
    _ARRAYS = ("t", "cls", "cls_error", "cls_bounds", "expected", "p0", "significance")

    def __init__(self, tally: HypothesesTally, seconds: float | None, shard: str | None) -> None:
        tally.close()
        super().__init__(tally, seconds, shard)
        self.t = self._shaped(np.maximum(tally.observed, 0) if tally.one_sided else tally.observed)
        self.cls = self._shaped(tally.cls(1))
        self.cls_bounds = self._shaped(tally.cls(-1)), self.cls
        hits = np.maximum(tally.hits, 1)
        relative = np.sqrt(np.sum(1 / hits - 1 / np.maximum(tally.toys, 1), 0))
        counted = ~self._shaped(tally.bounded)
        self.cls_error = self.cls * self._shaped(relative) * counted
        self._unreached = int(np.sum(counted & ~self.asymptotic & self._shaped(tally.hits[1] == 0)))

    @staticmethod
    def _mask(design: Design) -> Flags:
        mask: Flags = design.arrays["mask"] & design.arrays.get("needed", True)
        if "one_sided" not in design.arrays:
            return mask
        q0 = -design.arrays["observed"][-1]
        in_reach = _tail(math.sqrt(max(q0, 0))) * 10 * design.count > 0.1
        return np.append(mask, mask.any() and q0 > TIE and in_reach)

    @property
    def expected(self) -> Array:
        expected: Array = self._tally.expected().reshape(*self._grid.shape, BANDS.size)
        return expected

    def _expected_margins(self, at: Level) -> list[Array]:
        return [self._tally.margin_of(x, at) for x in np.moveaxis(self.expected, -1, 0)]

    def expected_intervals(self, *, cl: float | None = None, sigma: float | None = None) -> Any:
        """As `intervals`, in a list from -2 to 2 sigma, for data of the null hypothesis."""
        return [self._grid.intervals(x) for x in self._expected_margins(self._level(cl, sigma))]

    def expected_contours(self, *, cl: float | None = None, sigma: float | None = None) -> Any:
        """The same for `contours`."""
        return [self._grid.contours(x) for x in self._expected_margins(self._level(cl, sigma))]

    @property
    def _p0_from_toys(self) -> bool:
        return bool(self._tally.excesses >= FEWEST_HITS)

    @property
    def p0(self) -> float | None:
        if self._p0_from_toys:
            return float(self._tally.excesses / self._tally.toys[-1])
        return None if self.significance is None else _tail(self.significance)

    @property
    def significance(self) -> float | None:
        if self._p0_from_toys:
            return float(sigmas(min(2 * self._tally.excesses / self._tally.toys[-1], 1))) + 0.0
        return math.sqrt(max(0, -self._tally.observed[-1])) if self._tally.one_sided else None

    def _lines(self, at: Level) -> list[str]:
        lines = super()._lines(at)
        if np.isnan(self.expected).all():
            return lines
        if not self._tally.one_sided:
            found = map(self._grid.describe, self._expected_margins(at))
            return lines + [
                f"  expected at {k:2g} sigma: {x}" for k, x in zip(BANDS, found, strict=True)
            ]
        ends = [_upper_end(self._grid.intervals(x)) for x in self._expected_margins(at)]
        bands = f"{ends[1]} to {ends[3]} within 1 sigma, {ends[0]} to {ends[4]} within 2 sigma"
        return [*lines, f"  expected limit: {ends[2]}; {bands}"]

    def _notes(self) -> list[str]:
        notes = []
        if self.significance is not None:
            toys = self._tally.toys[-1]
            how = f"from {toys:,} toys" if self._p0_from_toys else "asymptotic"
            how += ", beyond the reach of the toys" * bool(
                self.toys.any() and self.significance and not self._p0_from_toys
            )
            notes.append(f"discovery: {self.significance:.2f} sigma, p = {self.p0:.2g} ({how})")
        if bounded := int(self._tally.bounded.sum()):
            notes.append(
                f"At {bounded:,} points the data lie too far under the null hypothesis for toys, so"
                " CLs is its upper bound exp(-t / 2)."
            )
        if self._unreached:
            notes.append(
                f"At {self._unreached:,} points no toy of the null hypothesis reached the data, so"
                " CLs is taken as 1. Throw more, or leave the number of toys open."
            )
        return notes + super()._notes()

    def _region(self, at: Level) -> dict[str, Any]:
        known = [] if np.isnan(self.expected).all() else self._expected_margins(at)
        return super()._region(at) | {"expected": [self._grid.region(x) for x in known]}

    def plot(self, path: PathLike | None = None, *, ax: Any = None) -> Any:
        """Draw CLs or its contours, with the expected ones and their bands."""
        grid, shown = self._grid, self._design.levels
        with map_plot.panel(path, ax, grid, self._title()) as ax:
            if grid.continuous == 2:
                self._draw_expected_contours(ax, shown[0])
                self._draw_map(ax, "Asymptotic")
                return ax
            self._draw_expected(ax)
            observed = self._shaped(self._tally.smooth_cls()[0])
            map_plot.curves(ax, grid, observed, "Observed", self._failed, lw=1.5)
            if self.toys.any():
                asymptotic = self._shaped(self._design.arrays["asymptotic"])
                map_plot.curves(ax, grid, asymptotic, "Asymptotic", ls=":", lw=1)
            map_plot.thresholds(ax, {at: at.alpha for at in shown})
            map_plot.allowed(ax, grid, [self._intervals(at) for at in shown])
            ax.set(ylim=(min(at.alpha for at in shown) / 10, 1.5), yscale="log")
            ax.set_ylabel(r"$\mathrm{CL}_s$")
        return ax

    def _draw_expected(self, ax: Any) -> None:
        grid, expected = self._grid, np.maximum(self.expected, 1e-300)
        if np.isnan(expected).all():
            return
        axis = map_plot.along(grid)
        lines = np.moveaxis(expected, grid.axes.index(axis), -2).reshape(-1, axis.values.size, 5)
        for k, line in enumerate(lines if grid.continuous else []):
            for width, colour in ((2, _YELLOW), (1, _GREEN)):
                name = None if k else rf"$\pm {width}\,\sigma$"
                ends = line[:, 2 - width], line[:, 2 + width]
                style = {"color": colour, "lw": 0, "alpha": 1 / len(lines), "zorder": 1.5}
                ax.fill_between(axis.values, *ends, label=name, **style)
        map_plot.curves(ax, grid, expected[..., 2], "Expected", ls="--", lw=1)

    def _draw_expected_contours(self, ax: Any, at: Level) -> None:
        if np.isnan(self.expected).all():
            return
        margins = self._expected_margins(at)
        for width, colour in ((2, _YELLOW), (1, _GREEN)):
            map_plot.between(ax, self._grid, margins[2 - width], margins[2 + width], colour)
            ax.fill([], [], color=colour, lw=0, label=rf"Expected $\pm {width}\,\sigma$")
        map_plot.lines(ax, self._grid, margins[2], color="k", ls="-.", lw=0.8)
        ax.plot([], [], color="k", ls="-.", lw=0.8, label="Expected")


def _tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def _upper_end(intervals: list[Interval]) -> str:
    if not intervals:
        return "under the grid"
    return "over " * (intervals[-1].upper_end != "level") + f"{intervals[-1].upper:.3g}"


def _default_toys(model: Model, grid: GridLike, shown: list[Level]) -> int:
    """It depends on sizes alone, so that every machine throws the same toys."""
    sizes = [AUTOMATIC_POINTS[1] if x is None else np.size(x) for _, x in grid_pairs(grid)]
    points = max(min(math.prod(sizes), 8 * sum(sizes)), 1)
    work = sum(x.size for x in model._data.values()) * sum(p.size for p in model.free)
    toys = np.clip(TOY_BUDGET / (points * max(work / 10, 1)), *TOYS_FOR_A_POINT)
    return int(min(max(toys, 100 / min(at.alpha for at in shown)), DISCOVERY_TOYS))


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
            columns: dict[str, Any] = {}
            # Both hypotheses use the same random numbers, so that close ones give a ratio near 1.
            truths = self.pair.truths[points], self.pair.null
            for name, truth in zip(HypothesesTally.columns, truths, strict=True):
                if not (columns and (truths[0] == truths[1]).all()):
                    fitter.throw(toys, points, truth)
                    found = self.pair.compare(fitter, points)
                columns[name], columns[f"{name}_status"] = found
            return columns

        return work, fitter.chunk


def cls(
    model: Model,
    grid: GridLike,
    *,
    null: Mapping[Any, float] | None = None,
    fix: Mapping[Any, ArrayLike] | None = None,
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

    For an upper limit on one parameter the statistic is q-tilde. For a map, or a grid on both sides
    of the null hypothesis, T is the difference of the two minima.

    null: the values that the null hypothesis holds; by default 0 for the grid's first parameter.
    cl, sigma: one level or several; by default 95%.
    toys: the most for a point, under each hypothesis; 0 for the asymptotic form. By default there
        are toys where that form does not hold, as with few events.

    The other arguments are those of `feldman_cousins`.

    The significance takes toys of its own, until 400 reach the data. If fewer than five do, it is
    the asymptotic one. With a number of `toys`, CLs is 1 where none reaches the data.

    >>> import gna
    >>> signal, seen = gna.Parameter("signal", 1.0, bounds=(0, None)), gna.variable(100.0)
    >>> model = gna.Model(signal + 100, seen, gna.poisson(signal + 100, seen), [signal])
    >>> round(cls(model, {"signal": range(40)}).intervals()[0].upper)
    21
    """
    model, named = without_tables(as_model(model, fix)), None
    if null is not None:
        named = {
            getattr(key, "name", key): float(shaped(value, (), "A value of `null`"))
            for key, value in as_values(null).items()
        }
        if not named:
            raise WiringError("The `null` hypothesis must hold a parameter.")
    options = {"data": data, "nuisances": nuisances}
    shown = levels(cl, sigma, [DEFAULT_LEVEL])
    settings: dict[str, Any] = options | {"null": named}
    if toys is None:
        toys = _default_toys(model, grid, shown)
        settings |= {"toys": "where needed"} if mask is None else {}
    toys = whole_number("number of toys", toys, 0, MAX_TOYS)
    observe = partial(observe_hypotheses, settings)
    widen = partial(with_expected_limits, settings)
    request = Request(model, grid, shown, toys, seed, risk, mask, settings, progress, widen)
    where = {"out": out, "client": client, "shard": shard}
    if not toys:
        for name, value in (where | {"data": data, "mask": mask}).items():
            if value is not None:
                raise WiringError(f"`{name}` is for toys, and asymptotic CLs throws none.")
        if nuisances not in (None, "none"):
            raise WiringError('Asymptotic CLs throws none, so `nuisances` can only be "none".')
        began = time.perf_counter()
        tally = HypothesesTally(design_of(request, CLs, observe, device))
        return CLs(tally, time.perf_counter() - began, None)

    def job(design: Design) -> _Job:
        truths, at_null, held = (design.arrays[name] for name in ("truths", "null", "null_held"))
        pair = Hypotheses(design.grid.indices, truths, at_null, held, "one_sided" in design.arrays)
        return _Job(model, seed, options, pair)

    return run_map(request, CLs, observe, job, **where, device=device)


def restore(run: StoredRun) -> CLs:
    return restore_map(run, CLs)
