"""The profile likelihood on a grid."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna.base.errors import EvaluationError
from gna.base.paths import PathLike
from gna.base.progress import Progress, progress_bar
from gna.base.text import printable
from gna.fitting.model import Model, as_model
from gna.graph.axes import Array
from gna.inference.profiles import map_plot
from gna.inference.profiles.grid import Grid
from gna.inference.profiles.grid_options import GridLike, make_grid
from gna.inference.profiles.levels import ONE_SIGMA, Level, Levels, level, levels, margin, of_sigma
from gna.inference.profiles.minima import Minima
from gna.inference.profiles.profile_likelihood import ProfileLikelihood, status_text

SHOWN = [of_sigma(k) for k in (1, 2, 3)]


class Scan:
    """A profile likelihood. Made by `scan`. Its arrays have an axis for each grid parameter.

    grid: their values, by name.
    delta_chi2: the minimum at each point, less the global one.
    values: the fitted parameters at each point, by name.
    status: how each fit ended, or "impossible" where the statistic is infinite. "given up" is no
        failure: that point lies over 1000 above the minimum, and its value is an upper bound.
    best, statistic: the parameters at the global minimum, and that minimum.
    fits, failed: how many fits were made, and how many of the results did not converge.
    """

    _no_region = ""

    def __init__(self, likelihood: ProfileLikelihood, grid: Grid, minima: Minima) -> None:
        self._grid, self._name = grid, likelihood.model.name
        self._best = likelihood.best.values[0, grid.indices]
        self.grid = grid.by_name()
        self.delta_chi2 = likelihood.rise(minima).reshape(grid.shape)
        self.values = likelihood.by_name(minima.values.reshape(*grid.shape, -1))
        self.status = status_text(minima).reshape(grid.shape)
        self.best, self.statistic = (
            likelihood.by_name(likelihood.best.values[0]),
            likelihood.minimum,
        )
        self.fits = likelihood.fits
        self._failed = minima.failed.reshape(grid.shape)
        self.failed = int(self._failed.sum() + likelihood.best.failed[0])
        self._no_region = likelihood.why_no_minimum()
        if len(grid.axes) > 1:
            self._no_region = self._no_region or likelihood.why_too_coarse(grid, minima)

    def _margin(self, at: Level) -> Array:
        return margin(self.delta_chi2, at.critical(self._grid.degrees))

    def _why_no_region(self, at: Level) -> str:
        """Empty unless its border would be measured from a fit that has failed."""
        inside, failed = self._margin(at).ravel() >= 0, self._failed.ravel()
        source, target = self._grid.edges()
        if count := np.unique(source[failed[source] & (inside[source] != inside[target])]).size:
            return f"{count} of the fits at its border have failed; see `status`"
        return self._no_region

    def _measured(self, at: Level) -> tuple[Grid, Array]:
        """The margins, on a line with the best fit among them: a grid may step over it."""
        if why := self._why_no_region(at):
            raise EvaluationError(f"There is no region at {at.text}: {why}.")
        axis, best = self._grid.axes[0], self._best[0]
        between = axis.values[0] < best < axis.values[-1] and best not in axis.values
        if len(self._grid.axes) > 1 or axis.discrete or not between:
            return self._grid, self._margin(at)
        place = int(np.searchsorted(axis.values, best))
        finer = replace(axis, values=np.insert(axis.values, place, best), spacing=axis)
        return Grid([finer]), margin(np.insert(self.delta_chi2, place, 0), at.critical(1))

    def _region(self, at: Level) -> dict[str, Any]:
        why = self._why_no_region(at)
        return {"failed": why} if why else Grid.region(*self._measured(at))

    def _describe(self, at: Level) -> str:
        why = self._why_no_region(at)
        return f"none: {why}" if why else Grid.describe(*self._measured(at))

    def intervals(self, *, cl: float | None = None, sigma: float | None = None) -> Any:
        """A list of `Interval`s by Wilks' theorem, by default at 1 sigma.

        If the grid has a discrete parameter too, a dict with a list for each of its choices.
        """
        return Grid.intervals(*self._measured(level(cl, sigma, ONE_SIGMA)))

    def contours(self, *, cl: float | None = None, sigma: float | None = None) -> list[Array]:
        """The same for two parameters: lines, each an array of points (x, y)."""
        return Grid.contours(*self._measured(level(cl, sigma, ONE_SIGMA)))

    def plot(
        self,
        path: PathLike | None = None,
        *,
        ax: Any = None,
        cl: Levels = None,
        sigma: Levels = None,
    ) -> Any:
        """Draw the profile or its contours, by default at 1, 2 and 3 sigma."""
        shown = sorted(levels(cl, sigma, SHOWN), key=lambda at: -at.alpha)
        title = map_plot.title(self._name, "profile likelihood", self.failed)
        with map_plot.panel(path, ax, self._grid, title) as ax:
            if self._grid.continuous == 2:
                map_plot.regions(ax, self._grid, {at: self._margin(at) for at in shown})
                map_plot.marks(ax, self._grid, self._best, self._failed)
            else:
                heights = {at: at.critical(1) for at in shown}
                map_plot.curves(ax, self._grid, self.delta_chi2, failed=self._failed)
                map_plot.thresholds(ax, heights)
                highest = np.max(self.delta_chi2, where=np.isfinite(self.delta_chi2), initial=0)
                top = np.clip(highest, *np.multiply((1.15, 1.6), max(heights.values())))
                ax.set(ylabel=r"$\Delta\chi^2$", ylim=(0, top))
        return ax

    def _best_text(self) -> str:
        best = zip(self.grid, self._best, strict=True)
        return ", ".join(f"{printable(name)} = {x:.6g}" for name, x in best)

    def _text(self, shown: list[Level]) -> str:
        width = max(len(at.text) for at in shown)
        return "\n".join(
            [
                f"Profile of {self._grid}: {self.fits:,} fits, {self.failed:,} failed",
                f"  minimum {self.statistic:.6g} at {self._best_text()}",
                *(f"  {at.text:{width}}  {self._describe(at)}" for at in shown),
            ]
        )

    def __repr__(self) -> str:
        return self._text(SHOWN)


def scan(
    model: Model,
    grid: GridLike,
    *,
    fix: Mapping[Any, ArrayLike] | None = None,
    device: str | None = None,
    progress: Progress = True,
) -> Scan:
    """Minimise the statistic in all other parameters, at each point of a grid.

    grid: increasing values by name, for one or two parameters or elements. A name alone, or with
        None, gets a range that holds 3 sigma.
    fix: values at which all fits hold further parameters or elements.
    device: "cpu" or "cuda", for the fits; by default where the model is.

    >>> import gna
    >>> mean, data = gna.Parameter("mean", 0.0), gna.variable(3.0)
    >>> model = gna.Model(mean, data, gna.chi2(mean, data, variance=4.0), [mean])
    >>> scan(model, {"mean": range(-5, 12)}).intervals(sigma=2)
    [[-1, 7]]
    """
    with progress_bar(progress, "profile", "fits") as show:
        likelihood = ProfileLikelihood(as_model(model, fix), device, show)
        points = make_grid(likelihood, grid)
        return Scan(likelihood, points, likelihood.profile(points))
