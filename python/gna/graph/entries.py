"""Entries of an axis, as users choose them: by label, by position, by value or by a slice."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from gna.base.errors import NoEntry, WiringError
from gna.base.spelling import advice
from gna.graph.axes import Array, Axis, is_several

Chosen: TypeAlias = str | float | slice | Iterable[str | float]

# An edge that was computed, like 0.1 + 0.2, is this close to the number that it stands for.
ROUNDING = 4 * np.finfo(np.float64).eps


def _is_value(entry: object) -> bool:
    return isinstance(entry, Real) and not isinstance(entry, Integral)


def position(axis: Axis, entry: Any) -> int:
    labels = axis.labels or ()
    if str(entry) in labels:
        return labels.index(str(entry))
    if isinstance(entry, Integral) and -axis.size <= int(entry) < axis.size:
        return int(entry) % axis.size
    if _is_value(entry) and (edges := axis.edges) is not None:
        return _bin_of(float(entry), edges, axis.name)
    hint = advice(str(entry), labels) if labels else f"It has {axis.size}, without labels."
    if isinstance(entry, Integral) and axis.edges is not None:
        hint += f" For the bin that holds this value, write {entry}.0."
    raise NoEntry(f'Axis "{axis.name}" has no entry {entry!r}. {hint}')


def _bin_of(value: float, edges: Array, name: str) -> int:
    """A bin holds its lower edge, and the last its upper one too."""
    room = ROUNDING * abs(edges).max()
    if edges.size < 2 or not edges[0] - room <= value <= edges[-1] + room:
        raise NoEntry(f'Axis "{name}" runs from {edges[0]:g} to {edges[-1]:g}, without {value:g}.')
    return int(np.searchsorted(edges[1:-1], value + room, side="right"))


def _stretch(axis: Axis, chosen: slice) -> slice:
    """Positions for a slice of positions or of values."""
    ends = [x for x in (chosen.start, chosen.stop) if x is not None]
    if isinstance(chosen.step, Integral | None) and chosen.step != 0:
        if all(isinstance(x, Integral) for x in ends):
            return chosen
        numbers = all(isinstance(x, Real) and x == x for x in ends)
        if numbers and chosen.step is None and (centres := axis.centres) is not None:
            start, stop = (
                None if x is None else int(np.searchsorted(centres, float(x)))
                for x in (chosen.start, chosen.stop)
            )
            if not centres[start:stop].size:
                raise WiringError(f'No bin of axis "{axis.name}" has its centre in {chosen}.')
            return slice(start, stop)
    values = "" if axis.edges is None else " or two values"
    raise WiringError(f'A slice of axis "{axis.name}" takes positions{values}, not {chosen}.')


def selection(axis: Axis, chosen: slice | Iterable[str | float]) -> tuple[Array, Axis]:
    """The positions, and their axis. Neighbouring bins keep their edges."""
    if isinstance(chosen, slice):
        positions = np.arange(axis.size)[_stretch(axis, chosen)]
    elif (listed := list(chosen)) and all(isinstance(x, bool | np.bool_) for x in listed):
        if len(listed) != axis.size:
            raise NoEntry(f'Axis "{axis.name}" has {axis.size} entries, the mask {len(listed)}.')
        positions = np.flatnonzero(listed)
    else:
        positions = np.array([position(axis, entry) for entry in listed], int)
    labels, edges = axis.labels, axis.edges
    if edges is not None and positions.size and np.all(np.diff(positions) == 1):
        edges = edges[positions[0] : positions[-1] + 2]
    else:
        edges = None
    named = None if labels is None else [labels[k] for k in positions]
    kept = Axis(axis.name, positions.size, labels=named, edges=edges)
    return positions.astype(float), kept._captioned_like(axis)


def by_position(axis: Axis, key: Any) -> Any:
    """An index of NumPy's as `position` takes it, which would prefer the label "1" to entry 1."""
    if isinstance(key, tuple):
        if len(key) != 1:
            raise NoEntry(f'There is one axis, "{axis.name}", but the index has {len(key)} parts.')
        (key,) = key
    if key is Ellipsis:
        return slice(None)
    labels = axis.labels

    def entry(given: Any) -> Any:
        if labels is None or isinstance(given, bool) or not isinstance(given, Integral):
            return given
        return labels[position(Axis(axis.name, axis.size), given)]

    return [*map(entry, key)] if is_several(key) else entry(key)
