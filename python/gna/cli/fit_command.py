"""What all `gna fit MODEL` share: the option --fix, the progress bar, the text and the JSON."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from gna.base.errors import Error
from gna.base.progress import progress_bar
from gna.base.text import TextTable
from gna.cli.commands import Report
from gna.cli.options import add_assignments, assigned
from gna.fitting.model import Model
from gna.fitting.p_value import REJECTED, is_normalised
from gna.fitting.parameters import ELEMENTS_PRINTED, locate
from gna.fitting.result import FitResult


def add_fix_option(parser: argparse.ArgumentParser) -> None:
    """Add --fix NAME=VALUE."""
    summary = "hold a parameter or an element, as in width=2.5e-3 or 'power[R1]=1.01'"
    add_assignments(parser, "--fix", summary)


def fixed_values(options: argparse.Namespace) -> dict[str, float]:
    """What --fix gave, by name."""
    return assigned(options, "fix")


def hold(model: Model, fix: Mapping[str, float]) -> dict[str, float]:
    """Set these values, and give the elements among them that a fit would otherwise vary."""
    model.parameters.assign(fix)
    fitted = [p.name for p in model._fitted()]
    return model._held({k: v for k, v in fix.items() if locate(k, model.parameters)[0] in fitted})


def run_fit(
    model: Model,
    options: argparse.Namespace,
    settings: Mapping[str, Any] | None = None,
    first: Iterable[str] = (),
) -> tuple[FitResult, dict[str, Any]]:
    """Fit, holding what --fix names, and give the result with the content of its JSON.

    settings: the model's own options. first: the parameters to report first, fitted or not.
    """
    if model.statistic.axes:
        raise Error(f"the statistic must be one number, but has the axes {model.statistic.axes}")
    fix = fixed_values(options)
    held = hold(model, fix)
    owners = [locate(text, model.parameters)[0] for text in fix]
    fitted = [p.name for p in model._fitted()]
    with progress_bar(True, "fit", "steps") as show:
        result = model.fit(
            fix=held,
            progress=lambda _done, _total, step, chi2: show(step, status=f"chi2 = {chi2:.3f}"),
        )
        show(result.evaluations, status="computing the errors")
        values, errors = {}, {}
        for name in dict.fromkeys([*first, *fitted, *owners]):
            values[name] = result.values[name] if name in fitted else model.parameters[name].value
            errors[name] = result.errors[name] if name in fitted else np.zeros_like(values[name])
        goodness = result._goodness
    return result, {
        "values": values,
        "errors": errors,
        "statistic": result.statistic,
        "is_normalised": is_normalised(model.statistic),
        "degrees_of_freedom": goodness.degrees_of_freedom,
        "p_value": goodness.p,
        "p_value_basis": goodness.basis,
        "converged": result.converged,
        "status": result.status,
        "at_bound": list(result.at_bound),
        "evaluations": result.evaluations,
        "device": result.device,
        "settings": {**(settings or {}), "fix": fix, "precision": options.precision},
    }


def value_table(model: Model, content: Mapping[str, Any]) -> str:
    """A row for each value, and a single one for a long array."""
    rows = []
    for name, values in content["values"].items():
        p = model.parameters[name]
        if p.size > ELEMENTS_PRINTED:
            rows.append([f"{name} ({p.size} values; see --json)", "", "", p.unit, p.label])
            continue
        errors = np.ravel(content["errors"][name])
        for element, value, error in zip(p.element_names, np.ravel(values), errors, strict=True):
            shown = "fixed" if error == 0 else "unknown" if np.isnan(error) else f"{error:.3g}"
            rows.append([element, f"{value:.6g}", shown, p.unit, p.label])
    return TextTable(("name", "value", "error", "unit", "label"), rows, ("value", "error")).text()


def beside_published(
    content: Mapping[str, Any],
    reference: str,
    published: Mapping[str, tuple[float, float]],
    shown: Mapping[str, tuple[int, str, int, int]],
) -> list[str]:
    """Lines that set a fit's values beside those of a paper, each a value and an error by name.

    shown: by name, the power of ten and the unit to print in, our decimals, and the paper's.
    """
    lines = [f"{'':<22}{'this fit':<24}published ({reference})"]
    for name, (power, symbol, digits, theirs) in shown.items():
        label, unit = f"{name} [1e{power} {symbol}]" if power else name, 10.0**power
        value, error = content["values"][name] / unit, content["errors"][name] / unit
        ours = f"{value:.{digits}f} " + ("(fixed)" if error == 0 else f"+/- {error:.{digits}f}")
        value, error = (x / unit for x in published[name])
        lines.append(f"{label:<22}{ours:<24}{value:.{theirs}f} +/- {error:.{theirs}f}")
    return lines


def fit_report(
    lines: Iterable[str], content: Mapping[str, Any], afterwards: Callable[[], None] | None = None
) -> Report:
    """The model's own lines, followed by the minimum and how it was reached."""
    p, freedom = content["p_value"], content["degrees_of_freedom"]
    name = "-2 ln L" if freedom is None or content.get("is_normalised") else "chi2"
    minimum = f"{name} = {content['statistic']:.3f}"
    minimum += "" if freedom is None else f" for {freedom} degrees of freedom"
    text = [
        *lines,
        "",
        minimum + ("" if content["converged"] else " (NOT CONVERGED)"),
        f"p-value: {'none, as' if np.isnan(p) else _probability(p) + ', from the'}"
        f" {content['p_value_basis']}",
    ]
    if fix := content["settings"]["fix"]:
        text.append("fixed: " + ", ".join(f"{name} = {value:g}" for name, value in fix.items()))
    if content["at_bound"]:
        text.append(f"at a bound, where errors are unreliable: {', '.join(content['at_bound'])}")
    failure = None if content["converged"] else f"the fit did not converge: {content['status']}"
    if p < REJECTED:
        failure = (
            f"the model does not describe the data: the p-value is under {REJECTED:g}. Check the"
            " data and their errors, the model's settings, and any fixed values"
        )
    return Report("\n".join(text), content, failure, afterwards)


def _probability(p: float) -> str:
    return f"{p:.3g}" if p > 1e-300 else "under 1e-300"
