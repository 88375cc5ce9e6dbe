"""`gna sensitivity juno`, `gna fit juno`, and the options of the model in every other command."""

import argparse
from dataclasses import asdict
from functools import partial
from typing import Any, cast

from gna import Error, _fit_command, cli
from gna._model_options import Recipe
from gna.models.juno import plot
from gna.models.juno.forecast import Sensitivity, sensitivity
from gna.models.juno.measurement import PUBLISHED, REFERENCE, build_measured
from gna.models.juno.model import MINIMA, Model, build
from gna.models.juno.setups import SETUPS

_SHOWN = {"sin2_theta12": (0, 4, 4), "dm2_21": (-5, 3, 2)}
_FIGURE = "juno_sensitivity.png"


def register(commands: cli.Commands) -> None:
    summary = "forecast JUNO's precision and its sensitivity to the mass ordering"
    parser = commands.add("sensitivity juno", forecast, summary)
    parser.set_defaults(spectrum=None, minima=None)
    _add_setup(parser)
    _add_ratios(parser)
    figure = parser.add_mutually_exclusive_group()
    default = f"the JSON file's name with .png, or {_FIGURE}"
    cli.add_plot_option(figure, "the spectra of both orderings and their difference", default)
    figure.add_argument("--no-plot", action="store_true", help="draw nothing")

    parser = commands.add("fit juno", fit, "fit the solar parameters to JUNO's first spectrum")
    parser.set_defaults(setup=None, statistics_only=False, minima=None)
    _add_spectrum(parser, required=True)
    _add_ratios(parser)
    cli.add_plot_option(parser, "the spectrum, the fit and the survival probability")
    _fit_command.add_fix_option(parser)


def _add_setup(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--setup", choices=list(SETUPS), help="default: design")
    parser.add_argument(
        "--statistics-only", action="store_true", help="leave out the systematic uncertainties"
    )


def _add_spectrum(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument(
        "--spectrum",
        metavar="FILE",
        required=required,
        help="the measured counts: e_low, e_high, observed, li9he8, geo, world, bipo, other",
    )


def _add_ratios(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--nonlinearity",
        metavar="FILE",
        help="visible / deposited energy: e_dep, ratio; a fit adds err_low, err_high (default: 1)",
    )
    parser.add_argument(
        "--flux-ratio",
        metavar="FILE",
        help="the measured flux over that of Huber and Mueller: e_nu, ratio (default: 1)",
    )


def _ratios(options: argparse.Namespace) -> dict[str, Any]:
    return {"nonlinearity": options.nonlinearity, "flux_ratio": options.flux_ratio}


def _add_options(parser: argparse.ArgumentParser) -> None:
    _add_setup(parser)
    parser.add_argument(
        "--minima",
        choices=list(MINIMA),
        help="those in dm2_31 that a fit tries (default: orderings, or all for a weak signal)",
    )
    _add_spectrum(parser, required=False)
    _add_ratios(parser)


def _build(options: argparse.Namespace) -> Model:
    """The measurement if there is a spectrum, and otherwise a forecast."""
    if options.spectrum is None:
        return build(**_settings(None, options))
    if options.setup or options.statistics_only or options.minima:
        raise Error(
            "--minima, --setup and --statistics-only are for a forecast, which has no --spectrum"
        )
    return build_measured(**_settings(None, options))


def _settings(_: Model | None, options: argparse.Namespace) -> dict[str, Any]:
    if options.spectrum is not None:
        return {"spectrum": options.spectrum, **_ratios(options)}
    setup, systematics = options.setup or "design", not options.statistics_only
    minima = {"minima": options.minima} if options.minima else {}
    return {"setup": setup, "systematics": systematics, **minima, **_ratios(options)}


RECIPE = Recipe(_add_options, _build, _settings, grid=lambda *_: dict.fromkeys(_SHOWN))


def _ratios_line(options: argparse.Namespace) -> str:
    unit = "1 (no table)"
    return (
        f"non-linearity: {options.nonlinearity or unit}; flux ratio: {options.flux_ratio or unit}"
    )


def _figure_path(options: argparse.Namespace) -> str | None:
    if options.plot or options.no_plot:
        return cast("str | None", options.plot)
    if options.json and options.json.lower().endswith(".json"):
        return cli.output_path(options.json[: -len(".json")] + ".png")
    return cli.output_path(_FIGURE)


def forecast(options: argparse.Namespace) -> cli.Report:
    settings, figure = _settings(None, options), _figure_path(options)
    with cli.progress_line() as show:
        model = _build(options)
        show("fitting both orderings")
        found = sensitivity(model)
    content = asdict(found) | {
        "notes": model.notes,
        "plot": figure,
        "device": model.signal.node.device,
        "settings": settings | {"precision": options.precision},
    }
    title = f"JUNO, {settings['setup']} set-up{', statistics only' * options.statistics_only}"
    lines = [title, _ratios_line(options), "", *_forecast_lines(model, found)]
    return cli.Report(
        "\n".join([*lines, f"plot: {figure}"] if figure else lines),
        content,
        failure=None if found.converged else "a fit did not converge",
        afterwards=partial(plot.orderings, model, found, title, figure) if figure else None,
    )


def _forecast_lines(model: Model, found: Sensitivity) -> list[str]:
    lines = [
        f"signal: {found.signal_per_day:.3f} events a day at full power,"
        f" {model.signal.data.sum():.0f} in {model.setup.days:.0f} days",
        "",
        f"{'':<14}{'true':>12}{'precision':>12}{'inverted fit':>15}",
    ]
    for name, error in found.precision.items():
        true, other = model.parameters[name].value, found.other_ordering[name]
        lines.append(f"{name:<14}{true:>12.5g}{error:>12.3%}{other:>15.5g}")
    return [*lines, "", f"mass ordering: delta chi2 = {found.ordering_delta_chi2:.2f}"]


def fit(options: argparse.Namespace) -> cli.Report:
    model = _build(options)
    result, content = _fit_command.run(model, options, _settings(model, options), PUBLISHED)
    content["notes"] = model.notes
    lines = [
        f"JUNO, {model.data.data.sum():.0f} candidates in {model.setup.days} days",
        _ratios_line(options),
        "",
        *_fit_command.beside_published(content, REFERENCE, PUBLISHED, _SHOWN),
    ]
    afterwards = partial(plot.fit, model, result, options.plot) if options.plot else None
    return _fit_command.report(lines, content, afterwards)
