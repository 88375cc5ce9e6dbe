"""How a minimum moves with what the fit took as given.

If that changes by d, the fitted elements change by s d, with s = -K B / 2. K is their covariance,
and B the statistic's mixed derivatives in them and in d. Any rows of K give those rows of s.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gna.base.runtime import Scope, precision
from gna.fitting.terms import terms_of
from gna.graph.axes import Array, Axis
from gna.graph.output import Output
from gna.graph.rewrites import gradient, jacobian
from gna.graph.sources import Parameter, constant, variable
from gna.graph.traversal import given_name
from gna.ops.algebra import contract
from gna.ops.constraints import in_covariances
from gna.ops.data_terms import Inputs, Place, rewired, scatter_at, zeros


def moves(
    statistic: Output, fitted: Sequence[Parameter], given: Sequence[Output], covariance: Array
) -> Array:
    """s, with a column for each element of `given`."""
    with Scope(statistic.node.device):
        mixed = gradient(statistic, given).rename({"parameter": "nuisance"})
        slopes: Array = -covariance @ jacobian(mixed, fitted).data.T / 2
    return slopes


def matrix_parts(
    statistic: Output,
    fitted: Sequence[Parameter],
    covariance: Array,
    marginal: Sequence[Parameter],
    of_those: bool,
) -> Iterator[tuple[str, Array]]:
    """s V s^T by name, for each matrix or finite simulation V, with d a shift of the prediction.

    of_those: take the matrices that stand for the `marginal` parameters, or else all the others.
    """
    shifts: list[tuple[Output, list[str], dict[Output, str]]] = []

    def change(place: Place) -> Inputs:
        scatter, parts = scatter_at(place.node.kind, place.inputs), {}
        if scatter.simulation is not None and not of_those:
            parts[scatter.simulation] = "finite simulation"
        for term in [] if scatter.covariance is None else terms_of(scatter.covariance):
            if bool(in_covariances(term, marginal)) == of_those:
                name = "" if term.node.kind == "Number" else given_name(term._raw.node)
                parts[term] = name or "covariance"
        if not parts:
            return {}
        mean = place.own["prediction"]
        both = zeros(mean, place.own["data"])
        shift = variable(both.data, [both.axis(name) for name in both.axes])
        spanned = () if scatter.covariance is None else scatter.covariance.axes
        shifts.append((shift, [name for name in both.axes if f"{name}'" in spanned], parts))
        return {"prediction": mean + shift}

    shifted = rewired(statistic, change)
    for shift, rows, parts in shifts:
        for term, name in parts.items():
            with Scope(statistic.node.device), precision("float64"):
                slopes = moves(shifted, fitted, [shift], covariance)
                axes = [Axis("impact", len(slopes)), *map(shift.axis, shift.axes)]
                s = constant(slopes.reshape(-1, *shift.shape), axes)
                other = s.rename({axis: f"{axis}'" for axis in ("impact", *rows)})
                weighted = contract(term, other, over=[f"{axis}'" for axis in rows])
                part = contract(s, weighted, over=shift.axes).transpose("impact").data
            yield name, part
