"""The nuisance parameters in the order of how far they move one result, with their pulls."""

from __future__ import annotations

from typing import Any

import numpy as np

from gna.base.errors import EvaluationError, WiringError
from gna.base.figures import BLUE, RED, canvas
from gna.base.integers import whole_number
from gna.base.paths import PathLike
from gna.base.progress import Progress, progress_bar
from gna.base.text import TextTable
from gna.fitting.model import Model
from gna.fitting.reports import figures
from gna.fitting.result import ROWS_PRINTED, ByParameter
from gna.graph.axes import Array
from gna.graph.sources import Parameter
from gna.inference.profiles import map_plot
from gna.inference.profiles.profile_likelihood import ProfileLikelihood
from gna.ops.constraints import in_sigmas

Pairs = dict[str, tuple[float, float]]


class Ranking:
    """Made by `ranking`. Each dict is by a constrained element, with the largest impact first.

    name, value, error: of the element whose impacts these are.
    pulls: (value - central) / sigma, and its error.
    postfit, prefit: (down, up), how far that element moves when this one is held one error under
        and over its best value. The error is the fit's own, or that of the constraint.
    failed: how many of the fits did not converge. Their impacts are NaN.
    """

    def __init__(self, name: str, value: float, error: float, pulls: Pairs, moves: Array) -> None:
        self.name, self.value, self.error = name, value, error
        self.failed = int(np.isnan(moves).sum())
        names = list(pulls)
        order = np.argsort(-abs(moves[:, :2]).sum(1), kind="stable")
        self.pulls: Pairs = ByParameter({names[k]: pulls[names[k]] for k in order})
        self.postfit: Pairs = ByParameter({names[k]: tuple(moves[k, :2].tolist()) for k in order})
        self.prefit: Pairs = ByParameter({names[k]: tuple(moves[k, 2:].tolist()) for k in order})

    def plot(self, path: PathLike | None = None, *, ax: Any = None, most: int = 20) -> Any:
        """Draw the first ones' pulls over their impacts, and give the Axes of each of the two."""
        names = list(self.pulls)[: whole_number("number of rows", most, 1, figures.MOST_PULLS)]
        width, height = figures.size_for(names)
        with canvas(path, ax, (width + 0.5, height + 0.9)) as sheet:
            front = sheet.add()
            back, bars = front.twiny(), []
            for side, (colour, sign) in enumerate(((RED, "-"), (BLUE, "+"))):
                for moves, when, style in (
                    (self.prefit, r"\Delta\theta$, pre-fit", {"fc": "none", "ec": colour}),
                    (self.postfit, r"\Delta\hat\theta$, post-fit", {"fc": colour, "alpha": 0.5}),
                ):
                    lengths = np.nan_to_num([moves[name][side] for name in names])
                    label = rf"$\hat\theta {sign} {when}"
                    bars.append(back.barh(range(len(names)), lengths, 0.75, label=label, **style))
            reach = max(map(abs, back.get_xlim())) * 1.1
            failed = f" ({self.failed} failed fits)" * bool(self.failed)
            back.set(xlim=(-reach, reach), xlabel=f"Impact on {map_plot.symbol(self.name)}{failed}")
            back.ticklabel_format(axis="x", scilimits=(-2, 4), useMathText=True)
            points = figures.draw_pulls(front, names, np.array([self.pulls[x] for x in names]))
            for edge in (-1, 1):
                front.axvline(edge, color="0.3", lw=0.6, ls="--")
            front.tick_params(axis="x", which="both", top=False)
            front.set(zorder=back.get_zorder() + 1, facecolor="none")
            if sheet.is_own:
                sheet.figure.legend(handles=[*bars, points], loc="outside lower center", ncols=3)
            else:
                front.legend(handles=[*bars, points], loc="lower right", fontsize="x-small")
        return np.array([front, back], object)

    def _table(self) -> TextTable:
        header = (f"{self.name} = {self.value:.6g} ± {self.error:.3g}", "pull", "error")
        impacts = ("post-fit down", "up", "pre-fit down", "up")
        rows = [
            [name, f"{pull:+.2f}", f"{error:.2f}"]
            + [f"{move:+.3g}" for move in (*self.postfit[name], *self.prefit[name])]
            for name, (pull, error) in list(self.pulls.items())[:ROWS_PRINTED]
        ]
        notes = [f"and {len(self.pulls) - ROWS_PRINTED} more"] * (len(self.pulls) > ROWS_PRINTED)
        notes += [f"{self.failed} fits failed"] * bool(self.failed)
        rows += [[note] + [""] * 6 for note in notes]
        return TextTable(header + impacts, rows, header[1:] + impacts)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def ranking(
    model: Model, name: str | Parameter, *, device: str | None = None, progress: Progress = True
) -> Ranking:
    """Hold each constrained element one error from its best value, and see how far `name` moves.

    That takes four fits for each. `gna.impacts` needs none, and splits the error by groups.

    >>> import gna
    >>> mass, shift = gna.Parameter("mass", 0.0), gna.Parameter("shift", 0.0, sigma=3.0)
    >>> data = gna.variable(10.0)
    >>> chi2 = gna.chi2(mass + shift, data, sigma=4.0) + gna.pulls(shift)
    >>> ranking(gna.Model(mass + shift, data, chi2, [mass, shift]), "mass")
    mass = 10 ± 5   pull  error  post-fit down  up  pre-fit down  up
    shift          +0.00   1.00             +3  -3            +3  -3
    """
    with progress_bar(progress, "ranking", "fits") as show:
        likelihood = ProfileLikelihood(model, device, show)
        if why := likelihood.why_no_minimum():
            raise EvaluationError(f"There is no ranking: {why}.")
        f, index, best = likelihood.fitter, likelihood.index(name), likelihood.best.values[0]
        fit = model.fit(start=likelihood.by_name(best))
        pulls = {key: pull for key, pull in fit.pulls.items() if key != f.names[index]}
        if not pulls:
            raise WiringError(
                "No other fitted parameter has a pull term, so there is nothing to rank. For those"
                " in a covariance, use gna.impacts."
            )
        with model.parameters.temporarily(fit.values):
            scaled = in_sigmas(model.statistic, model.free)
        sigmas = {
            k: x for p in scaled for k, x in zip(p.element_names, scaled[p][1].flat, strict=True)
        }
        steps = np.array([[sigmas[key] * error, sigmas[key]] for key, (_, error) in pulls.items()])
        steps = np.nan_to_num(steps).repeat(2, 1) * [-1, 1, -1, 1]

        places = {key: k for k, key in enumerate(f.names)}
        held = np.arange(best.size) == np.repeat([places[key] for key in pulls], 4)[:, None]
        known = np.tile(best, (steps.size, 1))
        start = np.clip(known + held * steps.reshape(-1, 1), f.lower, f.upper)
        found = likelihood.fit_from(known, start, held, multistart=False)
    moves = found.values[:, index] - best[index]
    if f.periodic[index]:
        period = f.upper[index] - f.lower[index]
        moves -= period * np.round(moves / period)
    moves = np.where((found.status == 0) & (steps.ravel() != 0), moves, np.nan).reshape(-1, 4)
    error = float(fit._sigmas[fit.names.index(f.names[index])])
    return Ranking(f.names[index], float(best[index]), error, pulls, moves)
