"""The figures of a forecast and of a fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import gna
from gna.application import BLUE, RED, PathLike, Spectrum, paper_figure
from gna.models.juno.forecast import Sensitivity
from gna.models.juno.model import Model

HIGHEST_SHOWN = 9.4  # MeV; the signal has ended by then


def orderings(model: Model, found: Sensitivity, title: str, path: PathLike) -> None:
    """The true spectrum, the closest one of the inverted ordering, and their difference."""
    true = model.prediction.data
    with model.parameters.temporarily(found.other_ordering):
        other = model.prediction.data
    best = f"Inverted ordering, best fit: Δχ² = {found.ordering_delta_chi2:.2f}"
    background = model.background.data
    with _panels(model, title, path) as (top, bottom, axis):
        parts = {"Background": background} if background.any() else {}
        both = Spectrum(axis, other, components=parts, others={"Normal ordering": true}, label=best)
        both.draw(top, per=1e-3)
        unit = 1e3 * np.diff(model.setup.edges)
        top.set(ylabel=r"$10^3$ events / MeV", ylim=(0, 1.3 * (true / unit).max()))
        bottom.axhline(0, color=BLUE, ls="--")
        bottom.stairs((other - true) / unit, axis.edges, color=RED, baseline=None)
        bottom.set(ylabel="Inverted $-$ normal\n" + r"[$10^3$ events / MeV]")


def fit(model: Model, result: gna.FitResult, path: PathLike) -> None:
    """The data with the best fit, and both as a share of the signal without oscillations."""
    with model.parameters.temporarily(result.values):
        best, background = model.prediction.data, model.background.data
        unoscillated = model.unoscillated.data
    data, error = model.data.data, np.sqrt(model.data.data)
    title = f"JUNO, {model.setup.days} days{'' if result.converged else ': NOT CONVERGED'}"
    with _panels(model, title, path) as (top, bottom, axis):
        others = {"No oscillation": unoscillated + background}
        shown = Spectrum(axis, best, data, error, None, {"Background": background}, others)
        shown.draw(top, per=0.1)
        top.set(ylabel="Events / 0.1 MeV")
        # Under a few expected events, the ratio says nothing.
        shown.draw_ratio(bottom, over=np.where(unoscillated > 5, unoscillated, 0), less=background)
        bottom.set(ylabel="Survival", ylim=(0, 1.1))


@contextmanager
def _panels(model: Model, title: str, path: PathLike) -> Iterator[tuple[Any, Any, Any]]:
    """Two panels over the reconstructed energy, and its axis. They are saved after the block."""
    edges = np.asarray(model.setup.edges)
    with paper_figure(path, (7.2, 5.2)) as figure:
        top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=(2.4, 1))
        yield top, bottom, gna.Axis("energy", edges=edges)
        top.set_xlabel("")
        top.set_title("\n".join([title, "; ".join(model.notes)]).strip())
        bottom.set(
            xlabel="Reconstructed energy [MeV]", xlim=(edges[0], min(edges[-1], HIGHEST_SHOWN))
        )
