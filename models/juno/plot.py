"""The figures of a forecast and of a fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import gna
from gna.application import BLUE, RED, PathLike, paper_figure
from gna.models.juno.forecast import Sensitivity
from gna.models.juno.model import Model

HIGHEST_SHOWN = 9.4  # MeV; the signal has ended by then


def orderings(model: Model, found: Sensitivity, title: str, path: PathLike) -> None:
    """The true spectrum, the closest one of the inverted ordering, and their difference."""
    true = model.prediction.data
    with model.parameters.temporarily(found.other_ordering):
        other = model.prediction.data
    with _panels(model, title, path) as (top, bottom, edges):
        unit = 1e3 * np.diff(edges)
        top.stairs(true / unit, edges, color=BLUE, label="Normal ordering")
        best = rf"Inverted ordering, best fit: $\Delta\chi^2$ = {found.ordering_delta_chi2:.2f}"
        top.stairs(other / unit, edges, color=RED, label=best)
        if (background := model.background.data).any():
            top.stairs(background / unit, edges, color="0.8", fill=True, label="Background")
        top.set(ylabel=r"$10^3$ events / MeV", ylim=(0, 1.3 * (true / unit).max()))
        top.legend(loc="upper right")
        bottom.axhline(0, color=BLUE)
        bottom.stairs((other - true) / unit, edges, color=RED, baseline=None)
        bottom.set(ylabel="Inverted $-$ normal\n" + r"[$10^3$ events / MeV]")


def fit(model: Model, result: gna.FitResult, path: PathLike) -> None:
    """The data with the best fit, and both as a share of the signal without oscillations."""
    with model.parameters.temporarily(result.values):
        best, background = model.prediction.data, model.background.data
        unoscillated = model.unoscillated.data
    data, error = model.data.data, np.sqrt(model.data.data)
    title = f"JUNO, {model.setup.days} days{'' if result.converged else ': NOT CONVERGED'}"
    with _panels(model, title, path) as (top, bottom, edges):
        centres, unit = (edges[1:] + edges[:-1]) / 2, 10 * np.diff(edges)
        top.errorbar(centres, data / unit, error / unit, fmt="ko", label="Data", zorder=3)
        top.stairs(best / unit, edges, color=RED, label="Best fit")
        expected = (unoscillated + background) / unit
        top.stairs(expected, edges, color=BLUE, ls="--", label="No oscillation")
        top.stairs(background / unit, edges, color="0.8", fill=True, label="Background", zorder=0)
        top.set(ylabel="Events / 0.1 MeV", ylim=(0, None))
        top.legend()
        # Under a few expected events, the ratio says nothing.
        signal = np.where(unoscillated > 5, unoscillated, np.nan)
        bottom.errorbar(centres, (data - background) / signal, error / signal, fmt="ko")
        bottom.stairs((best - background) / signal, edges, color=RED, baseline=None)
        bottom.set(ylabel="Survival", ylim=(0, 1.1))


@contextmanager
def _panels(model: Model, title: str, path: PathLike) -> Iterator[tuple[Any, Any, Any]]:
    """Two panels over the reconstructed energy, and its edges. They are saved after the block."""
    edges = np.asarray(model.setup.edges)
    with paper_figure(path, (7.2, 5.2)) as figure:
        top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=(2.4, 1))
        yield top, bottom, edges
        top.set_title("\n".join([title, "; ".join(model.notes)]).strip())
        bottom.set(
            xlabel="Reconstructed energy [MeV]", xlim=(edges[0], min(edges[-1], HIGHEST_SHOWN))
        )
