"""Errors from where each parameter's profile crosses a level."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna.base.errors import WiringError
from gna.base.figures import BLUE, canvas
from gna.base.paths import PathLike
from gna.base.progress import Progress, progress_bar
from gna.base.text import TextTable
from gna.fitting.model import Model, as_model
from gna.fitting.result import ByParameter, Names
from gna.graph.axes import Array, is_several
from gna.inference.profiles import map_plot
from gna.inference.profiles.crossings import Crossings, Line
from gna.inference.profiles.grid import GridAxis, Interval, digits, listed
from gna.inference.profiles.levels import ONE_SIGMA, Level, level
from gna.inference.profiles.profile_likelihood import ProfileLikelihood
from gna.ops.constraints import pulled

MAX_ELEMENTS = 500
MAX_PANELS = 36


class AsymmetricErrors:
    """Made by `asymmetric_errors`. Each dict is by the name of an element, like "power[far]".

    values: at the minimum, which is `statistic`.
    errors: (below, above), the distances to the ends of the interval around that value. The first
        is negative.
    intervals: a list of all the `Interval`s that were found, which say how they end.
    fits, failed: how many fits were made, and how many of the results did not converge.
    """

    def __init__(self, crossings: Crossings, at: Level) -> None:
        likelihood = crossings.likelihood
        self._level, self._name = at, likelihood.model.name
        self.statistic, self.fits, self.failed = (
            likelihood.minimum,
            likelihood.fits,
            crossings.failed,
        )
        self.values: dict[str, float] = ByParameter()
        self.errors: dict[str, tuple[float, float]] = ByParameter()
        self.intervals: dict[str, list[Interval]] = ByParameter()
        self._curves: list[tuple[GridAxis, Array]] = []
        for line in crossings.lines:
            self._add(crossings, line)

    def _add(self, crossings: Crossings, line: Line) -> None:
        x, rise = line.sorted(self.statistic)
        axis, centre = crossings.likelihood.axis(line.index, x), line.centre
        self._curves.append((axis, rise))
        self.values[axis.name] = centre
        self.intervals[axis.name] = found = crossings.intervals(line)
        own = min(found, key=lambda i: 0 if centre in i else min(abs(end - centre) for end in i))
        below, above = own.lower - centre, own.upper - centre
        if axis.periodic and own.lower_end == "bound":
            below, above = -axis.period / 2, axis.period / 2
        elif axis.periodic:
            below, above = -(-below % axis.period), above % axis.period
        self.errors[axis.name] = below, above

    def plot(self, path: PathLike | None = None, *, ax: Any = None) -> Any:
        """Draw a panel for each element, with its intervals and the fits that found them."""
        if (count := len(self._curves)) > MAX_PANELS:
            raise WiringError(f"A figure shows up to {MAX_PANELS} elements, not {count}.")
        columns, critical = min(count, 3), self._level.critical(1)
        rows = -(-count // columns)
        with canvas(path, ax, (1.2 + 2 * columns, 0.6 + 1.9 * rows), count) as sheet:
            sheet.title(map_plot.title(self._name, "profiles", self.failed))
            cells = sheet.grid(rows, columns)
            for k, (axis, rise) in enumerate(self._curves):
                ax = sheet.add(cells[k])
                near = rise <= 6 * critical
                if not axis.discrete:
                    # A parabola is straight in the root, and the minimum is among the fits.
                    x = np.linspace(axis.values[near][0], axis.values[near][-1], 400)
                    ax.plot(x, np.interp(x, axis.values, np.sqrt(rise)) ** 2, color=BLUE)
                ax.plot(axis.values[near], rise[near], "o", color=BLUE)
                ax.set(xlabel=map_plot.label(axis), ylim=(0, 6 * critical), xlim=ax.get_xlim())
                ax.set_ylabel(r"$\Delta\chi^2$" * (k % columns == 0))
                ax.ticklabel_format(scilimits=(-3, 4), useMathText=True)
                map_plot.spans(ax, axis, self.intervals[axis.name], BLUE)
                map_plot.thresholds(ax, {self._level: critical})
        return sheet.drawn

    def __repr__(self) -> str:
        rows = []
        for name, (below, above) in self.errors.items():
            value = f"{self.values[name]:.{digits(self.values[name], (above - below) / 2)}g}"
            errors = [f"{below:+.3g}", f"{above:+.3g}"] if below or above else ["", ""]
            rows.append([name, value, *errors, listed(self.intervals[name])])
        header = ("name", "value", "below", "above", self._level.text)
        counts = f"minimum {self.statistic:.6g}; {self.fits:,} fits, {self.failed:,} failed"
        return f"{TextTable(header, rows, header[1:4]).text()}\n{counts}"


def chosen_elements(likelihood: ProfileLikelihood, names: Names) -> list[int]:
    """By default those without a pull, or all if there are none. An array stands for its own."""
    model, free = likelihood.model, np.flatnonzero(~likelihood.fixed).tolist()
    if names is None:
        constrained = set(pulled(model.statistic, model.free))
        indices = [k for k in free if likelihood.owners[k] not in constrained] or free
    else:
        indices = []
        several: Any = names if is_several(names) else [names]
        for name in several:
            own = [k for k in free if name in (likelihood.owners[k], likelihood.owners[k].name)]
            indices += own or [likelihood.index(name)]
    if not 0 < len(indices) <= MAX_ELEMENTS:
        raise WiringError(f"Name 1 to {MAX_ELEMENTS} fitted elements, not {len(indices)}.")
    return list(dict.fromkeys(indices))


def asymmetric_errors(
    model: Model,
    names: Names = None,
    *,
    cl: float | None = None,
    sigma: float | None = None,
    fix: Mapping[Any, ArrayLike] | None = None,
    device: str | None = None,
    progress: Progress = True,
) -> AsymmetricErrors:
    """Find where each profile rises to Wilks' level, by default 1 sigma, as MINOS does.

    names: parameters or elements; by default the fitted ones that have no pull term.
    fix, device: as for `scan`.

    >>> import gna
    >>> mean, seen = gna.Parameter("mean", 1.0, bounds=(0, None)), gna.variable(4.0)
    >>> found = asymmetric_errors(gna.Model(mean, seen, gna.poisson(mean, seen), [mean]))
    >>> [round(error, 2) for error in found.errors["mean"]]
    [-1.68, 2.35]
    """
    at = level(cl, sigma, ONE_SIGMA)
    with progress_bar(progress, "errors", "fits") as show:
        likelihood = ProfileLikelihood(as_model(model, fix), device, show)
        indices = chosen_elements(likelihood, names)
        return AsymmetricErrors(Crossings(likelihood, indices, at.critical(1)), at)
