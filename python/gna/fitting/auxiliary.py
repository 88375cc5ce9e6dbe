"""What a statistic holds beside a model's data and its pulls.

An auxiliary measurement is a comparison with data of its own, like a control region. Toys throw it
as one more sample. A penalty is any other term in the parameters alone. Nothing says what it
measured, so it cannot be thrown.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from gna import _core
from gna.base.errors import WiringError
from gna.fitting.definition import Definition
from gna.graph.output import Output
from gna.graph.sources import Parameter
from gna.graph.traversal import producers, reach
from gna.ops import constraints, data_terms
from gna.ops.data_terms import (
    Inputs,
    Place,
    Scatter,
    comparisons,
    copied,
    is_copy,
    live,
    rewired,
    scatter_at,
    zeros,
)

# Nodes that a term may pass on its way into the statistic.
_SUMS = ("Add", "Subtract", "Negate", "Sum", "Rename")
_SCALINGS = ("Multiply", "Divide")


@dataclass(frozen=True)
class Measurement:
    prediction: Output
    data: Output
    scatter: Scatter


class _Roles:
    """Which nodes are a model's data, and which of its parameters a fit varies."""

    def __init__(self, model: Definition) -> None:
        held = model._held_elements.keys()
        self.data = {seen._raw.node.id for seen in model._data.values()}
        self.varied = {
            p._parameter.id: p for p in model.free if not (held and held >= set(p.element_names))
        }

    def parameters(self, *outputs: Output) -> list[Parameter]:
        return [self.varied[key] for x in outputs for key in live(x) if key in self.varied]

    def is_apart(self, inputs: Inputs) -> bool:
        """Whether a comparison depends on parameters, and not on the model's data."""
        sides = inputs["prediction"], inputs["data"]
        return not any(self.data & live(x).keys() for x in sides) and bool(self.parameters(*sides))

    def is_measurement(self, place: Place) -> bool:
        """A Gaussian one may have its parameters on either side."""
        inputs = place.inputs
        is_gaussian = place.node.kind == "Chi2" and "variance" in inputs
        return self.is_apart(inputs) and (is_gaussian or not self.parameters(inputs["data"]))


def auxiliary_size(model: Definition) -> int:
    """How many numbers the auxiliary measurements have."""
    roles = _Roles(model)
    found = [x.own for x in comparisons(model.statistic) if roles.is_measurement(x)]
    return sum(zeros(inputs["prediction"], inputs["data"]).size for inputs in found)


def with_measurements(model: Definition, statistic: Output) -> tuple[Output, list[Measurement]]:
    """A part of its statistic, in which each auxiliary measurement reads data of its own."""
    roles, found = _Roles(model), []

    def change(place: Place) -> Inputs:
        if not roles.is_measurement(place):
            return {}
        own = place.own
        nothing = zeros(own["prediction"], own["data"])
        if roles.parameters(place.seen(own["data"])):
            mean, data = own["prediction"] - own["data"], nothing
        else:
            mean, data = own["prediction"] + nothing, place.seen(own["data"]) + nothing
        scatter = scatter_at(place.node.kind, place.inputs)
        found.append(Measurement(place.seen(mean), data, scatter))
        return {"prediction": mean, "data": data}

    return rewired(statistic, change), found


def penalties(
    model: Definition, within: Output | None = None
) -> Iterator[tuple[Output, list[Parameter]]]:
    """Each with the parameters that it holds. within: a term of the statistic, by default all."""
    roles = _Roles(model)
    centres = {p._parameter.central.node.id for p in model.parameters.values()}
    compared = {key for x in comparisons(model.statistic) for key in live(x.inputs["data"])}
    # In a likelihood that is written out, the prediction alone may be a term.
    by_hand = {
        prediction._raw.node.id
        for name, prediction in model._prediction.items()
        if name not in model._data or model._data[name]._raw.node.id not in compared
    }
    by_hand |= {sample.term._raw.node.id for sample in model._events.values()}

    def step(node: _core.Node) -> list[_core.Node]:
        is_end = node.frozen or node.id in by_hand or node.id in roles.varied
        return [] if is_end else producers(node)

    whole = model.statistic if within is None else within
    waiting = [(whole, Place(whole._raw.node))]
    while waiting:
        term, outer = waiting.pop()
        place = Place(node := term._raw.node, outer.replacements)
        if node.frozen or node.id in by_hand or node.kind in constraints.KINDS:
            continue
        if is_copy(node):
            original, replaced = copied(node)
            waiting.append((original, Place(node, (replaced, *place.replacements))))
        elif node.kind in data_terms.KINDS:
            if roles.is_apart(place.inputs) and not roles.is_measurement(place):
                yield place.seen(term), roles.parameters(place.seen(term))
        elif node.kind in _SUMS:
            waiting += [(x, place) for x in place.own.values()]
        else:
            behind = reach([place.seen(term)._raw.node], step)
            kinds = {x.kind for x in behind.values()}
            if not (behind.keys() & (roles.data | centres) or kinds & set(data_terms.KINDS)):
                if held := [p for key, p in roles.varied.items() if key in behind]:
                    yield place.seen(term), held
            elif node.kind in _SCALINGS:
                parts = [x for x in place.own.values() if roles.parameters(place.seen(x))]
                waiting += [(x, place) for x in parts if len(parts) == 1]


def refuse_penalty(parameters: list[Parameter]) -> WiringError:
    return WiringError(
        f'The statistic has a penalty on "{parameters[0].name}" that pseudo-data cannot move, since'
        " it does not say what was measured. Write it with gna.pulls, or as gna.chi2 or gna.poisson"
        ' of its own data. If it is no measurement, say nuisances="none".'
    )


def require_no_penalty(model: Definition) -> None:
    for _, parameters in penalties(model):
        raise refuse_penalty(parameters)
