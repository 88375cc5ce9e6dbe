"""The survival probability, and each experiment's data beside the fit."""

from typing import Any

import numpy as np

import gna
from gna.application import BLUE, GREEN, RED, PathLike, paper_figure
from gna.models.solar.model import Model
from gna.models.solar.sun import at_energies

# Where Borexino's three probabilities lie, in MeV.
_LINES = (0.267, 0.862, 1.44)
_POINTS = {"fmt": "o", "elinewidth": 0.8}


def fit(model: Model, result: gna.FitResult, path: PathLike) -> None:
    panels = [
        draw for name, draw in (("Super-K", _super_k), ("Ga and Cl", _rates)) if name in model.data
    ]
    panels.insert(0, _survival)
    with (
        model.parameters.temporarily(result.values),
        paper_figure(path, (4 * len(panels), 3.6)) as figure,
    ):
        for draw, ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
            draw(ax, model)
            ax.legend()


def _survival(ax: Any, model: Model) -> None:
    energy = np.geomspace(0.15, 16, 200)
    curves = {
        "pp, by day": (model.day.sel(source="pp"), "0.5", "-", energy < 2),
        "$^8$B, by day": (model.day.sel(source="b8"), RED, "-", energy > 0),
        "$^8$B, by night at SNO": (model.night.sel(site="SNO"), BLUE, "--", energy > 0),
    }
    for label, (curve, colour, dashes, shown) in curves.items():
        smooth = gna.contract(at_energies(energy[shown], "true"), curve, over="knot")
        ax.plot(energy[shown], smooth.data, color=colour, ls=dashes, label=label)
    if "Borexino" in model.data:
        measured = model.data["Borexino"].data, model.errors["Borexino"]
        ax.errorbar(_LINES, *measured, color="k", label="Borexino", **_POINTS)
    if "SNO" in model.data:
        measured = model.data["SNO"].data[1], model.errors["SNO"][1]
        ax.errorbar(10, *measured, color=GREEN, label="SNO, by day", **_POINTS)
    ax.set(
        xscale="log", ylim=(0.1, 0.7), title="Survival probability", xlabel="Neutrino energy [MeV]"
    )


def _super_k(ax: Any, model: Model) -> None:
    data, best = model.data["Super-K"].data, model.prediction["Super-K"].data
    edges = np.asarray(model.data["Super-K"].axis("energy").edges)
    for k, (time, colour) in enumerate((("Day", RED), ("Night", BLUE))):
        centres = (edges[:-1] + edges[1:]) / 2 + 0.12 * (k - 0.5)
        ratio, error = data[k] / best[0], model.errors["Super-K"][k] / best[0]
        ax.errorbar(centres, ratio, error, color=colour, label=time, **_POINTS)
        ax.stairs(best[k] / best[0], edges, baseline=None, color=colour)
    ax.set(title="Super-K, over the fit by day", xlabel="Recoil energy [MeV]", ylim=(0.6, 1.4))


def _rates(ax: Any, model: Model) -> None:
    data, best = model.data["Ga and Cl"], model.prediction["Ga and Cl"].data
    names = data.axis("experiment").labels
    ax.errorbar(
        names,
        data.data / best,
        model.errors["Ga and Cl"] / best,
        color="k",
        label="Data",
        **_POINTS,
    )
    ax.axhline(1, color=RED, label="Best fit")
    ax.set(title="Capture rates, over the fit", ylim=(0.6, 1.4), xlim=(-0.5, len(best) - 0.5))
    ax.tick_params(axis="x", which="minor", bottom=False, top=False)
