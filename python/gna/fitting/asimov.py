"""The Asimov data of a model: every measurement equals what the parameters' values predict."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from gna.base.runtime import Scope, precision
from gna.fitting.auxiliary import penalties, refuse_penalty, with_measurements
from gna.fitting.definition import Definition
from gna.fitting.terms import in_role_of, total
from gna.fitting.toys import held, require_choice, samples_of
from gna.graph.output import Output, apply
from gna.graph.rewrites import gradient
from gna.ops.constraints import KINDS, centre_at, centres_in
from gna.ops.data_terms import replaced_in


def asimov(model: Definition, nuisances: str) -> dict[str, Any]:
    """The attributes in which the Asimov model differs from this one."""
    require_choice("nuisances", nuisances, ("centres", "none"))
    moves, statistic = nuisances != "none", model.statistic
    with Scope(statistic.node.device), precision("float64"):
        # Penalties that are at their minimum need no moving.
        for term, parameters in penalties(model) if moves else []:
            if np.any(gradient(term, parameters).data):
                raise refuse_penalty(parameters)
        truth = {p: held(p) for p in model.parameters.values()}
        centres = centres_in(statistic, truth) if moves else {}
        new = {old: centre_at(p, p.data) for p, old in centres.items()}
        events = {name: sample.asimov({}) for name, sample in model._events.items()}
        data = {name: sample.data for name, sample in events.items()}
        for name, (prediction, seen) in samples_of(model).items():
            new[seen] = data[name] = held(prediction.transpose(*seen.axes))

        # Term by term, so that each constraint can still be told from the rest.
        terms = [sample.term for sample in events.values()]
        for term in model._binned_terms:
            copy, auxiliary = with_measurements(model, term) if moves else (term, [])
            copy = _with(copy, new | {x.data: held(x.prediction) for x in auxiliary})
            terms.append(in_role_of(term, copy))
        several = isinstance(model.data, Mapping)
        return {
            "data": {name: data[name] for name in model._data} if several else data[model.name],
            "_statistic": total(terms),
            "_events": events,
            "model": model,
            "centres": {p.name: truth[p] for p in centres},
            "truth": {p.name: value for p, value in truth.items()},
        }


def _with(term: Output, new: Mapping[Output, Output]) -> Output:
    node = term._raw.node
    if node.kind not in KINDS or node.frozen:
        return replaced_in(term, new)
    inputs = [replaced_in(Output(port), new) for port in node.ports if port is not None]
    settings = {"correlated": len(inputs) > 3} if node.kind == "Pull" else {}
    return apply(node.kind, *inputs, **settings).named(term.name)
