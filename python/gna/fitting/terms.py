"""A statistic as a sum of terms, in which each constraint counts once."""

from __future__ import annotations

from collections import Counter
from functools import reduce
from operator import add
from typing import TYPE_CHECKING

from gna import _core
from gna.base.errors import WiringError
from gna.base.runtime import precision
from gna.graph.node import Node
from gna.graph.output import Output
from gna.graph.sources import Parameter
from gna.graph.traversal import reach
from gna.ops.constraints import KINDS, in_covariances, pull_nodes, pulled, same_constraint

if TYPE_CHECKING:
    from gna.fitting.model import Model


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


def _constrained_by(term: Output, model: Model) -> set[Parameter]:
    """A term that reads no data constrains all its parameters, however it is written."""
    behind = reach([term._raw.node])
    data = reach(output._raw.node for output in model._data.values())
    own = [node for key, node in data.items() if key in behind]
    if all(isinstance(node, _core.Parameter) for node in own):
        return {p for p in model.parameters.values() if p._parameter.id in behind}
    from gna.fitting.auxiliary import penalties  # which needs the terms

    penalized = [p for _, held in penalties(model, term) for p in held]
    inner = [node.ports[0] for node in behind.values() if node.kind in KINDS]
    direct = {x.node.id for x in inner if x}
    listed = model.parameters.values()
    return {*penalized, *pulled(term, listed), *(p for p in listed if p._parameter.id in direct)}


def joint_terms(first: Model, second: Model, parameters: list[Parameter]) -> list[Output]:
    """The terms of both, with each pull and each term that they have in common taken once."""
    own = {term: _constrained_by(term, first) for term in terms_of(first.statistic)}
    terms = terms_of(first.statistic)
    for term in terms_of(second.statistic):
        constrained = _constrained_by(term, second)
        rivals = [other for other in own if own[other] & constrained]
        if term in own or any(same_constraint(term, other, parameters) for other in rivals):
            continue
        if rivals:
            name = min(p.name for p in own[rivals[0]] & constrained)
            raise WiringError(
                f'Both models constrain "{name}", in terms that cannot be matched. Add the same'
                " pull to each statistic as a plain term, or add the same output to both. If they"
                " are two measurements, list them among the models' data."
            )
        terms.append(term)
    return terms
