"""`gna fit orca`, and the options of the model in every other command."""

import argparse
from functools import partial
from typing import Any

import numpy as np

import gna
from gna import cli
from gna.models.neutrinos import options as shared
from gna.models.orca.model import MEASURED, build

PUBLISHED = "The collaboration's best fit is at 0.509 and 0.00218 eV^2."


def _add_options(parser: argparse.ArgumentParser) -> None:
    shared.add_data(parser)
    shared.add_ordering(parser)


def _build(options: argparse.Namespace) -> gna.Model:
    return build(options.data, oscillation=gna.OscillationParameters(ordering=options.ordering))


def _grid(sign: float) -> dict[str, Any]:
    splittings = np.sort(np.sign(sign) * np.linspace(1e-3, 4e-3, 61))
    return {"sin2_theta23": np.linspace(0.3, 0.7, 41), "dm2_31": splittings}


RECIPE = cli.Recipe(
    _add_options,
    _build,
    shared.given("data", "ordering"),
    lambda model, _: _grid(model.parameters["dm2_31"].value),
)


def register(commands: cli.Commands) -> None:
    summary = "find the minimum of the chi-square map of KM3NeT/ORCA6"
    shared.add_fit(commands, "orca", fit, RECIPE, summary, "the contours")


def fit(options: argparse.Namespace) -> cli.Report:
    model = _build(options)
    result, content = cli.run_fit(model, options, RECIPE.settings(model, options), MEASURED)
    lines = [
        "KM3NeT/ORCA6, from its map",
        "",
        *shared.value_lines(content, MEASURED),
        "",
        PUBLISHED,
    ]
    failure = None if result.converged else f"the fit did not converge: {result.status}"
    afterwards = options.plot and partial(_plot, model, result, options.plot)
    return cli.Report("\n".join(lines), content, failure, afterwards)


def _plot(model: gna.Model, result: gna.FitResult, path: str) -> None:
    gna.scan(model, _grid(result.values["dm2_31"])).plot(path)
