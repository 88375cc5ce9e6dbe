"""The one set of parameters on which all oscillation experiments are built."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gna.base.errors import WiringError
from gna.base.runtime import precision
from gna.base.spelling import advice
from gna.fitting.parameters import Parameters
from gna.graph.output import Output
from gna.graph.sources import Parameter, constant
from gna.ops.statistics import prior

# Values and errors of NuFIT 6.0, JHEP 12 (2024) 216: normal ordering, without Super-K's table.
WORLD = {
    "sin2_theta12": (0.307, 0.012),
    "sin2_theta13": (0.02195, 0.00058),
    "sin2_theta23": (0.561, 0.014),
    "delta_cp": (math.radians(177), math.radians(20)),
    "dm2_21": (7.49e-5, 0.19e-5),
    "dm2_31": (2.534e-3, 0.024e-3),
}
# A parameter with one of these names is known by its label to be ours, and so in our units.
LABELS = {
    "sin2_theta12": "solar mixing angle",
    "sin2_theta13": "reactor mixing angle",
    "sin2_theta23": "atmospheric mixing angle",
    "delta_cp": "CP-violating phase",
    "dm2_21": "solar mass splitting",
    "dm2_31": "atmospheric mass splitting",
}
ORDERINGS = {"normal": (0.0, math.inf), "inverted": (-math.inf, 0.0)}
OCTANTS = {"lower": (0.0, 0.5), "upper": (0.5, 1.0)}

Formula = Callable[[Mapping[str, Any]], Any]


def _angle_forms(name: str) -> dict[str, tuple[str, Formula]]:
    indices = name[-2:]
    return {
        f"sin2_2theta{indices}": (name, lambda p: 4 * p[name] * (1 - p[name])),
        f"tan2_theta{indices}": (name, lambda p: p[name] / (1 - p[name])),
    }


# The other ways to write a quantity: the name of its standard form, and the formula.
FORMS: dict[str, tuple[str, Formula]] = {
    **{k: x for ij in (12, 13, 23, 14, 24, 34) for k, x in _angle_forms(f"sin2_theta{ij}").items()},
    "dm2_32": ("dm2_31", lambda p: p["dm2_31"] - p["dm2_21"]),
    # Nunokawa, Parke and Zukanovich Funchal, Phys. Rev. D 72, 013009.
    "dm2_ee": ("dm2_31", lambda p: p["dm2_31"] - p["sin2_theta12"] * p["dm2_21"]),
}
# The name of a term that `outside` has made goes on with that of its quantity.
OUTSIDE = "outside value of "

# How far the mirror image of dm2_31 lies above its negative, at the same |dm2_ee|.
_MIRROR_SHIFT = 2 * WORLD["sin2_theta12"][0] * WORLD["dm2_21"][0]
# Nearer to maximal mixing than this, a start would not tell the octants apart.
_LEAST_OFFSET = 0.04


class OscillationParameters(Parameters):
    """sin2_theta12, sin2_theta13, sin2_theta23, delta_cp, dm2_21 and dm2_31.

    Splittings are in eV^2 and the phase in radians. Give them to `gna.oscillation` with `**`. Fits
    of a model try both orderings and octants, and a sum of models holds each of them once.

    ordering: "normal" or "inverted" keeps dm2_31 to one sign.
    octant: "lower" or "upper" keeps sin2_theta23 to one side of 1/2.
    fixed: the names of those that fits leave alone.
    values: by name. By default NuFIT 6.0's, mirrored into the ordering and the octant.

    >>> mixing = OscillationParameters(sin2_theta13=0.02, ordering="inverted")
    >>> round(mixing.form("sin2_2theta13").value, 4), mixing["dm2_31"].value < 0
    (0.0784, True)
    """

    def __init__(
        self,
        *,
        ordering: str | None = None,
        octant: str | None = None,
        fixed: str | Iterable[str] = (),
        **values: float,
    ) -> None:
        held = [fixed] if isinstance(fixed, str) else list(fixed)
        for name in (*values, *held):
            if name in FORMS and FORMS[name][0] in WORLD:
                raise WiringError(f'"{name}" is derived, so give "{FORMS[name][0]}".')
            _require_known("oscillation parameter", name, WORLD)
        bounds = {
            "dm2_31": ordering and ORDERINGS[_require_known("ordering", ordering, ORDERINGS)],
            "sin2_theta23": octant and OCTANTS[_require_known("octant", octant, OCTANTS)],
        }
        made = []
        for name, (usual, _) in WORLD.items():
            within = bounds.get(name) or None
            value = values[name] if name in values else mirrored_into(name, usual, within)
            made.append(standard(name, value, within, name in held))
        super().__init__(made)

    def form(self, name: str) -> Output:
        """One of the six, or what follows from them.

        That is "sin2_2theta12", "tan2_theta12" and their like, "dm2_32" and "dm2_ee".
        """
        known = [*WORLD, *(form for form, (own, _) in FORMS.items() if own in WORLD)]
        return form_of(self, _require_known("form", name, known))

    def outside(
        self, name: str, central: float | None = None, sigma: float | None = None
    ) -> Output:
        """A Gaussian term for a quantity that the model takes from other experiments.

        In a sum of models it counts once, and not at all if another of them measures the quantity.
        For a quantity that is `fixed`, it is 0.

        name: as for `form`. A splitting is constrained in size, and keeps both signs.
        central, sigma: by default NuFIT 6.0's, for the angles and dm2_21.
        """
        quantity = self.form(name)
        if central is None or sigma is None:
            if not (central is sigma and name in ("sin2_theta12", "sin2_theta13", "dm2_21")):
                raise WiringError(f'The outside value of "{name}" needs a centre and a sigma.')
            central, sigma = WORLD[name]
        with precision("float64"):
            if self[quantity_of(name)].fixed:
                return constant(0.0)
            if quantity_of(name) == "dm2_31":
                quantity, central = abs(quantity), abs(central)
            return prior(quantity, central, sigma).named(OUTSIDE + quantity_of(name))


def _require_known(kind: str, name: str, known: Iterable[str]) -> str:
    if not isinstance(name, str) or name not in known:
        raise WiringError(f'Unknown {kind} "{name}". {advice(str(name), known)}')
    return name


def standard(name: str, value: float, bounds: tuple[float, float] | None, fixed: bool) -> Parameter:
    is_splitting, is_phase = name.startswith("dm2"), name == "delta_cp"
    return Parameter(
        name,
        value,
        bounds=bounds or (None if is_splitting else (-math.pi, math.pi) if is_phase else (0, 1)),
        periodic=is_phase,
        fixed=fixed,
        label=LABELS[name],
        unit="eV^2" if is_splitting else "rad" if is_phase else "",
    )


def is_standard(p: Parameter) -> bool:
    return LABELS.get(p.name) == p.label


def quantity_of(name: str) -> str:
    """The name of the standard form."""
    return FORMS[name][0] if name in FORMS else name


def form_of(parameters: Mapping[str, Parameter], name: str) -> Output:
    if name not in FORMS:
        return parameters[name]
    with precision("float64"):
        derived: Output = FORMS[name][1](parameters)
    return derived.named(name)


def _both_sides(name: str, value: float) -> list[float]:
    """A value and its mirror image, which an experiment can hardly tell from it."""
    if name == "dm2_31":
        return [value, _MIRROR_SHIFT - value]
    offset = math.copysign(max(abs(value - 0.5), _LEAST_OFFSET), value - 0.5)
    return [0.5 + offset, 0.5 - offset]


def mirrored_into(name: str, value: float, bounds: tuple[float, float] | None) -> float:
    if bounds is None or bounds[0] <= value <= bounds[1]:
        return value
    return _both_sides(name, value)[1]


def orderings_and_octants(parameters: Iterable[Parameter]) -> list[dict[str, float]]:
    """Each combination that these leave open. Without any such parameter, one empty start."""
    sides = {
        p.name: [x for x in _both_sides(p.name, p.value) if p.bounds[0] <= x <= p.bounds[1]]
        for p in parameters
        if p.name in ("dm2_31", "sin2_theta23") and is_standard(p) and not p.fixed
    }
    sides = {name: values for name, values in sides.items() if len(values) > 1}
    return [dict(zip(sides, row, strict=True)) for row in itertools.product(*sides.values())]
