"""What a statistic assumes about the scatter of its data, which toys must share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gna import _core
from gna._constraints import in_covariances, pulled
from gna._errors import warn
from gna._output import Output
from gna._rewrites import substitute
from gna._sources import Parameter, constant
from gna._terms import terms_of, total
from gna._walk import producers, reach

if TYPE_CHECKING:
    from gna._model import Model

COMPARISONS = ("Chi2", "Poisson", "BarlowBeeston")


@dataclass(frozen=True)
class Scatter:
    variance: Output | None = None  # None for counts
    covariance: Output | None = None
    simulation: Output | None = None  # the variance of a prediction from a finite sample
    unknown: bool = False  # the statistic does not say, and they are not plainly counts


def live(output: Output) -> dict[int, _core.Node]:
    """The nodes whose values reach it, by id."""
    return reach([output._raw.node], lambda node: [] if node.frozen else producers(node))


def scatter_of(statistic: Output, prediction: Output, data: Output) -> Scatter:
    key = data._raw.node.id
    readers = [(inputs, node) for inputs, node in _comparisons(statistic) if key in live(inputs[1])]
    found = []
    for inputs, node in readers:
        named = dict(zip(node.input_names, inputs, strict=True))
        variance = named.get("variance")
        if node.kind == "BarlowBeeston":
            found.append(Scatter(simulation=variance))
            continue
        if variance is not None and key in live(variance):
            # It estimates what it would be for data equal to the prediction.
            variance = substitute(variance, {data: prediction.transpose(*data.axes)})
            variance = None if _is_of_counts(variance, inputs[0], data) else variance
        found.append(Scatter(variance, named.get("covariance")))
    if len(readers) == 1 and readers[0][0][1] == data:
        return found[0]
    said = [x for one in found for x in (one.variance, one.covariance, one.simulation)]
    return Scatter(unknown=not readers or any(x is not None for x in said))


def _is_of_counts(variance: Output, prediction: Output, data: Output) -> bool:
    """Neyman's or CNP's, where whole numbers may have up to one event added for empty bins."""
    added = float(np.all(data.data == np.round(data.data)))
    excess = variance - prediction
    outside = abs(excess - added / 2) - added / 2 - 1e-5 * abs(prediction)
    return not np.any(outside.data > 0)


def unexplained(model: Model, matrix: Output, drawn: list[Parameter]) -> Output | None:
    """The part of a covariance that drawing these parameters, which have no pulls, leaves out."""
    if not drawn:
        return matrix
    if len(in_covariances(model.statistic, drawn)) < len(drawn):
        return None  # A matrix that was made by hand may stand for them.
    rest = [term for term in terms_of(matrix) if not in_covariances(term, drawn)]
    zero = constant(0.0, [matrix.axis(name) for name in matrix.axes])
    return total([zero, *rest]) if rest else None


def warn_of_penalties(model: Model) -> None:
    """Toys cannot tell the centre of a penalty that is written out, so its error would be lost."""
    data = {seen._raw.node.id for seen in model._data.values()}
    for term in terms_of(model.statistic):
        behind = live(term)
        held = [p.name for p in model.free if p._parameter.id in behind and not p.fixed]
        if held and not data & behind.keys() and not pulled(term, model.free):
            warn(
                f'The statistic has a term in "{held[0]}" that is the same in every toy. If that is'
                " a measurement, make it a pull or a sample of the model, so that toys draw it."
            )


def _comparisons(statistic: Output) -> Iterator[tuple[list[Output], _core.Node]]:
    """Each with its inputs, as they are after the substitutions that it went through."""

    def is_copy(node: _core.Node) -> bool:
        return node.recipe is not None and node.recipe[0] == "substitute"

    def step(node: _core.Node) -> list[_core.Node]:
        return [] if node.frozen or is_copy(node) else producers(node)

    for node in reach([statistic._raw.node], step).values():
        if node.kind in COMPARISONS and not node.frozen:
            yield [Output(x) for x in node.ports if x is not None], node
        elif node.recipe is not None and is_copy(node) and not node.frozen:
            original, *pairs = map(Output, node.arguments[: node.recipe[1]])
            replaced = dict(zip(pairs[::2], pairs[1::2], strict=True))
            for inputs, term in _comparisons(original):
                yield substitute(inputs, replaced), term
