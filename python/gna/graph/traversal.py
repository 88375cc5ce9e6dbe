"""Finding the nodes around others, without recursion."""

from collections.abc import Callable, Iterable

from gna import _core

SOURCES = ("Number", "Constant", "Variable", "Parameter", "Column")

Neighbours = Callable[[_core.Node], Iterable[_core.Node]]


def producer(port: _core.Output) -> _core.Node:
    """A derivative or a substitution reads from the parts of a node, which count as the whole."""
    node = port.node
    while owner := node.owner:
        node = owner
    return node


def producers(node: _core.Node) -> list[_core.Node]:
    return [producer(port) for port in node.ports if port is not None]


def reach(
    starts: Iterable[_core.Node], neighbours: Neighbours = producers, depth: int | None = None
) -> dict[int, _core.Node]:
    """The starts and all within `depth` edges of them, by id. By default, their ancestors."""
    found = {node.id: node for node in starts}
    front, distance = list(found.values()), 0
    while front and distance != depth:
        further = {n.id: n for node in front for n in neighbours(node) if n.id not in found}
        found |= further
        front, distance = list(further.values()), distance + 1
    return found


def given_name(node: _core.Node) -> str:
    """Empty for a node that nobody named."""
    return "" if node.name == f"{node.kind}#{node.id}" else node.name


def arguments_of(node: _core.Node) -> list[_core.Output | None]:
    """The outputs in the call that made a node."""
    if isinstance(node, _core.Parameter):
        return [node.central]
    if not node.input_names:
        return []
    wired_by_hand = node.recipe is not None and node.recipe[0] == "node"
    return node.ports if wired_by_hand else list(node.arguments)
