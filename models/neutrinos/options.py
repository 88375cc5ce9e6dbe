"""The options and the lines of text that the experiments' commands have in common."""

import argparse
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gna
from gna import cli

ORDERINGS = ("normal", "inverted")
# By parameter: the power of ten and the unit in which it is printed, and its decimals.
_SHOWN = {
    "sin2_theta12": (0, "", 4),
    "sin2_theta13": (0, "", 5),
    "sin2_theta23": (0, "", 3),
    "delta_cp": (0, "", 2),
    "dm2_21": (-5, "eV^2", 3),
    "dm2_31": (-3, "eV^2", 3),
}


def add_data(parser: argparse.ArgumentParser) -> None:
    summary = "with a folder of files for each experiment (default: download them on first use)"
    parser.add_argument("--data", metavar="DIR", help=summary)


def add_ordering(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ordering", choices=ORDERINGS, help="keep to one (default: try both)")


def add_only(parser: argparse.ArgumentParser, experiments: Iterable[str]) -> None:
    summary = f"some of {', '.join(experiments)} (default: all)"
    parser.add_argument("--only", metavar="NAME,...", action="append", help=summary)


def add_fit(
    commands: cli.Commands,
    name: str,
    run: Callable[[argparse.Namespace], cli.Report],
    recipe: cli.Recipe,
    summary: str,
    figure: str,
) -> argparse.ArgumentParser:
    """Add `gna fit NAME`."""
    parser = commands.add(f"fit {name}", run, summary, example="--plot fit.pdf")
    recipe.add_options(parser)
    cli.add_fix_option(parser)
    cli.add_plot_option(parser, figure)
    return parser


def oscillation(options: argparse.Namespace, **held: float) -> gna.OscillationParameters:
    """With those of --fix fixed, so that their outside values do not add to chi-square.

    held: those that are fixed anyway.
    """
    values: dict[str, Any] = held | {
        k: x for k, x in cli.fixed_values(options).items() if k in _SHOWN
    }
    ordering = getattr(options, "ordering", None)
    return gna.OscillationParameters(ordering=ordering, fixed=list(values), **values)


def given(*names: str) -> Callable[[gna.Model, argparse.Namespace], dict[str, Any]]:
    """The `settings` of a recipe, if they are these options as they stand."""
    return lambda _, options: {name: getattr(options, name) for name in names}


def beside_published(
    content: Mapping[str, Any], reference: str, published: Mapping[str, tuple[float, float]]
) -> list[str]:
    shown = {name: (*_SHOWN[name], _SHOWN[name][2]) for name in published}
    return cli.beside_published(content, reference, published, shown)


def value_lines(content: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    lines = []
    for name in names:
        value, error = content["values"][name], content["errors"][name]
        label = name + " [eV^2]" * name.startswith("dm2")
        lines.append(f"{label:<22}{value:.4g} {_error_text(error)}")
    return lines


def chi2_lines(parts: Mapping[str, float]) -> list[str]:
    return [f"{'':<22}chi2", *(f"{name:<18}{part:>8.2f}" for name, part in parts.items())]


def _error_text(error: float) -> str:
    return (
        "(fixed)" if error == 0 else "(undetermined)" if math.isnan(error) else f"+/- {error:.2g}"
    )
