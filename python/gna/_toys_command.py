"""`gna toys MODEL`."""

import argparse
import time

from gna import _toy_fits, cli
from gna._campaign_commands import add_campaign_options, campaign_arguments, report
from gna._goodness import goodness_of_fit
from gna._model import Model
from gna._model_options import add_model_command, model_settings
from gna._toy_run import ToyResult, toy_settings


def register(commands: cli.Commands) -> None:
    add_model_command(commands, "toys", _run, "throw toys of a model and fit each", _add_options)


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--count", metavar="N", type=int, default=1000, help="of toys (default: 1000)")
    add(
        "--goodness",
        action="store_true",
        help="throw them at the best fit, and give the p-value of the data's minimum",
    )
    cli.add_plot_option(parser, "the pulls and the statistic")
    add_campaign_options(parser)


def _run(model: Model, options: argparse.Namespace) -> cli.Report:
    where = campaign_arguments(options)
    settings = toy_settings(model, where.pop("seed"), options.toy_data, options.nuisances)
    building = time.perf_counter() - options.began
    result: ToyResult
    if options.goodness:
        result = goodness_of_fit(model, options.count, **settings, **where)
    else:
        result = _toy_fits.run(model, options.count, settings, where, True, kept_bytes=0)
    result.setup_seconds += building
    thrown = {"toy_data": settings["data"], "nuisances": settings["nuisances"]}
    return report(result, options, model_settings(model, options) | thrown)
