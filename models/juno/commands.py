"""`gna sensitivity juno` and `gna fit juno`."""

import argparse
from dataclasses import asdict
from functools import partial
from typing import Any

from gna import _fit_command, cli
from gna.models.juno import plot
from gna.models.juno.forecast import Sensitivity, sensitivity
from gna.models.juno.measurement import PUBLISHED, REFERENCE, build_measured
from gna.models.juno.model import Model, build
from gna.models.juno.setups import SETUPS


def register(commands: cli.Commands) -> None:
    summary = "forecast JUNO's precision and its sensitivity to the mass ordering"
    parser = commands.add("sensitivity juno", forecast, summary)
    parser.add_argument("--setup", choices=list(SETUPS), default="design", help="default: design")
    parser.add_argument(
        "--statistics-only", action="store_true", help="leave out the systematic uncertainties"
    )
    _add_files(parser, "the spectra of both orderings and their difference")

    parser = commands.add("fit juno", fit, "fit the solar parameters to JUNO's first spectrum")
    parser.add_argument(
        "--spectrum",
        metavar="FILE",
        required=True,
        help="the measured counts: e_low, e_high, observed, li9he8, geo, world, bipo, other",
    )
    _add_files(parser, "the spectrum, the fit and the survival probability")
    _fit_command.add_fix_option(parser)


def _add_files(parser: argparse.ArgumentParser, figure: str) -> None:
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
    parser.add_argument(
        "--plot",
        metavar="FILE",
        type=lambda text: cli.output_path(plot.check_format(text)),
        help=f"draw {figure} (.pdf, .png, .svg)",
    )


def _ratios(options: argparse.Namespace) -> dict[str, Any]:
    return {"nonlinearity": options.nonlinearity, "flux_ratio": options.flux_ratio}


def _ratios_line(options: argparse.Namespace) -> str:
    unit = "1 (no table)"
    return (
        f"non-linearity: {options.nonlinearity or unit}; flux ratio: {options.flux_ratio or unit}"
    )


def forecast(options: argparse.Namespace) -> cli.Report:
    systematics = not options.statistics_only
    with cli.progress_line() as show:
        model = build(options.setup, **_ratios(options), systematics=systematics)
        show("fitting both orderings")
        found = sensitivity(model)
    settings = {"setup": options.setup, "systematics": systematics, **_ratios(options)}
    content = asdict(found) | {
        "notes": model.notes,
        "device": model.signal.node.device,
        "settings": settings | {"precision": options.precision},
    }
    title = f"JUNO, {options.setup} set-up{'' if systematics else ', statistics only'}"
    return cli.Report(
        "\n".join([title, _ratios_line(options), "", *_forecast_lines(model, found)]),
        content,
        failure=None if found.converged else "a fit did not converge",
        afterwards=partial(plot.orderings, model, found, title, options.plot)
        if options.plot
        else None,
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
    model = build_measured(options.spectrum, **_ratios(options))
    settings = {"spectrum": options.spectrum, **_ratios(options)}
    result, content = _fit_command.run(model, options, settings, PUBLISHED)
    content["notes"] = model.notes
    lines = [
        f"JUNO, {model.data.data.sum():.0f} candidates in {model.setup.days} days",
        _ratios_line(options),
        "",
        f"{'':<22}{'this fit':<24}published ({REFERENCE})",
    ]
    for name, label, unit, digits, theirs in (
        ("sin2_theta12", "sin2_theta12", 1.0, 4, 4),
        ("dm2_21", "dm2_21 [1e-5 eV^2]", 1e-5, 3, 2),
    ):
        value, error = content["values"][name] / unit, content["errors"][name] / unit
        ours = f"{value:.{digits}f} " + ("(fixed)" if error == 0 else f"+/- {error:.{digits}f}")
        value, error = (x / unit for x in PUBLISHED[name])
        lines.append(f"{label:<22}{ours:<24}{value:.{theirs}f} +/- {error:.{theirs}f}")
    afterwards = partial(plot.fit, model, result, options.plot) if options.plot else None
    return _fit_command.report(lines, content, afterwards)
