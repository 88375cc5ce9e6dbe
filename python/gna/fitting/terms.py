"""A statistic as a sum of terms, in which each constraint counts once."""

from __future__ import annotations

from collections import Counter
from functools import reduce
from operator import add

from gna.base.errors import WiringError
from gna.base.runtime import precision
from gna.graph.output import Node, Output
from gna.graph.sources import Parameter
from gna.ops.constraints import in_covariances, pull_nodes, pulled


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
