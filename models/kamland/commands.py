"""`gna fit kamland`, and the options of the model in every other command."""

import argparse
from functools import partial

import numpy as np

import gna
from gna import cli
from gna.application import PathLike, Spectrum, paper_figure
from gna.models.kamland.model import Model, build
from gna.models.neutrinos import options as shared

REFERENCE = "Phys. Rev. D 88, 033001"
# With theta13 free, and from tan^2 theta12 = 0.481 +0.092 -0.080.
PUBLISHED = {"sin2_theta12": (0.325, 0.039), "dm2_21": (7.54e-5, 0.185e-5)}


def _build(options: argparse.Namespace) -> Model:
    return build(options.data, oscillation=shared.oscillation(options))


RECIPE = cli.Recipe(
    shared.add_data,
    _build,
    shared.given("data"),
    lambda *_: dict.fromkeys(PUBLISHED),
)


def register(commands: cli.Commands) -> None:
    summary = "fit the solar parameters to KamLAND's reactor spectrum"
    shared.add_fit(commands, "kamland", fit, RECIPE, summary, "the spectrum and the survival")


def fit(options: argparse.Namespace) -> cli.Report:
    model = _build(options)
    result, content = cli.run_fit(model, options, RECIPE.settings(model, options), PUBLISHED)
    lines = [
        f"KamLAND, {model.data.data.sum():.0f} candidates",
        "",
        *shared.beside_published(content, REFERENCE, PUBLISHED),
        "",
        "The published fit leaves sin2_theta13 free, and finds 0.010.",
    ]
    return cli.fit_report(
        lines, content, options.plot and partial(plot, model, result, options.plot)
    )


def plot(model: Model, result: gna.FitResult, path: PathLike) -> None:
    """All periods together, and their share of the signal without oscillation."""
    outputs = model.prediction, model.data, model.background, model.unoscillated
    with model.parameters.temporarily(result.values):
        best, data, background, unoscillated = (x.sum("period").data for x in outputs)
        parts = {name: x.sum("period").data for name, x in model.components.items()}
    others = {"No oscillation": unoscillated + background}
    shown = Spectrum(model.data.axis("energy"), best, data, np.sqrt(data), None, parts, others)
    with paper_figure(path, (7.2, 5.2)) as figure:
        top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=(2.4, 1))
        shown.draw(top)
        top.set(title="KamLAND, 2002 to 2012", xlabel="", ylabel="Events / 0.425 MeV")
        shown.draw_ratio(bottom, over=np.where(unoscillated > 5, unoscillated, 0), less=background)
        bottom.set(xlabel="Prompt energy [MeV]", ylabel="Survival", ylim=(0, 1.25))
