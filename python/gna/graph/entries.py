"""Entries of an axis, as users choose them: by label, by position or by a slice."""

from collections.abc import Iterable
from numbers import Integral

import numpy as np

from gna.base.errors import WiringError
from gna.base.spelling import advice
from gna.graph.axes import Array, Axis


def position(axis: Axis, entry: object) -> int:
    labels = axis.labels or ()
    if str(entry) in labels:
        return labels.index(str(entry))
    if isinstance(entry, Integral) and -axis.size <= int(entry) < axis.size:
        return int(entry) % axis.size
    hint = advice(str(entry), labels) if labels else f"It has {axis.size}, without labels."
    raise WiringError(f'Axis "{axis.name}" has no entry {entry!r}. {hint}')


def selection(axis: Axis, chosen: slice | Iterable[str | int]) -> tuple[Array, Axis]:
    """The positions, and their axis. Neighbouring bins keep their edges."""
    if not isinstance(chosen, slice):
        positions = np.array([position(axis, entry) for entry in chosen], int)
    elif all(isinstance(x, Integral | None) for x in (chosen.start, chosen.stop, chosen.step)):
        positions = np.arange(axis.size)[chosen]
    else:
        raise WiringError(f'A slice of axis "{axis.name}" takes positions, not {chosen}.')
    labels, edges = axis.labels, axis.edges
    if edges is not None and positions.size and np.all(np.diff(positions) == 1):
        edges = edges[positions[0] : positions[-1] + 2]
    else:
        edges = None
    named = None if labels is None else [labels[k] for k in positions]
    return positions.astype(float), Axis(axis.name, positions.size, labels=named, edges=edges)
