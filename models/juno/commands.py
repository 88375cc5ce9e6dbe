"""`gna sensitivity juno`, `gna fit juno`, and the options of the model in every other command."""

import argparse
from dataclasses import asdict
from functools import partial
from typing import Any, cast

from gna import Error, OscillationParameters, cli
from gna.models.juno import plot
from gna.models.juno.forecast import Sensitivity, sensitivity
from gna.models.juno.measurement import build_measured
from gna.models.juno.model import MINIMA, Model, build
from gna.models.juno.releases import INVERTED, RELEASES, default_release
from gna.models.juno.setups import SETUPS, Setup, changed
from gna.models.neutrinos import options as shared

_SHOWN = {"sin2_theta12": (0, "", 4, 4), "dm2_21": (-5, "eV^2", 3, 2)}
_FIGURE = "juno_sensitivity.png"


def register(commands: cli.Commands) -> None:
    summary = "forecast JUNO's precision and its sensitivity to the mass ordering"
    parser = commands.add("sensitivity juno", forecast, summary, example="--days 2400")
    parser.set_defaults(
        spectrum=None, release=None, minima=None, data=None, alone=False, ordering=None
    )
    _add_setup(parser)
    _add_conditions(parser)
    _add_ratios(parser)
    figure = parser.add_mutually_exclusive_group()
    default = f"the JSON file's name with .png, or {_FIGURE}"
    cli.add_plot_option(figure, "the spectra of both orderings and their difference", default)
    figure.add_argument("--no-plot", action="store_true", help="draw nothing")

    summary = "fit the oscillation parameters to a spectrum of JUNO, by default that of 207 days"
    parser = commands.add("fit juno", fit, summary, example="--plot fit.pdf")
    parser.set_defaults(setup=None, statistics_only=False, minima=None)
    _add_spectrum(parser)
    _add_conditions(parser)
    _add_ratios(parser)
    cli.add_plot_option(parser, "the spectrum, the fit and the survival probability")
    cli.add_fix_option(parser)


def _add_setup(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--setup", choices=list(SETUPS), help="default: design")
    parser.add_argument(
        "--statistics-only", action="store_true", help="leave out the systematic uncertainties"
    )


def _add_spectrum(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--spectrum",
        metavar="FILE",
        help="the measured counts: e_low, e_high, observed, li9he8, geo, world, bipo, other",
    )
    parser.add_argument(
        "--release",
        choices=list(RELEASES),
        help="the measurement whose settings apply unless given (default: 207d; for a"
        " --spectrum, that of --days or else 59d)",
    )
    summary = "with a folder juno_207d, which takes the place of the built-in tables"
    parser.add_argument("--data", metavar="DIR", help=summary)
    summary = "for 207 days, leave out Daya Bay's constraint on dm2_31"
    parser.add_argument("--alone", action="store_true", help=summary)
    shared.add_ordering(parser)


def _background(text: str) -> tuple[str, float | tuple[float, float | None]]:
    assigned, comma, error = text.partition(",")
    name, rate = cli.assignment(assigned)
    try:
        return name, (rate, None if error == "free" else float(error)) if comma else rate
    except ValueError:
        raise argparse.ArgumentTypeError(f'expected a fraction or "free", got "{error}"') from None


def _add_conditions(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--days", type=float, help="the exposure")
    add("--efficiency", metavar="FRACTION", type=float, help="of the selection")
    add(
        "--resolution",
        metavar=("A", "B", "C"),
        nargs=3,
        type=float,
        help="sigma / E = sqrt(A^2 + B^2 / E + C^2 / E^2), as in 0.01 0.033 0",
    )
    add(
        "--background",
        metavar="NAME=RATE[,ERROR]",
        type=_background,
        action="append",
        default=[],
        help="events a day, and their relative uncertainty or free, as in geo=1.2,0.4; repeatable",
    )


def _conditions(options: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in ("days", "efficiency", "resolution")}
    return given | {"background": dict(options.background)}


def _add_ratios(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--nonlinearity",
        metavar="FILE",
        help="visible / deposited energy: e_dep, ratio; a fit adds err_low, err_high",
    )
    parser.add_argument(
        "--flux-ratio",
        metavar="FILE",
        help="the measured flux over that of Huber and Mueller: e_nu, ratio",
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
    _add_spectrum(parser)
    _add_conditions(parser)
    _add_ratios(parser)


def _is_measurement(options: argparse.Namespace) -> bool:
    """Otherwise the options describe a forecast."""
    given = options.spectrum, options.release, options.data
    return options.command == "fit" or any(x is not None for x in given)


def _release(options: argparse.Namespace) -> str:
    return str(options.release or default_release(options.days, options.spectrum))


def _build(options: argparse.Namespace) -> Model:
    if not _is_measurement(options):
        if options.alone or options.ordering:
            raise Error("--alone and --ordering are for a measurement; add --release 207d")
        setup = changed(SETUPS[options.setup or "design"], **_conditions(options))
        if options.background and not setup.detailed:
            raise Error(f"the set-up {options.setup} has no backgrounds, so leave out --background")
        systematics = not options.statistics_only
        return build(setup, systematics=systematics, minima=options.minima, **_ratios(options))
    if options.setup or options.statistics_only or options.minima:
        raise Error(
            "--minima, --setup and --statistics-only are for a forecast, which has no --spectrum,"
            " --release or --data"
        )
    given = _conditions(options) | _ratios(options) | {"data": options.data, "alone": options.alone}
    if options.ordering:
        if not RELEASES[_release(options)].fits_splitting:
            raise Error("--ordering is for the release 207d, which fits dm2_31")
        given["oscillation"] = OscillationParameters(ordering=options.ordering)
    return build_measured(options.spectrum, release=options.release, **given)


def _settings(model: Model, options: argparse.Namespace) -> dict[str, Any]:
    setup = model.setup
    both = {name: getattr(setup, name) for name in ("days", "efficiency", "resolution")}
    both |= {"background": setup.rates if setup.detailed else {}, **_ratios(options)}
    if _is_measurement(options):
        own = {x: value for x in ("data", "alone", "ordering") if (value := getattr(options, x))}
        return {"spectrum": options.spectrum, "release": _release(options), **own, **both}
    name, systematics = options.setup or "design", not options.statistics_only
    minima = {"minima": options.minima} if options.minima else {}
    return {"setup": name, "systematics": systematics, **minima, **both}


RECIPE = cli.Recipe(_add_options, _build, _settings, grid=lambda *_: dict.fromkeys(_SHOWN))


def _settings_lines(setup: Setup, options: argparse.Namespace) -> list[str]:
    usual = "published" if setup.detailed else "1"
    rates = ", ".join(f"{name} {rate:g}" for name, (rate, _) in setup.rates.items())
    resolution = " ".join(f"{term:g}" for term in setup.resolution)
    curve, flux = options.nonlinearity or usual, options.flux_ratio or usual
    if _is_measurement(options) and "flux_ratio" in RELEASES[_release(options)].tables:
        flux = options.flux_ratio or "from our fit of Daya Bay"
    return [
        f"efficiency: {setup.efficiency:g}; resolution: {resolution}",
        *[f"backgrounds a day: {rates}"] * setup.detailed,
        f"non-linearity: {curve}; flux ratio: {flux}",
    ]


def _figure_path(options: argparse.Namespace) -> str | None:
    if options.plot or options.no_plot:
        return cast("str | None", options.plot)
    if options.json and options.json.lower().endswith(".json"):
        return cli.output_path(options.json[: -len(".json")] + ".png")
    return cli.output_path(_FIGURE)


def forecast(options: argparse.Namespace) -> cli.Report:
    figure = _figure_path(options)
    model = _build(options)
    found = sensitivity(model)
    settings = _settings(model, options)
    content = asdict(found) | {
        "notes": model.notes,
        "plot": figure,
        "device": model.signal.node.device,
        "settings": settings | {"precision": options.precision},
    }
    title = f"JUNO, {settings['setup']} set-up{', statistics only' * options.statistics_only}"
    lines = [title, *_settings_lines(model.setup, options), "", *_forecast_lines(model, found)]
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
    settings = _settings(model, options)
    release = RELEASES[settings["release"]]
    result, content = cli.run_fit(model, options, settings, release.published)
    content["notes"] = model.notes
    published, shown, remarks = dict(release.published), dict(_SHOWN), []
    if release.fits_splitting:
        shown |= {"dm2_21": (-5, "eV^2", 3, 3), "dm2_31": (-3, "eV^2", 3, 3)}
        published |= {"dm2_31": INVERTED} if content["values"]["dm2_31"] < 0 else {}
        whose = "Only the published dm2_31 takes" if options.alone else "Both dm2_31 take"
        remarks = ["", f"{whose} Daya Bay's constraint."]
    lines = [
        f"JUNO, {model.data.data.sum():.0f} candidates in {model.setup.days} days",
        *_settings_lines(model.setup, options),
        *model.notes,
        "",
        *cli.beside_published(content, release.reference, published, shown),
        *remarks,
    ]
    afterwards = partial(plot.fit, model, result, options.plot) if options.plot else None
    return cli.fit_report(lines, content, afterwards)
