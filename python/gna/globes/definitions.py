"""What an AEDL file has defined, and checked access to it. Energies are in GeV."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gna.base.errors import DataError
from gna.base.spelling import advice
from gna.globes.tokens import Place
from gna.graph.axes import Array

MOST_BINS = 5000

_FLUX = "flux_file builtin time power norm stored_muons stored_ions parent_energy gamma end_point"
_SMEARING = "pre_smearing_efficiencies post_smearing_efficiencies"
_RULE = "signal background signalerror backgrounderror backgroundcenter energy_window"
_OF_STATE = "errordim_sys_{0} sys_{0}_function sys_{0}_errors"
_OF_STATE += " sys_{0}_multiex_errors_sig sys_{0}_multiex_errors_bg"
_GROUPS = {
    "nuflux": _FLUX,
    "flux": _FLUX,
    "cross": "cross_file",
    "energy": "type sigma_e sigma_function energy",
    "channel": f"channel {_SMEARING} pre_smearing_background post_smearing_background",
    "rule": f"{_RULE} {_OF_STATE.format('on')} {_OF_STATE.format('off')}",
    "sys": "error",
}
_SETTINGS = (
    "version citation target_mass emin emax bins binsize sampling_min sampling_max sampling_points"
    " sampling_stepsize profiletype baseline densitytab lengthtab densitysteps filter_state"
    " filter_value"
)
# The keys that each kind of group takes. The file itself has the kind "".
KEYS = {kind: [f"@{key}" for key in keys.split()] for kind, keys in _GROUPS.items()}
KEYS[""] = [f"${key}" for key in _SETTINGS.split()]


class Name(str):
    """That of a group, with its #."""


class Term(NamedTuple):
    coefficient: float
    channel: Name


class Setting(NamedTuple):
    items: list[Any]  # those between the colons
    place: Place


@dataclass
class Group:
    kind: str
    name: str
    place: Place
    settings: dict[str, Setting] = field(default_factory=dict)

    def __contains__(self, key: str) -> bool:
        return key in self.settings

    def error(self, key: str, cause: str) -> DataError:
        """At the key's line, or else at the group's."""
        return (self.settings[key].place if key in self else self.place).error(cause)

    def items(self, key: str, kind: Any, what: str, count: int | None = None) -> list[Any]:
        if key not in self:
            owner = f"{self.kind}({self.name})" if self.kind else "the file"
            raise self.place.error(f"{owner} lacks {key}")
        items = self.settings[key].items
        if not all(isinstance(x, kind) for x in items) or count not in (None, len(items)):
            raise self.error(key, f"{key} must be {what}")
        return items

    def number(self, key: str, default: float | None = None, *, positive: bool = False) -> float:
        if key not in self and default is not None:
            return default
        (value,) = self.items(key, float, "a number", 1)
        return float(self._checked(key, np.array(value), positive))

    def whole(self, key: str, low: int, high: int, default: int | None = None) -> int:
        value = self.number(key, default)
        if not (low <= value <= high and value == int(value)):
            raise self.error(
                key, f"{key} must be a whole number from {low} to {high}, not {value:g}"
            )
        return int(value)

    def pair(self, key: str) -> Array:
        return self._checked(key, np.array(self.items(key, float, "two numbers, a : b", 2)), False)

    def numbers(self, key: str, count: int | None = None, *, positive: bool = False) -> Array:
        (values,) = self.items(key, np.ndarray, "a list of numbers", 1)
        if len(values) != (count or len(values) or 1):
            raise self.error(key, f"{key} needs {count or 'some'} numbers, but has {len(values)}")
        return self._checked(key, values, positive)

    def text(self, key: str) -> str:
        return str(self.items(key, str, "a text in double quotes", 1)[0])

    def _checked(self, key: str, values: Array, positive: bool) -> Array:
        if (wrong := values <= 0 if positive else values < 0).any():
            rule = "be positive" if positive else "not be negative"
            raise self.error(key, f"{key} must {rule}, but has {values[wrong].flat[0]:g}")
        return values


@dataclass
class Experiment(Group):
    groups: dict[str, Group] = field(default_factory=dict)

    def of_kind(self, *kinds: str) -> dict[str, Group]:
        return {name: group for name, group in self.groups.items() if group.kind in kinds}

    def named(self, name: str, place: Place, *kinds: str) -> Group:
        known = self.of_kind(*kinds)
        if name not in known:
            raise place.error(f"no {kinds[0]} is called {name}. {advice(name, known)}")
        return known[name]

    def edges(self) -> Array:
        """Of the bins."""
        return self._edges("$emin", "$emax", "$bins", "$binsize")

    def sampling_edges(self) -> Array:
        """Of the true energies. By default they have the range and the count of the bins."""
        low, high = (f"$sampling_{end}" for end in ("min", "max"))
        ends = low if low in self else "$emin", high if high in self else "$emax"
        count = len(self.edges()) - 1
        return self._edges(*ends, "$sampling_points", "$sampling_stepsize", count)

    def _edges(
        self, first: str, last: str, counted: str, sized: str, count: int | None = None
    ) -> Array:
        low, high = self.number(first), self.number(last)
        if low >= high:
            raise self.error(last, f"{last} must exceed {first}")
        if sized not in self:
            return np.linspace(low, high, self.whole(counted, 1, MOST_BINS, count) + 1)
        count = self.whole(counted, 1, MOST_BINS) if counted in self else None
        sizes = self.numbers(sized, count, positive=True)
        if len(sizes) > MOST_BINS:
            raise self.error(sized, f"{sized} has more than the limit of {MOST_BINS} numbers")
        return np.asarray(low + np.r_[0, np.cumsum(sizes)])


def centres(edges: Array) -> Array:
    return (edges[:-1] + edges[1:]) / 2
