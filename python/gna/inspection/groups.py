"""Which nodes a drawing folds together."""

from collections import Counter
from collections.abc import Collection, Mapping

from gna import _core
from gna.graph.traversal import given_name, producers

MOST_FROZEN_INPUTS = 8


def hides_inputs(node: _core.Node) -> bool:
    """Nothing flows into a frozen node, and a covariance's many inputs would bury the picture."""
    return node.frozen and len(node.ports) > MOST_FROZEN_INPUTS


def stems(name: str) -> list[str]:
    """The groups that "a.b.c" is in, from the outside in: "a" and "a.b"."""
    return [name[:k] for k, c in enumerate(name) if c == "." and 0 < k < len(name) - 1]


def groups(nodes: Mapping[int, _core.Node], unfolded: Collection[str]) -> dict[int, str]:
    """The group of each node that has one. An unnamed node joins that of all its consumers."""
    inputs = {
        key: set() if hides_inputs(node) else {p.id for p in producers(node)} & nodes.keys()
        for key, node in nodes.items()
    }
    unvisited = Counter(source for sources in inputs.values() for source in sources)
    # gna itself names the centre and the width of a pull, and the index that `sel` takes.
    helpers = {
        source.id
        for node in nodes.values()
        for source in producers(node)[1:]
        if node.kind == "Pull" or (node.kind == "Take" and source.name.startswith("chosen "))
    }

    found: dict[int, str | None] = {}
    used_by: dict[int, set[str | None]] = {key: set() for key in nodes}
    ready = [key for key in nodes if not unvisited[key]]
    while ready:
        node = nodes[key := ready.pop()]
        if (name := given_name(node)) and key not in helpers and node.kind != "Number":
            found[key] = next((stem for stem in stems(name) if stem not in unfolded), None)
        else:
            found[key] = min(used_by[key], key=str) if len(used_by[key]) == 1 else None
        for source in inputs[key]:
            used_by[source].add(found[key])
            unvisited[source] -= 1
            if not unvisited[source]:
                ready.append(source)
    sizes = Counter(found.values())
    return {key: group for key, group in found.items() if group is not None and sizes[group] > 1}
