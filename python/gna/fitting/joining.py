"""The statistic of two models together, in which each constraint counts once."""

from gna import _core
from gna.base.errors import WiringError
from gna.fitting.auxiliary import penalties
from gna.fitting.definition import Definition
from gna.fitting.oscillation_parameters import OUTSIDE
from gna.fitting.terms import TABLE, terms_of
from gna.graph.output import Output
from gna.graph.sources import Parameter
from gna.graph.traversal import reach
from gna.ops import data_terms
from gna.ops.constraints import KINDS, pulled, same_constraint


def _constrained_by(term: Output, model: Definition) -> set[Parameter]:
    """A term that reads no data constrains all its parameters, however it is written."""
    if term.name.startswith((OUTSIDE, TABLE)):
        return set()
    behind = reach([term._raw.node])
    data = reach(output._raw.node for output in model._data.values())
    own = [node for key, node in data.items() if key in behind]
    if all(isinstance(node, _core.Parameter) for node in own):
        return {p for p in model.parameters.values() if p._parameter.id in behind}
    seen = term._raw.node.ports[1] if term.node.kind in data_terms.KINDS else None
    is_plain = seen is not None and seen.node.id in data
    penalized = [] if is_plain else [p for _, held in penalties(model, term) for p in held]
    inner = [node.ports[0] for node in behind.values() if node.kind in KINDS]
    direct = {x.node.id for x in inner if x}
    listed = model.parameters.values()
    return {*penalized, *pulled(term, listed), *(p for p in listed if p._parameter.id in direct)}


def measured_by(model: Definition) -> set[str]:
    """The names of the outside values that it makes needless, by fitting without them."""
    fitted = {OUTSIDE + p.name for p in model.free if not p.fixed and p.name not in model.fixed}
    return fitted - {term.name for term in terms_of(model.statistic)}


def _without_stand_ins(
    first: Definition, second: Definition, measured: set[str]
) -> list[list[Output]]:
    """The terms of each. An outside value counts once, and only if no model measures it."""
    terms, settled = [terms_of(model.statistic) for model in (first, second)], set(measured)
    kept = []
    for own in terms:
        kept.append([term for term in own if term.name not in settled])
        settled |= {term.name for term in own if term.name.startswith(OUTSIDE)}
    return kept


def joint_terms(
    first: Definition, second: Definition, parameters: list[Parameter], measured: set[str]
) -> list[Output]:
    """The terms of both, with each pull and each term that they have in common taken once."""
    terms, others = _without_stand_ins(first, second, measured)
    own = {term: _constrained_by(term, first) for term in terms}
    for term in others:
        constrained = _constrained_by(term, second)
        rivals = [other for other in own if own[other] & constrained]
        if term in own or any(same_constraint(term, other, parameters) for other in rivals):
            continue
        if term.name.startswith(TABLE) and term.name in [other.name for other in own]:
            raise WiringError(f"Both models have the {term.name}, which would count twice.")
        if rivals:
            name = min(p.name for p in own[rivals[0]] & constrained)
            raise WiringError(
                f'Both models constrain "{name}", in terms that cannot be matched. Add the same'
                " pull to each statistic as a plain term, or add the same output to both. If they"
                " are two measurements, list them among the models' data."
            )
        terms.append(term)
    return terms
