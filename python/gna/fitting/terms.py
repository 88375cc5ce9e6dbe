"""A statistic as a sum of terms, in which each constraint counts once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import reduce
from operator import add

from gna.base.errors import WiringError
from gna.base.runtime import precision
from gna.fitting.oscillation_parameters import OUTSIDE
from gna.graph.output import Node, Output
from gna.graph.sources import Parameter
from gna.graph.traversal import given_name
from gna.ops.constraints import KINDS, in_covariances, pull_nodes, pulled
from gna.ops.data_terms import Place, comparisons, copied, is_copy, live

# The name of a term that `tabulated_term` has made goes on with that of its source.
TABLE = "table of "


def terms_of(statistic: Output) -> list[Output]:
    terms, waiting = [], [statistic._raw]
    while waiting:
        node = (term := waiting.pop()).node
        if node.kind == "Add" and len(node.ports) == 2 and not node.frozen:
            waiting += filter(None, reversed(node.ports))
        elif node.kind == "Add" and len(node.arguments) == 2 and not node.frozen:
            waiting += reversed(node.arguments)  # one is a number, as in Python's sum()
        else:
            terms.append(Output(term))
    return terms


def total(terms: list[Output]) -> Output:
    with precision("float64"):
        return reduce(add, terms)


def in_role_of(term: Output, copy: Output) -> Output:
    """A copy of a term from outside is known by the same name."""
    return copy.named(term.name) if term.name.startswith((OUTSIDE, TABLE)) else copy


def by_sample(statistic: Output, samples: Mapping[str, Output] | None) -> dict[str, float]:
    """The sum of the terms that read each sample's data, or else of each comparison."""
    parts: dict[str, float] = dict.fromkeys(samples or (), 0.0)
    waiting, rest = [(statistic, Place(statistic._raw.node))], []
    while waiting:
        whole, outer = waiting.pop()
        for term in terms_of(whole):
            if is_copy(node := term._raw.node) and len(terms_of(copied(node)[0])) > 1:
                original, replaced = copied(node)
                waiting.append((original, Place(node, (replaced, *outer.replacements))))
                continue
            behind = live(seen := outer.seen(term))
            names = [name for name, data in (samples or {}).items() if data._raw.node.id in behind]
            if samples is None and node.kind not in KINDS and node.input_names:
                data = [x.inputs["data"]._raw.node for x in comparisons(seen)]
                names = [" + ".join(map(given_name, data)).strip(" +") or f"term {len(parts) + 1}"]
            if term.name.startswith(TABLE):
                names = [term.name.removeprefix(TABLE)]
            if names:
                parts[" + ".join(names)] = parts.get(" + ".join(names), 0.0) + seen.value
            else:
                rest.append(seen.value)
    # A sample that shares its only term with another has none of its own.
    shared = {name for key in parts if key not in (samples or parts) for name in key.split(" + ")}
    parts = {name: part for name, part in parts.items() if part or name not in shared}
    return parts | ({"constraints": sum(rest, parts.get("constraints", 0.0))} if rest else {})


def require_each_constraint_once(statistic: Output, parameters: list[Parameter]) -> None:
    counts = Counter(term.node for term in terms_of(statistic))
    for p, nodes in pull_nodes(statistic, parameters).items():
        if len(nodes) > 1 or counts[Node._of(nodes[0])] > 1:
            raise WiringError(
                f'The statistic constrains "{p.name}" twice. To join two experiments, add their'
                " models rather than their statistics."
            )
    if both := pulled(statistic, in_covariances(statistic, parameters)):
        raise WiringError(
            f'"{both[0].name}" has a pull term and is in a covariance too. Give it only one.'
        )
