"""`gna fit dayabay`, and the options of the model in every other command."""

import argparse
import math
from functools import partial
from typing import Any

import gna
from gna import cli
from gna.application import Array
from gna.models.dayabay import fourth, plot, published
from gna.models.dayabay.model import COVARIANCES, STATISTICS, Model, build
from gna.models.dayabay.parameters import GROUPS, ORDERINGS

_SHOWN = {"sin2_2theta13": (0, "", 5, 4), "dm2_32": (-3, "eV^2", 4, 3)}


def register(commands: cli.Commands) -> None:
    summary = "fit the oscillation parameters to the full Daya Bay data set"
    parser = commands.add("fit dayabay", fit, summary, example="--statistic cnp --plot fit.pdf")
    _add_options(parser)
    cli.add_fix_option(parser)
    cli.add_plot_option(parser, "the spectra, the survival probability and the contours")


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--data",
        metavar="DIR",
        help="a folder of npz, hdf5, root or tsv data (default: the installed data package)",
    )
    add(
        "--ordering", choices=ORDERINGS, help="of the neutrino masses (default: the data's, normal)"
    )
    add(
        "--statistic",
        choices=STATISTICS,
        default="profiled",
        help="default: profiled, the Poisson likelihood with the covariance; cnp is the"
        " collaboration's combined Neyman-Pearson chi2; poisson pulls every group",
    )
    add(
        "--pulls",
        metavar="GROUP,...",
        action="append",
        default=[],
        help=f"groups to fit instead of putting in the covariance: all, {', '.join(GROUPS)}",
    )
    add(
        "--covariance",
        choices=COVARIANCES,
        default="follows",
        help="the statistical variance follows the prediction (default) or stays the nominal one",
    )
    add("--asimov", action="store_true", help="fit the nominal prediction instead of the data")
    add("--sterile", action="store_true", help="add a fourth neutrino: sin2_2theta14 and dm2_41")


def _build(options: argparse.Namespace) -> Model:
    return build(
        options.data,
        ordering=options.ordering,
        statistic=options.statistic,
        pulls=",".join(options.pulls),
        covariance=options.covariance,
        asimov=options.asimov,
        sterile=options.sterile,
        fix=cli.fixed_values(options),
    )


def _settings(model: Model, options: argparse.Namespace) -> dict[str, Any]:
    return {
        "data": options.data,
        "ordering": model.ordering,
        "statistic": options.statistic,
        "pulls": model.pulls,
        "covariance": options.covariance,
        "asimov": options.asimov,
        "sterile": options.sterile,
    }


def _grid(_: Model, options: argparse.Namespace) -> dict[str, Array]:
    return fourth.grid() if options.sterile else {}


RECIPE = cli.Recipe(_add_options, _build, _settings, _grid)


def fit(options: argparse.Namespace) -> cli.Report:
    model = _build(options)
    first = [*_SHOWN, *(fourth.BOUNDS if options.sterile else ())]
    result, content = cli.run_fit(model, options, _settings(model, options), first)
    afterwards = partial(_plot, model, result, options) if options.plot else None
    return cli.fit_report(_lines(content), content, afterwards)


def _lines(content: dict[str, Any]) -> list[str]:
    settings = content["settings"]
    pulls = "all" if len(settings["pulls"]) == len(GROUPS) else ", ".join(settings["pulls"])
    return [
        f"Daya Bay, {'Asimov data, ' if settings['asimov'] else ''}{settings['ordering']} ordering",
        f"statistic: {settings['statistic']}"
        + (", variance frozen" if settings["covariance"] == "frozen" else "")
        + f"; pulls: {pulls or 'none'}; on {content['device']} in {settings['precision']}",
        "",
        *cli.beside_published(
            content, published.REFERENCE, published.RESULTS[settings["ordering"]], _SHOWN
        ),
        *(_sterile_lines(content) if settings["sterile"] else ()),
    ]


def _sterile_lines(content: dict[str, Any]) -> list[str]:
    lines = []
    for name, unit in (("sin2_2theta14", ""), ("dm2_41", " [eV^2]")):
        value, error = content["values"][name], content["errors"][name]
        shown = "(undetermined)" if math.isnan(error) else f"+/- {error:.2g}"
        lines.append(f"{name + unit:<22}{value:.4g} {'(fixed)' if error == 0 else shown}")
    return [
        *lines,
        "",
        "The published values are for three neutrinos. These errors describe one minimum of many;",
        "`gna fc dayabay --sterile` gives limits.",
    ]


def _plot(model: Model, result: gna.FitResult, options: argparse.Namespace) -> None:
    plot.save(model, result, options.plot, data_label="Asimov data" if options.asimov else "Data")
