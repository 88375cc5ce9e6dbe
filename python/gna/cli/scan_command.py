"""`gna scan MODEL`, and the options of every command that maps a grid."""

from __future__ import annotations

import argparse
import math
from functools import partial
from typing import Any

import numpy as np

from gna.base.errors import Error
from gna.base.progress import progress_bar
from gna.cli.commands import Commands, Report
from gna.cli.model_options import add_model_command, default_grid, model_settings
from gna.cli.options import add_plot_option
from gna.fitting.model import Model
from gna.graph.axes import Array
from gna.inference.profiles.asymmetric import AsymmetricErrors, chosen_elements
from gna.inference.profiles.crossings import Crossings
from gna.inference.profiles.grid_options import MAX_POINTS, make_grid
from gna.inference.profiles.impacts import impacts_at_minimum
from gna.inference.profiles.levels import ONE_SIGMA, levels
from gna.inference.profiles.profile_likelihood import ProfileLikelihood
from gna.inference.profiles.scan import SHOWN, Scan
from gna.ops.constraints import pulled

GRID_FORMS = "NAME, NAME=LOW:HIGH:COUNT, NAME=LOW:HIGH:COUNT:log or NAME=A,B,..."


def register(commands: Commands) -> None:
    summary = "find intervals and contours from the profile likelihood, or the impacts on an error"
    add_model_command(commands, "scan", _run, summary, _add_options, "--cl 0.9 --plot scan.pdf")


def add_grid_options(parser: argparse.ArgumentParser, default_levels: str) -> None:
    parser.add_argument(
        "--grid",
        metavar="NAME[=VALUES]",
        type=_grid_axis,
        action="append",
        default=[],
        help=f"once or twice: {GRID_FORMS}; a name alone gets a range that holds 3 sigma",
    )
    level = parser.add_mutually_exclusive_group().add_argument
    summary = f"confidence levels, like 0.9 (default: {default_levels})"
    level("--cl", metavar="CL,...", type=_numbers, help=summary)
    level("--sigma", metavar="N,...", type=_numbers, help="the same in standard deviations")


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f'expected numbers, got "{text}"') from None


def _grid_axis(text: str) -> tuple[str, Array | None]:
    name, equals, given = (part.strip() for part in text.partition("="))
    if not equals:
        return name, None
    if ":" not in given:
        return name, np.array(_numbers(given))
    words = given.removesuffix(":log").split(":")
    try:
        low, high, count = float(words[0]), float(words[1]), int(":".join(words[2:]))
    except (ValueError, IndexError):
        raise argparse.ArgumentTypeError(f'expected {GRID_FORMS}, got "{text}"') from None
    if not (0 < high - low < math.inf and 2 <= count <= MAX_POINTS):
        raise argparse.ArgumentTypeError(
            f'"{text}" needs finite LOW < HIGH, and a COUNT from 2 to {MAX_POINTS:,}'
        )
    if given.endswith(":log") and low <= 0:
        raise argparse.ArgumentTypeError(f'"{text}" is logarithmic, so LOW must be positive')
    return name, (np.geomspace if given.endswith(":log") else np.linspace)(low, high, count)


def chosen_grid(model: Model, options: argparse.Namespace) -> dict[str, Any]:
    """That of --grid, or else the model's own, or else its one or two unconstrained numbers."""
    if len(dict(options.grid)) < len(options.grid):
        raise Error("--grid names a parameter twice")
    suggested = {k: v for k, v in default_grid(model, options).items() if k not in model.fixed}
    if grid := dict(options.grid) or suggested:
        return grid
    names = _unconstrained_numbers(model)
    if len(names) not in (1, 2):
        raise Error(f"name one or two parameters with --grid, such as {_suggestions(model)}")
    return dict.fromkeys(names)


def _unconstrained_numbers(model: Model) -> list[str]:
    constrained = pulled(model.statistic, model.free)
    numbers = [p for p in model.free if not (p.shape or p.fixed or p.name in model.fixed)]
    return [p.name for p in numbers if p not in constrained]


def _suggestions(model: Model) -> str:
    elements = [name for p in model.free for name in p.element_names]
    loose = [name for name in elements if name not in model.fixed]
    return ", ".join((_unconstrained_numbers(model) or loose)[:6])


def _add_options(parser: argparse.ArgumentParser) -> None:
    add_grid_options(parser, "1, 2 and 3 sigma; --errors takes the first")
    for option, what in (
        ("--errors", "find asymmetric errors"),
        ("--impacts", "split the errors by group of nuisance parameters"),
    ):
        default = "those of --grid, or else the single numbers without a pull"
        parser.add_argument(option, metavar="NAME", nargs="*", help=f"{what} (default: {default})")
    add_plot_option(parser, "the profile or its contours; without a grid, the impacts or errors")


def _run(model: Model, options: argparse.Namespace) -> Report:
    shown = levels(options.cl, options.sigma, SHOWN)
    at = levels(options.cl, options.sigma, [ONE_SIGMA])[0]
    mapped = options.grid or (options.errors is None and options.impacts is None)
    given = chosen_grid(model, options) if mapped else {}
    usual = list(given) or _unconstrained_numbers(model) or None
    texts: list[str] = []
    content: dict[str, Any] = {}
    plots, failed = {}, 0
    with progress_bar(True, "profile", "fits") as show:
        likelihood = ProfileLikelihood(model, options.device, show)
        for_errors = chosen_elements(likelihood, options.errors or usual)
        for_impacts = chosen_elements(likelihood, options.impacts or usual)
        if not options.impacts:
            for_impacts = [k for k in for_impacts if k not in likelihood.fitter.choices]
        if given:
            grid = make_grid(likelihood, given)
            scan = Scan(likelihood, grid, likelihood.profile(grid))
            texts, failed = [scan._text(shown)], scan.failed
            plots["grid"] = partial(scan.plot, cl=options.cl, sigma=options.sigma)
            content = {name: getattr(scan, name) for name in ("grid", "delta_chi2", "status")}
            content["profiled"] = scan.values
            content["regions"] = [{"cl": 1 - x.alpha, **scan._region(x)} for x in shown]
        if options.errors is not None:
            errors = AsymmetricErrors(Crossings(likelihood, for_errors, at.critical(1)), at)
            texts.append(repr(errors))
            plots["errors"], failed = partial(errors.plot), failed + errors.failed
            content["asymmetric_errors"] = {
                name: {"below": below, "above": above, "cl": 1 - at.alpha}
                | {"intervals": [vars(interval) for interval in errors.intervals[name]]}
                for name, (below, above) in errors.errors.items()
            }
        if options.impacts is not None:
            parts = impacts_at_minimum(likelihood, for_impacts, None)
            texts.append(repr(parts))
            plots["impacts"], failed = partial(parts.plot), failed + (not parts.converged)
            content["impacts"] = {
                name: {"total": error, "statistical": parts.statistical[name]}
                | {"groups": parts.groups[name]}
                for name, error in parts.errors.items()
            }
    content |= {
        "values": likelihood.by_name(likelihood.best.values[0]),
        "statistic": likelihood.minimum,
        "fits": likelihood.fits,
        "failed": failed,
        "device": options.device,
        "settings": model_settings(model, options),
    }
    plot = next(plots[kind] for kind in ("grid", "impacts", "errors") if kind in plots)
    failure = f"{failed} fits did not converge" if failed else None
    afterwards = partial(plot, options.plot) if options.plot else None
    return Report("\n\n".join(texts), content, failure, afterwards)
