"""`gna fit solar`, and the options of the model in every other command."""

import argparse
from functools import partial
from typing import Any

import numpy as np

from gna import cli
from gna.models.neutrinos import options as shared
from gna.models.neutrinos.wiring import chosen
from gna.models.solar import plot
from gna.models.solar.model import EXPERIMENTS, MEASURED, Model, build

# Super-K's fit of all solar data, with its earlier phases and its fit of the day-night asymmetry.
REFERENCE = "Phys. Rev. D 109, 092001"
PUBLISHED = {"sin2_theta12": (0.306, 0.013), "dm2_21": (6.10e-5, 0.88e-5)}


def _add_options(parser: argparse.ArgumentParser) -> None:
    shared.add_data(parser)
    shared.add_only(parser, list(EXPERIMENTS))


def _build(options: argparse.Namespace) -> Model:
    return build(options.data, only=options.only, oscillation=shared.oscillation(options))


def _settings(_: Model, options: argparse.Namespace) -> dict[str, Any]:
    return {"data": options.data, "only": chosen(options.only, list(EXPERIMENTS))}


RECIPE = cli.Recipe(
    _add_options,
    _build,
    _settings,
    lambda *_: {
        "sin2_theta12": np.linspace(0.24, 0.38, 29),
        "dm2_21": np.linspace(3e-5, 18e-5, 31),
    },
)


def register(commands: cli.Commands) -> None:
    summary = "fit the solar parameters to SNO, Super-K, Borexino, gallium and chlorine"
    shared.add_fit(commands, "solar", fit, RECIPE, summary, "the survival probability and the data")


def fit(options: argparse.Namespace) -> cli.Report:
    model = _build(options)
    result, content = cli.run_fit(model, options, _settings(model, options), MEASURED)
    content["statistic_by_sample"] = parts = dict(result.statistic_by_sample)
    lines = [
        f"Solar neutrinos: {', '.join(model.data)}",
        "",
        *shared.beside_published(content, REFERENCE, PUBLISHED),
        "",
        *shared.chi2_lines(parts),
        "",
        "The published fit has all solar data, with Super-K's earlier phases too.",
    ]
    afterwards = partial(plot.fit, model, result, options.plot) if options.plot else None
    return cli.fit_report(lines, content, afterwards)
