"""`gna fit decay`, and the model's option in every other command."""

import argparse

from decay import build
from gna import cli


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", metavar="FILE", help="a table of time and counts")


# With this, `gna scan decay`, `gna toys decay`, `gna fc decay` and `gna sample decay` work too.
RECIPE = cli.Recipe(
    add_options,
    build=lambda options: build(options.data),
    settings=lambda model, options: {"data": options.data},
)


def register(commands: cli.Commands) -> None:
    parser = commands.add("fit decay", fit, "fit the lifetime of a decay")
    add_options(parser)
    cli.add_fix_option(parser)


def fit(options: argparse.Namespace) -> cli.Report:
    result, content = cli.run_fit(build(options.data), options, {"data": options.data})
    value, error = result.values["lifetime"], result.errors["lifetime"]
    return cli.fit_report([f"lifetime = {value:.3f} +/- {error:.3f} us"], content)
