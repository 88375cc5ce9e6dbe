"""`gna fit global`, `gna ordering global`, and the options of the model in every other command."""

import argparse
from functools import partial
from typing import Any

from gna import cli
from gna.models.global_fit import nufit, plot
from gna.models.global_fit.model import EXPERIMENTS, SPLITTINGS, Model, build
from gna.models.global_fit.ordering import (
    OrderingTest,
    fit_ordering,
    has_both_orderings,
    ordering_of,
    ordering_test,
)
from gna.models.neutrinos import options as shared
from gna.models.neutrinos.wiring import chosen

SIX = ("sin2_theta12", "sin2_theta13", "sin2_theta23", "delta_cp", "dm2_21", "dm2_31")
ABSENT = "T2K, NOvA and IceCube are not in this fit, so delta_cp and theta23 are weakly known."


def _add_options(parser: argparse.ArgumentParser) -> None:
    shared.add_data(parser)
    shared.add_ordering(parser)
    shared.add_only(parser, EXPERIMENTS)


def _names(options: argparse.Namespace) -> list[str]:
    return chosen(options.only, EXPERIMENTS)


def _build(options: argparse.Namespace) -> Model:
    return build(options.data, ordering=options.ordering, only=_names(options))


def _settings(_: Model, options: argparse.Namespace) -> dict[str, Any]:
    return {"data": options.data, "ordering": options.ordering, "only": _names(options)}


RECIPE = cli.Recipe(_add_options, _build, _settings)


def register(commands: cli.Commands) -> None:
    summary = "fit all six oscillation parameters to reactor, solar, beam and atmospheric data"
    shared.add_fit(commands, "global", fit, RECIPE, summary, "the contours of each and of all")

    summary = "find the significance of the mass ordering from toys"
    parser = commands.add("ordering global", ordering, summary, batch=True, example="--toys 10000")
    parser.set_defaults(ordering=None)
    shared.add_data(parser)
    shared.add_only(parser, EXPERIMENTS)
    add = partial(parser.add_argument, metavar="N", type=int)
    add("--toys", default=1000, help="half of them in each ordering (default: 1000)")
    add("--seed", default=0, help="of all random numbers (default: 0)")
    cli.add_plot_option(parser, "the toys of both orderings, and the data")


def fit(options: argparse.Namespace) -> cli.Report:
    model = _build(options)
    shown = [name for name in SIX if name in model.parameters]
    result, content = cli.run_fit(model, options, _settings(model, options), shown)
    fix = cli.fixed_values(options)
    model.fixed = {
        name: x for name, x in fix.items() if not model.parameters[name.split("[")[0]].fixed
    }
    found = ordering_of(result) if "dm2_31" in shown else None
    content |= {"ordering": found, "ordering_delta_chi2": None, "notes": [ABSENT]}
    content["statistic_by_experiment"] = parts = model.statistic_by_experiment(result)
    published = nufit.RESULTS[found or "normal"]
    lines = [
        f"{', '.join(x.name for x in model.experiments.values())}"
        + f": {found} ordering" * bool(found),
        "",
        *shared.beside_published(content, nufit.REFERENCE, {x: published[x] for x in shown}),
        "",
        *shared.chi2_lines(parts),
        "",
    ]
    if found and has_both_orderings(model):
        (name,) = SPLITTINGS.keys() - {found}
        other = fit_ordering(model, name, result)
        rise = other.statistic - result.statistic
        content["ordering_delta_chi2"] = rise if found == "normal" else -rise
        content["other_ordering"] = {x: other.values.get(x, fix.get(x)) for x in shown}
        lines.append(f"The {name} ordering lies higher by delta chi2 = {rise:.2f}.")
        if not other.converged:
            content |= {"converged": False, "status": f"{other.status} in the {name} ordering"}
    afterwards = partial(plot.contours, model, result, options.plot) if options.plot else None
    return cli.fit_report([*lines, ABSENT], content, afterwards)


def ordering(options: argparse.Namespace) -> cli.Report:
    model = _build(options)
    test = ordering_test(model, options.toys, seed=options.seed, device=options.device)
    content = {
        "ordering_delta_chi2": test.observed,
        "p_value": {x: test.p_value(x)[0] for x in SPLITTINGS},
        "p_value_error": {x: test.p_value(x)[1] for x in SPLITTINGS},
        "disfavoured": test.disfavoured,
        "sigma": test.sigma,
        "toys": options.toys,
        "failed": test.failed,
        "settings": _settings(model, options) | {"seed": options.seed},
    }
    afterwards = partial(plot.toys, test, options.plot) if options.plot else None
    return cli.Report("\n".join(_test_lines(test, options.toys)), content, None, afterwards)


def _test_lines(test: OrderingTest, toys: int) -> list[str]:
    lines = [f"chi2 of the inverted ordering less the normal's: {test.observed:.2f}", ""]
    lines.append(f"{'true ordering':<16}{'toys':>8}{'mean':>9}{'width':>8}   p-value of the data")
    for name, found in test.toys.items():
        p, error = test.p_value(name)
        shown = f"{p:.3g} +/- {error:.2g}" if 0 < p < 1 else f"{'no' if p == 0 else 'every'} toy"
        lines.append(f"{name:<16}{found.size:>8}{found.mean():>9.2f}{found.std():>8.2f}   {shown}")
    limit = "over " * (test.p_value(test.disfavoured)[0] == 0)
    size = f"{limit}{test.sigma:.2f} sigma"
    verdict = f"The {test.disfavoured} ordering is disfavoured by {size}, one-sided."
    return [*lines, "", verdict, f"{test.failed} of {toys} toys failed."]
