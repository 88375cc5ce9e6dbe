"""The names and units by which the columns of a kind of table are known."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gna.base.errors import warn
from gna.graph.axes import Array

_LENGTHS = {"m": 1e6, "cm": 1e4, "mm": 1e3, "um": 1.0, "\u03bcm": 1.0}
_ENERGIES = {"eV": 1.0, "keV": 1e3, "MeV": 1e6, "GeV": 1e9}
_QUANTITIES = (
    _LENGTHS,
    {"s": 1e12, "ms": 1e9, "us": 1e6, "\u03bcs": 1e6, "ns": 1e3, "ps": 1.0},
    _ENERGIES | {f"{unit}/c": size for unit, size in _ENERGIES.items()},
    {"T": 1e4, "mT": 10.0, "kG": 1e3, "G": 1.0, "tesla": 1e4, "gauss": 1.0},
    {"deg": 1.0, "degrees": 1.0, "rad": math.degrees(1), "mrad": math.degrees(1e-3)},
)
# Other spellings of a unit, or of a part of it.
_SPELLINGS = {
    r"^micron": "um",
    r"met(er|re)": "m",
    r"sec(ond)?": "s",
    r"^centi": "c",
    r"^milli": "m",
    r"^(micro|mu)": "u",
    r"^nano": "n",
    r"^pico": "p",
}
_BRACKETED = re.compile(r"(.+?)[ _/]*[(\[]([^()\[\]]*)[)\]]")
_SUFFIXED = re.compile(r"(.+?)(?:[ _]in)?[ _/]+([^ _/]+(?:/c)?)")


def _folded(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", name.casefold())


def _symbol(unit: str) -> str:
    """
    >>> _symbol("Millimetres"), _symbol("usec"), _symbol("MeV")
    ('mm', 'us', 'mev')
    """
    unit = re.sub(r"(?<=ter|tre|ron|sec|ond)s$", "", unit.casefold())
    for spelling, symbol in _SPELLINGS.items():
        unit = re.sub(spelling, symbol, unit)
    return unit


class Column(NamedTuple):
    """Where it is in the file, and the ratio of the file's unit to ours."""

    position: int
    ratio: tuple[float, float] = (1.0, 1.0)

    def converted(self, values: Array) -> Array:
        theirs, ours = self.ratio
        if theirs == ours:
            return values
        # 10 is exact, and 0.1 is not.
        return values / (ours / theirs) if theirs < ours else values * (theirs / ours)


@dataclass(frozen=True)
class Form:
    """What a kind of table holds. Names match in any letter case, and with any spaces or "_".

    aliases: the other names of a column.
    units: each unit with the columns that are in it. A heading such as "radius (mm)" or
        "time_us" names another, and its column is converted.
    vital: columns that must not go unread, each with what it means and a regular expression. If
        one is not found, a heading that matches, in lower case and without "_", is refused.
    doubtful: the same expressions for optional columns. A heading that matches gives a warning.
    errors: the column that each uncertainty belongs to, whose unit must not be in doubt.
    """

    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    units: Mapping[str, Sequence[str]] = field(default_factory=dict)
    vital: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    doubtful: Mapping[str, str] = field(default_factory=dict)
    errors: Mapping[str, str] = field(default_factory=dict)

    def _unit(self, column: str) -> str | None:
        return next((unit for unit, columns in self.units.items() if column in columns), None)

    def headings(self, names: Sequence[str], column: str) -> list[tuple[int, str | None]]:
        """The position and the unit of each name that may be this column."""
        own = {_folded(name) for name in (column, *self.aliases.get(column, ()))}
        sizes = self._sizes(column)
        found: list[tuple[bool, int, str | None]] = []
        for position, name in enumerate(names):
            if _folded(name) in own:
                found.append((len(name) == 1 and name != column, position, None))
            elif (parts := _BRACKETED.fullmatch(name)) and _folded(parts[1]) in own:
                unit = parts[2].strip()
                found.append((_symbol(unit) not in sizes, position, unit))
            elif (parts := _SUFFIXED.fullmatch(name)) and _folded(parts[1]) in own:
                found += [(True, position, parts[2])] * (_symbol(parts[2]) in sizes)
        # Beside "time" and "x", "t", "x_m" and "x (true)" are something else.
        sure = [entry for entry in found if not entry[0]]
        return [(position, unit) for _, position, unit in sure or found]

    def _sizes(self, column: str) -> dict[str, float]:
        sizes = next((known for known in _QUANTITIES if self._unit(column) in known), {})
        return {unit.casefold(): size for unit, size in sizes.items()}

    def fits(self, names: Sequence[str]) -> bool:
        return all(self.headings(names, column) for column in self.required)

    def columns(
        self, names: Sequence[str], source: str, units: Sequence[str] = ()
    ) -> dict[str, Column]:
        """Those to read from a table with these headings, and perhaps a row of units."""
        found: dict[str, Column] = {}
        for column in (*self.required, *self.optional):
            if len(headings := self.headings(names, column)) > 1:
                one, other = (names[position] for position, _ in headings[:2])
                raise ValueError(
                    f'the header has the column "{column}" twice: "{one}", "{other}". Keep one'
                )
            for position, unit in headings:
                unit = unit or (units[position] if units else None)
                found[column] = Column(position, self._ratio(column, unit, names[position]))
                value = found.get(self.errors.get(column, ""))
                if value and not unit and value.ratio[0] != value.ratio[1]:
                    raise ValueError(
                        f'the column "{names[position]}" may be in {self._unit(column)}, or in the'
                        f' unit of "{names[value.position]}". Add its unit to its name'
                    )
        used = {column.position for column in found.values()}
        unused = [name for position, name in enumerate(names) if position not in used]
        for column in dict.fromkeys((*self.optional, *self.vital)):
            if column not in found:
                self._look_for(column, unused, source)
        return found

    def _ratio(self, column: str, unit: str | None, name: str) -> tuple[float, float]:
        sizes, ours = self._sizes(column), self._unit(column)
        if not unit or ours is None:
            return 1.0, 1.0
        if (size := sizes.get(_symbol(unit))) is None:
            known = ", ".join(next(known for known in _QUANTITIES if ours in known))
            raise ValueError(f'the column "{name}" must be in one of the units {known}')
        return size, sizes[ours.casefold()]

    def _look_for(self, column: str, unused: Sequence[str], source: str) -> None:
        """Say so if a column that is not read looks like this one."""
        bare = {_folded(self._without_unit(name, column)): name for name in unused}
        unit = f" (in {self._unit(column)})" if self._unit(column) else ""
        alike = difflib.get_close_matches(_folded(column), bare, cutoff=0.8)
        if column in self.vital:
            meaning, pattern = self.vital[column]
            for name in [name for name in bare if re.fullmatch(pattern, name)] + alike:
                raise ValueError(
                    f'the column "{bare[name]}" looks like {meaning}, but would not be read.'
                    f" {self._remedy(column, unit)}; if it is something else, rename or remove it"
                )
        if column in self.doubtful:
            alike += [name for name in bare if re.fullmatch(self.doubtful[column], name)]
        if alike:
            warn(
                f'{source}: the column "{bare[alike[0]]}" is ignored. {self._remedy(column, unit)}'
            )

    def _without_unit(self, name: str, column: str) -> str:
        parts = _SUFFIXED.fullmatch(name)
        is_suffixed = parts and _symbol(parts[2]) in self._sizes(column)
        return parts[1] if parts and is_suffixed else re.sub(r"[(\[].*", "", name)

    def _remedy(self, column: str, unit: str) -> str:
        is_read = column in (*self.optional, "event")
        needs = "" if is_read else ' beside a column "event"'
        return f'To have it read, call it "{column}"{unit}{needs}'
