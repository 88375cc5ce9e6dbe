"""`gna sensitivity FILE.glb`."""

from __future__ import annotations

import argparse
from functools import partial, reduce
from operator import add

from gna.base.errors import Error
from gna.base.figures import paper_figure
from gna.cli.commands import EXPERIMENT, Commands, Report
from gna.cli.model_files import add_aedl_options, aedl_model, aedl_settings
from gna.cli.options import InputPath, add_assignments, add_plot_option, assigned, assignment
from gna.fitting.model import Model
from gna.fitting.oscillation_parameters import WORLD, OscillationParameters
from gna.globes.sensitivity import (
    ANGLES,
    CURVES,
    USUAL_PRIORS,
    Sensitivity,
    prior_quantity,
    sensitivity,
)

ROWS_SHOWN = 11


def register(commands: Commands) -> None:
    summary = (
        "find how well an experiment of GLoBES tells CP violation, the ordering and the octant"
    )
    words, example = f"sensitivity {EXPERIMENT}", "--plot curves.pdf"
    parser = commands.add(words, _run, summary, batch=True, example=example)
    option = parser.add_argument
    option(
        "--with",
        dest="others",
        metavar="FILE.glb",
        type=InputPath,
        action="append",
        default=[],
        help="another experiment to fit together with it; repeatable",
    )
    option("--curve", choices=tuple(CURVES), action="append", help="repeatable (default: all)")
    option("--points", metavar="N", type=int, default=101, help="true values (default: 101)")
    add_assignments(parser, "--set", "give a parameter another true value than NuFIT 6.0's")
    option(
        "--prior",
        metavar="NAME=WIDTH",
        type=_prior,
        action="append",
        default=[],
        help="a Gaussian around the true value of a parameter, of theta12, theta13 or theta23, or"
        " of density, like 0.01 or 2%%; repeatable (default: NuFIT 6.0's for sin2_theta12,"
        " sin2_theta13 and dm2_21)",
    )
    option("--known-ordering", action="store_true", help="fit the true mass ordering alone")
    add_aedl_options(parser)
    add_plot_option(parser, "the curves")


def _prior(text: str) -> tuple[str, float, bool]:
    return *assignment(text.removesuffix("%")), text.endswith("%")


def _priors(model: Model, given: list[tuple[str, float, bool]]) -> dict[str, float]:
    """Each takes the place of the usual one on the same quantity."""
    named = {ANGLES.get(name, name) for name, _, _ in given}
    priors = {name: width for name, width in USUAL_PRIORS.items() if name not in named}
    densities = [name for name in model.parameters if name.endswith(".density")]
    for name, width, relative in given:
        for each in densities if name == "density" else [name]:
            priors[each] = width * (prior_quantity(model, each).value / 100 if relative else 1)
    return priors


def _run(options: argparse.Namespace) -> Report:
    mixing, files = OscillationParameters(), [options.model, *options.others]
    models = [aedl_model(path, options, mixing) for path in files]
    if len({model.name for model in models}) < len(models):
        raise Error("two files have the same name, and so would their parameters; rename one")
    model = reduce(add, models)
    model.parameters.assign(assigned(options, "set"))
    priors = _priors(model, options.prior)
    how = {"points": options.points, "known_ordering": options.known_ordering}
    curves = [
        sensitivity(model, curve, priors=priors, device=options.device, **how)
        for curve in dict.fromkeys(options.curve or CURVES)
    ]
    truth = {name: mixing[name].value for name in WORLD}
    lines = [f"{model.name}, with the true values", *(f"  {k:<14}{x:g}" for k, x in truth.items())]
    for curve in curves:
        rows = list(zip(curve.true_values, curve.significance, strict=True))
        shown = rows[:: max(len(rows) // (ROWS_SHOWN - 1), 1)]
        lines += ["", repr(curve), f"  {curve.parameter:>14}{'sigma':>9}"]
        lines += [f"  {value:14.3f}{sigma:9.3f}" for value, sigma in shown]
    failed = sum(curve.failed for curve in curves)
    content = {
        "curves": {x.curve: vars(x) | {"significance": x.significance} for x in curves},
        "failed": failed,
        "settings": {"files": files, "true_values": truth, "priors": priors, **how}
        | aedl_settings(options),
    }
    failure = f"the fits did not converge at {failed} points" if failed else None
    afterwards = partial(_plot, curves, options.plot) if options.plot else None
    return Report("\n".join(lines), content, failure, afterwards)


def _plot(curves: list[Sensitivity], path: str) -> None:
    with paper_figure(path, (3.6 * len(curves), 3.2)) as figure:
        for curve, panel in zip(
            curves, figure.subplots(1, len(curves), squeeze=False)[0], strict=True
        ):
            curve.plot(ax=panel)
