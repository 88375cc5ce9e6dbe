"""A probability as a function of the energy, with what an average must know about it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gna import _core
from gna.base.errors import WiringError
from gna.base.spelling import advice
from gna.graph.output import Operand, Output, apply, apply_all, operands
from gna.graph.sources import constant
from gna.ops.elementary import maximum, minimum
from gna.ops.propagation.layers import Matter, is_bare_array

FLAVOURS = ("e", "mu", "tau")

# These serve only to count the points that an average needs.
RADIANS_PER_SPLITTING = 2.534  # dm2 L / 2E, with dm2 in eV^2, L in m and E in MeV
SPLITTING_PER_DENSITY = 1.527e-7  # 2 E V in eV^2, for 1 MeV and 1 mol of electrons in a cm^3


class Phase(NamedTuple):
    """Between two points, the fastest wave turns by at most `rate` times the change of `reach`,
    which is summed without signs over its axes `over`."""

    rate: Output
    reach: Output
    over: tuple[str, ...]
    largest_rate: float = 0.0  # that the bounds of its parameters allow, if they are finite


class Probability(ABC):
    matter: Matter

    @abstractmethod
    def at(self, energy: Operand, **damping: Operand) -> Output:
        """It takes a "spread" or "decoherence" only if it has a closed form."""

    @abstractmethod
    def phases(self, energy: Output) -> list[Phase]:
        """Their turns add up."""

    def join(self, energy: Operand) -> None:
        """Check and complete the other inputs, before anything is wired."""
        self.matter.require_apart(energy=energy)

    @property
    def has_closed_form(self) -> bool:
        return False

    def mixing_change(self) -> float:
        """About by how much matter changes the mixing in a closed form, for each MeV."""
        return 0.0


class Oscillation(Probability):
    """Of three or four neutrinos.

    splittings: by the names of their ports. "dm2_32" may stand for "dm2_31".
    ports: gives the other inputs, with those of the channel last.
    plain: the probability without damping, if it has a node of its own.
    every: whether both flavours are axes.
    from_mass: whether "initial" is a mass state.
    """

    def __init__(
        self,
        matter: Matter,
        splittings: dict[str, Any],
        ports: Callable[[], dict[str, Operand]],
        plain: Callable[[Operand], Output] | None = None,
        *,
        every: bool = False,
        from_mass: bool = False,
    ) -> None:
        self.matter, self._splittings, self._other_ports = matter, splittings, ports
        self._plain, self._every, self._from_mass = plain, every, from_mass

    def join(self, energy: Operand) -> None:
        matter, splittings = self.matter, self._splittings
        own = [*matter.ports.values(), *splittings.values()]
        if matter.over:
            matter.require_apart(energy=energy, **splittings, **self._other_ports())
        elif any(map(is_bare_array, own)):  # They take their axes from the other inputs.
            named = map(Output, operands(*own, energy, *self._other_ports().values()))
            own = [y if is_bare_array(x) else x for x, y in zip(own, named, strict=False)]
            self.matter = replace(
                matter, lengths=own[0], densities=own[1], electron_fractions=own[2]
            )
            self._splittings = dict(zip(splittings, own[3:], strict=True))

    @property
    def splittings(self) -> dict[str, Any]:
        given = dict(self._splittings)
        if "dm2_32" in given:
            given["dm2_31"] = given.pop("dm2_32") + given["dm2_21"]
        return given

    @property
    def has_closed_form(self) -> bool:
        sterile_in_matter = "dm2_41" in self._splittings and not self.matter.in_vacuum
        return self._plain is not None and not sterile_in_matter

    def mixing_change(self) -> float:
        if self.matter.in_vacuum:
            return 0.0
        electrons = largest(self.matter.densities) * largest(self.matter.electron_fractions)
        gaps = (abs(wired(x)).data for x in self.splittings.values())
        least = min((float(x[x > 0].min()) for x in gaps if (x > 0).any()), default=np.inf)
        return SPLITTING_PER_DENSITY * electrons / least

    def at(self, energy: Operand, **damping: Operand) -> Output:
        if self._plain and not damping:
            return self._plain(energy)
        matter, others = self.matter, self._other_ports()
        channel: dict[str, Operand] = {
            name: others.pop(name) for name in ("initial", "final") if name in others
        }
        ports = {"energy": energy, "baseline": matter.lengths, **others, **self.splittings}
        if damping:
            ports |= ({} if matter.in_vacuum else matter.ports) | damping | channel
            return apply("AveragedOscillation", *ports.values(), ports=list(ports))
        ports |= matter.ports
        if "decay" in ports or "dm2_41" in ports:
            del ports["baseline"]
            parts = apply_all("OscillationHamiltonian", *ports.values(), ports=list(ports))
            inputs = *parts, matter.lengths, *channel.values()
            result = apply("Propagate", *inputs, rows="flavour", **matter.settings)
        else:
            settings = matter.settings | {"from_mass": self._from_mass}
            ports |= {} if self._every else channel
            result = apply("LayeredOscillation", *ports.values(), ports=list(ports), **settings)
        return in_order_of(result, energy, matter.lengths, *ports.values(), *channel.values())

    def phases(self, energy: Output) -> list[Phase]:
        masses = [wired(x) for x in self.splittings.values()]
        span = reduce(maximum, masses, wired(0.0)) - reduce(minimum, masses, wired(0.0))
        bound = _largest_bound(self._splittings.get("dm2_41"))
        over = (self.matter.over,) if self.matter.over else ()
        reach = RADIANS_PER_SPLITTING * self.matter.crossed
        phases = [Phase(span, reach / energy, over, bound)]
        if not self.matter.in_vacuum:
            nsi = (abs(wired(x)) for name, x in self._other_ports().items() if "nsi" in name)
            strength = SPLITTING_PER_DENSITY * (1 + 2 * sum(nsi, wired(0.0)))
            density = wired(self.matter.densities).max()
            phases.append(Phase(strength * density / 2, wired(reach), over))
        return phases


def wired(x: Operand) -> Output:
    return Output(operands(x)[0])


def largest(x: Operand) -> float:
    """Of its present values, without their signs."""
    return float(abs(wired(x).data).max(initial=0))


def require(x: Operand, condition: Output, complaint: str) -> Output:
    """x, as long as the condition holds everywhere. Otherwise, reading it is an error."""
    return apply("Checked", x, condition, complaint=complaint)


def in_order_of(result: Output, *inputs: Operand) -> Output:
    """With its axes in the order in which the inputs have them."""
    named = (axis for x in inputs if isinstance(x, Output) for axis in x.axes)
    order = tuple(axis for axis in dict.fromkeys(named) if axis in result.axes)
    return result if result.axes[: len(order)] == order else result.transpose(*order)


def channel_ports(
    initial: str | Operand | None,
    final: str | Operand | None,
    like: Operand,
    known: Sequence[str] = FLAVOURS,
) -> dict[str, Operand]:
    """The positions of the flavours. An axis of them takes the precision of `like`."""
    dtype = like.dtype if isinstance(like, Output) else np.float64

    def position(flavour: str | Operand | None, axis: str) -> Operand:
        if flavour is None:
            return constant(np.arange(len(known), dtype=dtype), {axis: known}, f"{axis} flavour")
        if not isinstance(flavour, str):
            return flavour
        if flavour not in known:
            raise WiringError(f'There is no flavour "{flavour}". {advice(flavour, known)}')
        return known.index(flavour)

    return {"initial": position(initial, "initial"), "final": position(final, "final")}


def _largest_bound(x: Operand | None) -> float:
    node = x._raw.node if isinstance(x, Output) else None
    if not isinstance(node, _core.Parameter) or node.fixed:
        return 0.0
    bound = float(np.abs([*node.lower, *node.upper]).max(initial=0))
    return bound if np.isfinite(bound) else 0.0
