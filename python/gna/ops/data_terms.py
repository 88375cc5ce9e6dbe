"""The nodes of a statistic that compare a prediction with data, and copies with other inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gna import _core
from gna.base.runtime import Scope, precision
from gna.graph.output import Output, apply
from gna.graph.rewrites import substitute
from gna.graph.sources import constant
from gna.graph.traversal import producers, reach

KINDS = ("Chi2", "Poisson", "BarlowBeeston")

Inputs = dict[str, Output]


@dataclass(frozen=True)
class Scatter:
    """How a comparison takes its data to scatter."""

    variance: Output | None = None  # None for counts
    covariance: Output | None = None
    simulation: Output | None = None  # the variance of a prediction from a finite sample
    unknown: bool = False  # the statistic does not say, and they are not plainly counts

    @property
    def is_total(self) -> bool:
        """Whether the covariance is all there is."""
        if self.covariance is None or self.variance is None:
            return False
        return self.variance.node.kind in ("Number", "Constant") and not self.variance.data.any()


def scatter_at(kind: str, inputs: Inputs) -> Scatter:
    if kind == "BarlowBeeston":
        return Scatter(simulation=inputs["variance"])
    return Scatter(inputs.get("variance"), inputs.get("covariance"))


def live(output: Output) -> dict[int, _core.Node]:
    """The nodes whose values reach it, by id."""
    return reach([output._raw.node], lambda node: [] if node.frozen else producers(node))


def replaced_in(output: Output, replacements: Mapping[Any, Output]) -> Output:
    """`substitute` with those of the replacements that the output reads."""
    behind = reach([output._raw.node])
    if not (used := {x: new for x, new in replacements.items() if x._raw.node.id in behind}):
        return output
    return used[output] if output in used else substitute(output, used)


def is_copy(node: _core.Node) -> bool:
    return node.recipe is not None and node.recipe[0] == "substitute" and not node.frozen


def copied(node: _core.Node) -> tuple[Output, dict[Output, Output]]:
    """What `substitute` made this node of."""
    assert node.recipe is not None
    original, *pairs = map(Output, node.arguments[: node.recipe[1]])
    return original, dict(zip(pairs[::2], pairs[1::2], strict=True))


@dataclass(frozen=True)
class Place:
    """A node of a statistic, with the substitutions that it went through, the first one first."""

    node: _core.Node
    replacements: tuple[Mapping[Output, Output], ...] = ()

    def seen(self, output: Output) -> Output:
        """An output beside the node, as the statistic has it."""
        for replaced in self.replacements:
            output = replaced_in(output, replaced)
        return output

    @property
    def own(self) -> Inputs:
        ports = zip(self.node.input_names, self.node.ports, strict=True)
        return {name: Output(x) for name, x in ports if x is not None}

    @property
    def inputs(self) -> Inputs:
        return {name: self.seen(x) for name, x in self.own.items()}


def _places(statistic: Output, outer: tuple[Mapping[Output, Output], ...]) -> list[Place]:
    def step(node: _core.Node) -> list[_core.Node]:
        return [] if node.frozen or is_copy(node) else producers(node)

    nodes = reach([statistic._raw.node], step).values()
    return [Place(x, outer) for x in nodes if is_copy(x) or (x.kind in KINDS and not x.frozen)]


def comparisons(
    statistic: Output, outer: tuple[Mapping[Output, Output], ...] = ()
) -> Iterator[Place]:
    for place in _places(statistic, outer):
        if is_copy(place.node):
            original, replaced = copied(place.node)
            yield from comparisons(original, (replaced, *outer))
        else:
            yield place


def rewired(
    statistic: Output,
    change: Callable[[Place], Inputs],
    outer: tuple[Mapping[Output, Output], ...] = (),
) -> Output:
    """A copy in which each comparison takes the inputs that `change` gives, in place of its `own`.

    Unlike a substitution, this leaves alone whatever else reads those inputs.
    """
    swaps = {}
    for place in _places(statistic, outer):
        node = place.node
        if is_copy(node):
            original, replaced = copied(node)
            if (inner := rewired(original, change, (replaced, *outer))) is not original:
                swaps[Output(node.outputs()[0])] = Place(node, (replaced,)).seen(inner)
            continue
        with Scope(Output(node.outputs()[0]).node.device), precision("float64"):
            if changed := change(place):
                assert node.recipe is not None
                own = place.own
                shared = [name for name in own["prediction"].axes if name in own["data"].axes]
                settings = {"over": shared} | dict(node.recipe[2])
                new = apply(node.kind, *(own | changed).values(), **settings)
                swaps[Output(node.outputs()[0])] = new
    if statistic in swaps:
        return swaps[statistic]
    return substitute(statistic, swaps) if swaps else statistic


def zeros(*like: Output) -> Output:
    """With the axes of all of these."""
    axes = {name: x.axis(name) for x in like for name in x.axes}
    return constant(0.0, list(axes.values()))
