"""`gna fit minos`, and the options of the model in every other command."""

import argparse
from functools import partial
from typing import Any

import numpy as np

import gna
from gna import cli
from gna.application import PathLike, Spectrum, paper_figure
from gna.models.minos.model import SAMPLES, Model, build
from gna.models.neutrinos import options as shared

MEASURED = ("sin2_theta23", "dm2_31")
FOURTH = ("sin2_theta24", "sin2_theta34", "dm2_41")
PUBLISHED = "The collaboration's map for four neutrinos has its lowest chi2 at 99.31."


def _add_options(parser: argparse.ArgumentParser) -> None:
    shared.add_data(parser)
    shared.add_ordering(parser)
    parser.add_argument("--sterile", action="store_true", help=f"add {', '.join(FOURTH)}")


def _build(options: argparse.Namespace) -> Model:
    mixing = shared.oscillation(options, delta_cp=0.0)
    return build(options.data, sterile=options.sterile, oscillation=mixing)


def _grid(_: Model, options: argparse.Namespace) -> dict[str, Any]:
    if options.sterile:
        return {"sin2_theta24": np.geomspace(1e-3, 0.3, 11), "dm2_41": np.geomspace(1e-2, 100, 17)}
    sign = -1 if options.ordering == "inverted" else 1
    splittings = np.sort(sign * np.linspace(2.0e-3, 3.0e-3, 21))
    return {"sin2_theta23": np.linspace(0.25, 0.75, 21), "dm2_31": splittings}


RECIPE = cli.Recipe(_add_options, _build, shared.given("data", "ordering", "sterile"), _grid)


def register(commands: cli.Commands) -> None:
    summary = "fit the atmospheric parameters, or a sterile neutrino, to MINOS and MINOS+"
    shared.add_fit(commands, "minos", fit, RECIPE, summary, "the spectra of both detectors")


def fit(options: argparse.Namespace) -> cli.Report:
    model = _build(options)
    shown = MEASURED + FOURTH * options.sterile
    result, content = cli.run_fit(model, options, RECIPE.settings(model, options), shown)
    lines = [
        f"MINOS and MINOS+, {'four' if options.sterile else 'three'} neutrinos",
        "",
        *shared.value_lines(content, shown),
        "",
        "These errors describe one minimum. The other ordering and octant fit almost as well.",
        PUBLISHED,
    ]
    return cli.fit_report(
        lines, content, options.plot and partial(plot, model, result, options.plot)
    )


def plot(model: Model, result: gna.FitResult, path: PathLike) -> None:
    """A panel for each detector and sample."""
    with model.parameters.temporarily(result.values), paper_figure(path, (9, 6.4)) as figure:
        for row, (kind, sample) in zip(figure.subplots(2, 2), SAMPLES.items(), strict=True):
            first = 0
            for ax, (detector, bins) in zip(row, model.bins.items(), strict=True):
                own = slice(first, first := first + bins[kind].size)
                outputs = model.prediction, model.data, model.unoscillated
                best, data, unoscillated = (x[sample].data[own] for x in outputs)
                others = {"No oscillation": unoscillated}
                Spectrum(bins[kind], best, data, np.sqrt(data), others=others).draw(ax, per=1)
                title = f"{'Far' if detector == 'FD' else 'Near'} detector, {kind}"
                ax.set(title=title, xlabel="Reconstructed energy [GeV]", ylabel="Events / GeV")
                ax.set_xlim(0, 20)
        figure.suptitle(
            "MINOS and MINOS+, with statistical errors and no systematic shifts", size=10
        )
