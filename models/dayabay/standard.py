"""From the forms in which Daya Bay reports to the oscillation parameters of all experiments."""

import math
from collections.abc import Mapping
from typing import Any

import gna

FORMS = {
    "sin2_2theta12": "sin2_theta12",
    "sin2_2theta13": "sin2_theta13",
    "dm2_21": "dm2_21",
    "dm2_32": "dm2_31",
}


def parameters_like(
    model: gna.Model, held: Mapping[str, float], ordering: str | None
) -> gna.OscillationParameters:
    """At the model's values, with both angles in the first octant. What it holds stays fixed."""
    own = {name: held.get(name, model.parameters[name].value) for name in FORMS}
    return gna.OscillationParameters(
        ordering=ordering,
        fixed=[new for x, new in FORMS.items() if x in held],
        sin2_theta12=(1 - math.sqrt(1 - own["sin2_2theta12"])) / 2,
        sin2_theta13=(1 - math.sqrt(1 - own["sin2_2theta13"])) / 2,
        dm2_21=own["dm2_21"],
        dm2_31=own["dm2_32"] + own["dm2_21"],
    )


def in_each_ordering(starts: list[Any], mixing: gna.OscillationParameters) -> list[Any]:
    """The starts of a sterile search, for each sign of dm2_31 that is open."""
    splitting = mixing["dm2_31"]
    low, high = splitting.bounds
    signs = [x for x in (splitting.value, -splitting.value) if low <= x <= high]
    return starts if splitting.fixed else [x | {"dm2_31": y} for x in starts for y in signs]
