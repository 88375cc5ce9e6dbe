"""What a statistic assumes about the scatter of its data, which toys must share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from gna import _core
from gna._output import Output
from gna._rewrites import substitute
from gna._walk import producers, reach


@dataclass(frozen=True)
class Scatter:
    variance: Output | None = None  # None for counts
    covariance: Output | None = None
    hidden: bool = False  # a variance or a covariance is for something computed from the data


def live(output: Output) -> dict[int, _core.Node]:
    """The nodes whose values reach it, by id."""
    return reach([output._raw.node], lambda node: [] if node.frozen else producers(node))


def scatter_of(statistic: Output, data: Output) -> Scatter:
    key = data._raw.node.id
    readers = [(inputs, node) for inputs, node in _chi2_terms(statistic) if key in live(inputs[1])]
    found = []
    for inputs, node in readers:
        named = dict(zip(node.input_names, inputs, strict=True))
        variance = named.get("variance")
        # A variance that is taken from the data is Neyman's, and so is that of counts.
        given = None if variance is None or key in live(variance) else variance
        found.append(Scatter(given, named.get("covariance")))
    if len(readers) == 1 and readers[0][0][1] == data:
        return found[0]
    return Scatter(hidden=any(x.variance is not None or x.covariance is not None for x in found))


def _chi2_terms(statistic: Output) -> Iterator[tuple[list[Output], _core.Node]]:
    """Each with its inputs, as they are after the substitutions that it went through."""

    def is_copy(node: _core.Node) -> bool:
        return node.recipe is not None and node.recipe[0] == "substitute"

    def step(node: _core.Node) -> list[_core.Node]:
        return [] if node.frozen or is_copy(node) else producers(node)

    for node in reach([statistic._raw.node], step).values():
        if node.kind == "Chi2" and not node.frozen:
            yield [Output(x) for x in node.ports if x is not None], node
        elif node.recipe is not None and is_copy(node) and not node.frozen:
            original, *pairs = map(Output, node.arguments[: node.recipe[1]])
            replaced = dict(zip(pairs[::2], pairs[1::2], strict=True))
            for inputs, term in _chi2_terms(original):
                yield substitute(inputs, replaced), term
