"""`gna fit prospect`, and the options of the model in every other command."""

import argparse
from functools import partial

import numpy as np

import gna
from gna import cli
from gna.application import PathLike, Spectrum, paper_figure
from gna.models.neutrinos import options as shared
from gna.models.prospect.model import BOUNDS, Model, build
from gna.models.prospect.release import ENERGY

PUBLISHED = "Published (arXiv:2006.11210): 0.11 and 1.78 eV^2, with chi2 = 119.3, or 123.3 without."

RECIPE = cli.Recipe(
    shared.add_data,
    lambda options: build(options.data),
    shared.given("data"),
    lambda *_: {"sin2_2theta14": np.geomspace(0.01, 1, 21), "dm2_41": np.geomspace(0.1, 20, 47)},
)


def register(commands: cli.Commands) -> None:
    summary = "search for a sterile neutrino in PROSPECT's spectra"
    shared.add_fit(commands, "prospect", fit, RECIPE, summary, "the spectrum at each baseline")


def fit(options: argparse.Namespace) -> cli.Report:
    model = build(options.data)
    result, content = cli.run_fit(model, options, RECIPE.settings(model, options), BOUNDS)
    with model.parameters.temporarily({"sin2_2theta14": 0.0}):
        content["null_statistic"] = null = model.statistic.value
    lines = [
        f"PROSPECT, {model.data.data.sum():.0f} events",
        "",
        *shared.value_lines(content, BOUNDS),
        "",
        f"Without a sterile neutrino, chi2 = {null:.2f}.",
        PUBLISHED,
        "These errors describe one minimum of many; `gna fc prospect` gives limits.",
    ]
    return cli.fit_report(
        lines, content, options.plot and partial(plot, model, result, options.plot)
    )


def plot(model: Model, result: gna.FitResult, path: PathLike) -> None:
    """The data and the best fit at each baseline, over the spectrum without oscillation."""
    with model.parameters.temporarily(result.values):
        best, null = model.prediction.data, model.unoscillated.data
    with paper_figure(path, (8, 8)) as figure:
        panels = figure.subplots(5, 2, sharex=True, sharey=True)
        for k, ax in enumerate(panels.T.flat):
            shown = Spectrum(ENERGY, best[k], model.data.data[k], model.errors.data[k])
            ax.axhline(1, color="0.6", ls="--")
            shown.draw_ratio(ax, over=null[k])
            ax.text(0.03, 0.85, f"{model.baseline.data[k]:.2f} m", transform=ax.transAxes)
            ax.set(xlabel="", ylim=(0.3, 1.7))
        figure.supxlabel("Prompt energy [MeV]", size=10)
        figure.supylabel("Ratio to the spectrum without oscillation", size=10)
        figure.suptitle("PROSPECT: the data and the best fit with a sterile neutrino", size=10)
