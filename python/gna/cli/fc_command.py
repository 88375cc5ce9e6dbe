"""`gna fc MODEL`."""

from __future__ import annotations

import argparse
from typing import Any

from gna.base.errors import Error
from gna.cli.campaign_commands import add_campaign_options, campaign_arguments, report
from gna.cli.commands import Commands, Report
from gna.cli.model_options import add_model_command, model_settings
from gna.cli.options import add_plot_option, assignment
from gna.cli.scan_command import add_grid_options, chosen_grid
from gna.fitting.model import Model
from gna.inference.limits.cls import cls
from gna.inference.limits.feldman_cousins import DEFAULT_TOYS, feldman_cousins
from gna.inference.limits.toy_rounds import DEFAULT_RISK


def register(commands: Commands) -> None:
    summary = "set a Feldman-Cousins region or a CLs limit, in one or two parameters"
    add_model_command(commands, "fc", _run, summary, _add_options, "--cl 0.9 --plot region.pdf")


def _add_options(parser: argparse.ArgumentParser) -> None:
    add_grid_options(parser, "0.9, and 0.95 for CLs")
    add = parser.add_argument
    add("--method", choices=("fc", "cls", "cls-asymptotic"), default="fc", help="default: fc")
    add(
        "--toys",
        metavar="N",
        type=int,
        help=f"the most for a point (default: {DEFAULT_TOYS}, and for cls as many as it needs)",
    )
    add(
        "--risk",
        metavar="P",
        type=float,
        default=DEFAULT_RISK,
        help=f"of stopping early on the wrong side; 0 never stops early (default: {DEFAULT_RISK})",
    )
    add("--everywhere", action="store_true", help="throw toys far from the contours too")
    add(
        "--null",
        metavar="NAME=VALUE",
        type=assignment,
        action="append",
        help="for CLs, what the null hypothesis holds (default: 0 for the grid's first parameter)",
    )
    add_campaign_options(parser)
    add_plot_option(parser, "the region beside the asymptotic one")


def _run(model: Model, options: argparse.Namespace) -> Report:
    if options.null and options.method == "fc":
        raise Error("--null is for --method cls or cls-asymptotic")
    arguments: dict[str, Any] = campaign_arguments(options)
    arguments |= {"cl": options.cl, "sigma": options.sigma, "risk": options.risk}
    arguments |= {"toys": options.toys, "mask": options.everywhere or None}
    arguments |= {"data": options.toy_data, "nuisances": options.nuisances}
    if options.method == "fc" and options.toys is None:
        arguments["toys"] = DEFAULT_TOYS
    if options.method == "cls-asymptotic":
        arguments["toys"] = 0
        for name in ("toys", "everywhere", "toy-data", "out", "shard", "scheduler"):
            if getattr(options, name.replace("-", "_")):
                raise Error(f"--method cls-asymptotic throws no toys, so it takes no --{name}")
    grid = chosen_grid(model, options)
    result = (
        feldman_cousins(model, grid, **arguments)
        if options.method == "fc"
        else cls(model, grid, null=options.null and dict(options.null), **arguments)
    )
    own = {name: arguments.get(name) for name in ("toys", "seed", "risk")}
    own |= {"toy_data": options.toy_data, "nuisances": options.nuisances}
    return report(result, options, model_settings(model, options) | own)
