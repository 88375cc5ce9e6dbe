"""`gna toys MODEL`."""

import argparse
import time

from gna.cli.campaign_commands import add_campaign_options, campaign_arguments, report
from gna.cli.commands import Commands, Report
from gna.cli.model_options import add_model_command, model_settings
from gna.cli.options import add_plot_option
from gna.fitting.model import Model
from gna.inference.toy_studies import fits
from gna.inference.toy_studies.fit_each_toy import ToyResult, toy_settings
from gna.inference.toy_studies.goodness import goodness_of_fit


def register(commands: Commands) -> None:
    summary = "throw pseudo-experiments and fit each, for biases or the goodness of fit"
    add_model_command(commands, "toys", _run, summary, _add_options, "--count 500 --plot pulls.pdf")


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(throws_at_values=True)
    add = parser.add_argument
    add("--count", metavar="N", type=int, default=1000, help="of toys (default: 1000)")
    add(
        "--goodness",
        action="store_true",
        help="throw them at the best fit, and give the p-value of the data's minimum",
    )
    add_plot_option(parser, "the pulls and the statistic")
    add_campaign_options(parser)


def _run(model: Model, options: argparse.Namespace) -> Report:
    where = campaign_arguments(options)
    settings = toy_settings(model, where.pop("seed"), options.toy_data, options.nuisances)
    building = time.perf_counter() - options.began
    result: ToyResult
    if options.goodness:
        result = goodness_of_fit(model, options.count, **settings, **where)
    else:
        result = fits.run(model, options.count, settings, where, True, kept_bytes=0)
    result.setup_seconds += building
    thrown = {"toy_data": settings["data"], "nuisances": settings["nuisances"]}
    return report(result, options, model_settings(model, options) | thrown)
