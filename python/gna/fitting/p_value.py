"""The p-value of a fit's minimum, without toys."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from gna.base.runtime import Scope, precision
from gna.fitting.auxiliary import penalties
from gna.fitting.fit import fit
from gna.fitting.model import Model, measured_count
from gna.fitting.result import FitResult, PValue, later
from gna.fitting.terms import total
from gna.graph.axes import Array
from gna.graph.output import Output, apply
from gna.ops import constraints as _constraints
from gna.ops import data_terms
from gna.ops.data_terms import Place, copied, is_copy, live, zeros
from gna.ops.statistics import chi2, poisson

# Under this p-value, a model does not describe its data.
REJECTED = 1e-6
# With fewer events in a bin, a statistic of counts does not follow the chi-square distribution.
FEW = 5
# A smaller share of such bins does not move the best fit enough to matter for its p-value.
NOTICEABLE = 0.005


def chi2_tail(x: float, freedom: int) -> float:
    """The probability of a chi-square above x.

    It is Q(freedom / 2, x / 2), where Q(a + 1, y) = Q(a, y) + y^a exp(-y) / Gamma(a + 1),
    Q(0, y) = 0 and Q(1/2, y) = erfc(sqrt(y)).

    >>> round(chi2_tail(3.841, 1), 4), round(chi2_tail(18.307, 10), 4)
    (0.05, 0.05)
    """
    if not 0 < x < math.inf:
        return float(x <= 0)
    y, a = x / 2, np.arange(freedom % 2, freedom, 2) / 2
    steps = np.exp(a * math.log(y) - y - np.fromiter(map(math.lgamma, a + 1), float))
    return min(float(steps.sum()) + freedom % 2 * math.erfc(math.sqrt(y)), 1.0)


def p_value(result: FitResult) -> PValue:
    statistic, fitted = result._fitter.statistic, result._fitter.elements.parameters
    model = cast("Model", result._model) or Model({}, {}, statistic, fitted, free=fitted)
    if model._events:
        return PValue(math.nan, None, "the minimum of an unbinned likelihood does not test the fit")
    # A constraint is one more measurement.
    spent = int(np.sum(~result._fixed)) - sum(
        p.size for p in _constraints.pulled(model.statistic, fitted)
    )
    terms = list(_terms(model.statistic))
    compared = [term for term in terms if term.node.kind in data_terms.KINDS]
    pulls = [term for term in terms if term.node.kind in _constraints.KINDS]
    others = [term for term in terms if term.node.kind not in data_terms.KINDS + _constraints.KINDS]
    data = {seen._raw.node.id for seen in model._data.values()}
    # Without a model, any further term may hold data.
    unknown = data or {p._parameter.id for p in fitted}
    if not compared or any(unknown & live(_output(term)).keys() for term in others):
        why = "the statistic is not a plain sum of gna.chi2, gna.poisson or gna.barlow_beeston"
        return PValue(math.nan, measured_count(model) - spent if data else None, why)

    # The scale of a penalty that is written by hand is unknown. Leaving it out, while its
    # parameters count as measured, can only raise the p-value.
    penalized = {p for _, parameters in penalties(model) for p in parameters} if others else set()
    penalized -= set(_constraints.pulled(model.statistic, penalized))
    shapes = [zeros(term.own["prediction"], term.own["data"]) for term in compared]
    bins = sum(math.prod(x.axis(a).size for a in x.axes if a not in statistic.axes) for x in shapes)
    freedom = bins + sum(p.size for p in penalized) - spent - model.taken_from_data
    if result.axes:
        return PValue(math.nan, freedom, "this is a batch of fits")
    if not result.converged:
        return PValue(math.nan, freedom, "the fit did not converge")
    # A parameter that stops at a bound has not used up its degree of freedom.
    if (left := freedom if freedom > 0 else freedom + len(result.at_bound)) <= 0:
        return PValue(math.nan, freedom, "there are no degrees of freedom")

    with result._as_fitted():
        is_whole = not others and not any(map(_normalisations, compared))
        minimum = result.statistic if is_whole else total([*map(_chi2, compared + pulls)]).value
        found = PValue(chi2_tail(minimum, left), freedom, "chi-square distribution")
        counted = [term for term in compared if _is_of_counts(term)]
        few = any(term.inputs["data"].data.min() < FEW for term in counted)
        # The far tails of Neyman's and Pearson's statistics are longer than a chi-square's.
        if not (counted and (few or found.p < REJECTED)):
            return found
        gaussian = [term for term in compared if not _is_of_counts(term)] + pulls
        deviance = total([*map(_deviance, counted), *map(_chi2, gaussian)])
        approximate = [term.inputs["data"].data for term in counted if not _is_likelihood(term)]
        scarce = sum(np.sum(counts < FEW) for counts in approximate)
        # Then few counts have biased the fit.
        if approximate and (scarce >= NOTICEABLE * bins or found.p < REJECTED):
            held = {result.names[k]: result._point[k] for k in np.flatnonzero(result._fixed)}
            whole = total([deviance, *map(_chi2, others)])
            if (again := fit(whole, fitted, starts=model.starts, fix=held)).converged:
                model.parameters.assign(again.values)
        means = np.concatenate([_means(term) for term in counted])
        empty = int(np.sum(means <= 0))
        p = _deviance_tail(deviance.value, means[means > 0], max(left - empty, 1))
    if few or p >= REJECTED:
        return PValue(p, max(freedom - empty, 0), "Poisson likelihood of the counts")
    return found


def is_normalised(statistic: Output) -> bool:
    """Whether it has a likelihood's constants, so that its minimum is no chi-square."""
    return any(map(_normalisations, _terms(statistic)))


def _terms(statistic: Output) -> Iterator[Place]:
    """What the statistic is the sum of."""
    waiting = [Place(statistic._raw.node)]
    while waiting:
        place = waiting.pop()
        node, outer = place.node, place.replacements
        if is_copy(node):
            original, replaced = copied(node)
            waiting.append(Place(original._raw.node, (replaced, *outer)))
        elif node.kind in ("Add", "Sum", "Rename") and not node.frozen:
            # A number that is added is an argument, and no port.
            parts = node.arguments if node.kind == "Add" and len(node.ports) < 2 else node.ports
            waiting += [Place(x.node, outer) for x in parts if x is not None]
        else:
            yield place


def _output(term: Place) -> Output:
    return term.seen(Output(term.node.outputs()[0]))


def _settings(term: Place) -> dict[str, Any]:
    recipe = term.node.recipe
    return dict(recipe[2]) if recipe and term.node.kind in data_terms.KINDS else {}


def _normalisations(term: Place) -> list[str]:
    """The settings that add a likelihood's normalisation, which says nothing about the fit."""
    return [name for name in ("full", "log_det") if _settings(term).get(name)]


def _chi2(term: Place) -> Output:
    """Without those, and summed."""
    output = _output(term)
    with Scope(output.node.device), precision("float64"):
        if names := _normalisations(term):
            settings = _settings(term) | dict.fromkeys(names, False)
            output = apply(term.node.kind, *term.inputs.values(), **settings)
        return output.sum() if output.axes else output


def _is_of_counts(term: Place) -> bool:
    """A variance that is given counts too, if it is Neyman's or Pearson's of whole numbers."""
    inputs = term.inputs
    if term.node.kind != "Chi2" or "variance" not in inputs:
        return True
    data, variance = inputs["data"], inputs["variance"]
    if np.any(data.data % 1) or min(data.data.min(), inputs["prediction"].data.min()) < 0:
        return False
    # Or a prediction that was frozen, where whole numbers cannot be Gaussian.
    if variance.data.min() < 1 and 0.5 < data.data.mean() / variance.data.mean() < 2:
        return True
    usual = data, data + 1, data + (data < 1), inputs["prediction"]
    return any(np.all((abs(variance - x) - 1e-5 * variance).data <= 0) for x in usual)


def _is_likelihood(term: Place) -> bool:
    return term.node.kind != "Chi2" or _settings(term)["variance"] == "profiled"


def _deviance(term: Place) -> Output:
    """A term of counts as a Poisson likelihood ratio."""
    if _is_likelihood(term):
        return _chi2(term)
    inputs, over = term.inputs, _settings(term).get("over")
    sides = inputs["prediction"], inputs["data"]
    with Scope(_output(term).node.device), precision("float64"):
        if "covariance" in inputs:
            ratio = chi2(*sides, "profiled", covariance=inputs["covariance"], over=over)
        else:
            ratio = poisson(*sides, over=over)
        return ratio.sum() if ratio.axes else ratio


def _means(term: Place) -> Array:
    inputs = term.inputs
    return (inputs["prediction"] + zeros(inputs["data"])).data.ravel()


def _deviance_tail(deviance: float, means: Array, freedom: int) -> float:
    """From a shifted and scaled chi-square that has the deviance's first three cumulants.

    Those of each bin are summed exactly over its Poisson distribution. The degrees of freedom
    beyond the bins are Gaussian, and if there are fewer, the cumulants shrink in proportion.
    """
    mu, n = np.geomspace(1e-12, 1e3, 700)[:, None], np.arange(1300)
    log_factorial = np.cumsum(np.log(np.maximum(n, 1)))
    weights = np.exp(n * np.log(mu) - mu - log_factorial)
    each = 2 * (mu - n + n * np.log(np.maximum(n, 1) / mu))
    first = np.sum(weights * each, axis=1)
    table = first, *(np.sum(weights * (each - first[:, None]) ** k, axis=1) for k in (2, 3))
    sums = np.array([np.interp(means, mu[:, 0], cumulant).sum() for cumulant in table])
    gaussian = max(freedom - means.size, 0) * np.array([1, 2, 8])
    mean, variance, third = sums * freedom / max(means.size, freedom) + gaussian
    # Far out, a likelihood ratio falls no faster than an unscaled chi-square.
    scale = max(third / (4 * variance), 1)
    shape = max(round(variance / (2 * scale**2)), 1)
    return chi2_tail((deviance - mean) / scale + shape, shape)


later.p_value = p_value
