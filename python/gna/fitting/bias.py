"""The bias of the default `chi2` from a covariance C that follows the fitted parameters.

With V = C + diag(mu), the Jacobian J of mu, and the covariance K of the fitted parameters, the
weighted residuals u = V^-1 r have the covariance P = V^-1 - V^-1 J K J^T V^-1. The slope of the
statistic has the term -u^T dC u, whose mean is -tr(P dC) and not 0. Taking a fractional matrix at
the level of the data cancels that. The bias is -K / 2 times the mean slope.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Protocol
from weakref import finalize

import numpy as np
from numpy.typing import NDArray

from gna import _core
from gna.base.errors import WiringError
from gna.base.runtime import precision
from gna.fitting.starts import Elements
from gna.graph.axes import Array
from gna.graph.output import Output
from gna.graph.rewrites import gradient, jacobian, substitute
from gna.graph.sources import constant
from gna.graph.traversal import producers, reach
from gna.ops.data_terms import KINDS, Place, copied, is_copy, live, zeros
from gna.ops.fractional_covariance import rows_of, settings

Mask = NDArray[np.bool_]

# In errors. The aim is 0.1, and the estimate is good to about a fifth.
LARGEST_BIAS = 0.12
# As `prior` in profiled_poisson.cpp.
LEVEL_PRIOR = 0.25


class Fitted(Protocol):
    """What the estimate reads of a `Fitter`."""

    statistic: Output
    elements: Elements

    @property
    def names(self) -> list[str]: ...
    @property
    def fixed_for_good(self) -> Mask: ...
    @property
    def minimiser(self) -> _core.Minimiser: ...


@dataclass
class _Known:
    places: list[Place]
    passed: list[set[str]] = field(default_factory=list)  # the free elements of earlier fits
    revision: _core.Revision | None = None


# By the identity of the statistic, since comparing two outputs wires a node.
_known: dict[int, _Known] = {}


def require_no_bias(
    fitter: Fitted, raw: _core.FitResult, fixed: Mask, entries: NDArray[np.int64]
) -> None:
    """Judged at a minimum, since a fit may start anywhere."""
    statistic = fitter.statistic
    if (known := _known.get(id(statistic))) is None:
        known = _known[id(statistic)] = _Known(_checked_places(Place(statistic._raw.node)))
        finalize(statistic, _known.pop, id(statistic))
    if not known.places or not (raw.status == 0).any():
        return
    if known.revision is None or not known.revision.current():
        known.revision, known.passed = _core.Revision(statistic._raw), []

    values = raw.values.reshape(raw.status.size, -1)
    k = _typical(values, raw.status == 0)
    held = np.broadcast_to(fixed.reshape(-1, values.shape[1]), values.shape)[k]
    held = held | fitter.fixed_for_good
    free = {name for name, is_held in zip(fitter.names, held, strict=True) if not is_held}
    if not free or any(free <= earlier for earlier in known.passed):
        return
    bias = estimate(fitter, known.places, values[k], held, int(entries[k]) if entries.size else k)
    if abs(bias[worst := np.argmax(abs(bias))]) > LARGEST_BIAS:
        raise WiringError(
            "The covariance of gna.chi2 follows the fitted parameters, which would put"
            f' "{fitter.names[worst]}" about {abs(bias[worst]):.2f} errors too'
            f" {'high' if bias[worst] > 0 else 'low'}. Hold the matrix with .node.freeze() at"
            " values near the best fit, fit its nuisance parameters with gna.pulls, or say"
            ' log_det=True. To fit it as it is, say variance="profiled".'
        )
    known.passed.append(free)


def _checked_places(top: Place) -> list[Place]:
    """Unlike `comparisons`, this does not walk through the predictions, which may be large."""

    def step(node: _core.Node) -> list[_core.Node]:
        return [] if node.kind in KINDS or is_copy(node) else producers(node)

    found = []
    for node in reach([top.node], step).values():
        if is_copy(node):
            original, replaced = copied(node)
            found += _checked_places(Place(original._raw.node, (replaced, *top.replacements)))
        elif settings(node).get("checked"):
            found.append(Place(node, top.replacements))
    return found


def _typical(values: Array, converged: Mask) -> int:
    """The problem that is nearest to the median of a batch."""
    apart = abs(values[converged] - np.median(values[converged], 0))
    scaled = apart / np.where(apart.any(0), apart.mean(0), 1)
    return int(np.flatnonzero(converged)[np.argmin(scaled.sum(1))])


def estimate(fitter: Fitted, places: list[Place], point: Array, held: Mask, entry: int) -> Array:
    """For each element, in its errors."""
    statistic, elements = fitter.statistic, fitter.elements
    varied = {p._parameter.id for p, place in elements.places.items() if not held[place].all()}
    alive = [x for x in places if not x.node.frozen]
    places = [x for x in alive if varied & live(x.seen(x.own["covariance"])).keys()]
    if not places:
        return np.zeros(elements.size)

    minimiser, entries = fitter.minimiser, np.array([entry], np.int64)
    raw = minimiser.minimise(point, held, entries, tolerance=1e-3, max_evaluations=100)
    covariance = minimiser.covariance(raw).reshape(elements.size, -1)
    covariance = np.where(np.isfinite(covariance), covariance, 0)
    at = dict(zip(statistic.axes, map(int, np.unravel_index(entry, statistic.shape)), strict=True))
    with precision("float64"):
        slope = sum(_mean_slope(x, at, elements, point, covariance) for x in places)
    errors = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))
    bias: Array = -covariance @ np.where(np.isfinite(errors), slope, 0) / 2 / errors
    return bias


def _mean_slope(
    place: Place, entry: dict[str, int], elements: Elements, point: Array, covariance: Array
) -> Array:
    inputs = {
        name: x.sel(**{axis: k for axis, k in entry.items() if axis in x.axes})
        for name, x in place.inputs.items()
    }
    rows = rows_of(inputs["covariance"])
    names, primes = [row.name for row in rows], [row.primed.name for row in rows]
    whole = zeros(inputs["prediction"], inputs["covariance"])
    rest = [name for name in whole.axes if name not in names + primes]
    axes = [whole.axis(name) for name in rest + names + primes]
    size = math.prod(row.size for row in rows)
    values = {p: point[own].reshape(p.shape) for p, own in elements.places.items()}

    def read(x: Output, *order: str) -> Array:
        return substitute(x, values).transpose(*order).data.astype(np.float64)

    prediction = inputs["prediction"] + constant(0.0, axes[: -len(rows)])
    mu = read(prediction, *rest, *names).reshape(-1, size)
    c = read(inputs["covariance"] + whole, *rest, *names, *primes).reshape(-1, size, size)
    slopes = jacobian(prediction, elements.parameters)
    j = read(slopes, *rest, *names, slopes.axes[-1]).reshape(-1, size, elements.size)
    j = np.where(covariance.diagonal() > 0, j, 0)

    # As in the statistic, a bin without events keeps a small variance.
    floor = 1e-3 * np.sqrt(abs(np.einsum("bii->bi", c)))
    counts = np.where((mu > 0) | (floor > 0), np.maximum(mu, floor), 1)
    inverse = np.linalg.inv(c + counts[:, None] * np.eye(size))
    weighted = inverse @ j
    p = inverse - weighted @ covariance @ weighted.swapaxes(1, 2)

    trace = (constant(p.reshape([x.size for x in axes]), axes) * inputs["covariance"]).sum()
    slope: Array = -substitute(gradient(trace, elements.parameters), values).data
    if "switch" in inputs and substitute(inputs["switch"], values).data.any():
        slope += sum(map(_slope_from_level, mu, c, inverse, p, j))
    data = inputs["data"]
    return slope * math.prod(data.axis(name).size for name in data.axes if name not in whole.axes)


def _slope_from_level(mu: Array, c: Array, inverse: Array, p: Array, j: Array) -> Array:
    """`at_level_of_data` in profiled_poisson.cpp adds -2 (a r) (u^T S u) to the statistic.

    a r is the level less 1, and S the part of C that does not move the level.
    """
    w = np.einsum("ij,ji->i", c, inverse) / np.where(mu > 0, mu, np.inf)
    a, g = w / (w @ mu + LEVEL_PRIOR), c @ w
    scaled = c - np.outer(g, g) / max(w @ (g + 1e-3 * c.diagonal() * w), 1e-100)
    along_residuals = (c @ a + mu * a) @ p
    slope: Array = 2 * (a @ j) * np.sum(scaled * p) + 4 * along_residuals @ scaled @ inverse @ j
    return slope
