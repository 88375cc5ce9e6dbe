"""Named axes, and the arrays that users give along them."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gna import _core
from gna.base.errors import WiringError
from gna.base.resources import require_room

Array: TypeAlias = NDArray[np.float64]


class Axis:
    """A named dimension, whose entries may have labels or be bins between edges.

    label, unit: text for plots. They follow the axis through the graph, and change no value.

    >>> energy = Axis("E", edges=[1, 2, 4], label="Energy", unit="MeV")
    >>> energy.size, energy.centres, energy.widths
    (2, array([1.5, 3. ]), array([1., 2.]))
    """

    def __init__(
        self,
        name: str,
        size: int | None = None,
        *,
        labels: Iterable[object] | None = None,
        edges: ArrayLike | None = None,
        label: str = "",
        unit: str = "",
    ) -> None:
        if not isinstance(name, str) or not name or name.startswith("#"):
            raise WiringError(f'An axis needs a name that does not start with "#", not {name!r}.')
        if labels is not None and not is_several(labels):
            raise WiringError(f'The labels of axis "{name}" must be a list, not {labels!r}.')
        texts = None if labels is None else [str(label) for label in labels]
        bounds = None if edges is None else as_numbers(edges, f'The edges of axis "{name}"')
        if bounds is not None and bounds.ndim != 1:
            raise WiringError(f'The edges of axis "{name}" must be a flat list.')
        if size is not None and not isinstance(size, Integral):
            raise WiringError(f'The size of axis "{name}" must be whole. Use edges= or labels=.')
        sizes = set() if size is None else {operator.index(size)}
        sizes |= set() if texts is None else {len(texts)}
        sizes |= set() if bounds is None else {max(len(bounds) - 1, 0)}
        if len(sizes) != 1 or min(sizes) < 0:
            raise WiringError(f'Axis "{name}" needs a size, labels or edges, and they must agree.')
        self._raw = _core.Axis(name, sizes.pop(), texts, None if bounds is None else list(bounds))
        if any(caption := as_caption(label, unit, f'Axis "{name}"')):
            self._raw = self._raw.captioned(*caption)

    @classmethod
    def _of(cls, raw: _core.Axis) -> Axis:
        axis = cls.__new__(cls)
        axis._raw = raw
        return axis

    @property
    def name(self) -> str:
        return self._raw.name

    @property
    def size(self) -> int:
        return self._raw.size

    @property
    def labels(self) -> tuple[str, ...] | None:
        labels = self._raw.labels
        return None if labels is None else tuple(labels)

    @property
    def edges(self) -> Array | None:
        edges = self._raw.edges
        return None if edges is None else np.array(edges)

    @property
    def centres(self) -> Array | None:
        """The middles of the bins. None without edges."""
        return None if (edges := self.edges) is None else (edges[:-1] + edges[1:]) / 2

    @property
    def widths(self) -> Array | None:
        """Those of the bins. None without edges."""
        return None if (edges := self.edges) is None else np.diff(edges)

    @property
    def label(self) -> str:
        return self._raw.caption[0]

    @property
    def unit(self) -> str:
        return self._raw.caption[1]

    def _captioned_like(self, other: Axis) -> Axis:
        """With the other's label and unit, where it has none."""
        return Axis._of(self._raw.captioned(self.label or other.label, self.unit or other.unit))

    @property
    def primed(self) -> Axis:
        """The columns of a square matrix whose rows are this axis."""
        return Axis._of(self._raw.renamed(self.name + "'"))

    def __repr__(self) -> str:
        return f"Axis({self.name!r}, {self.size})"


AxisLike: TypeAlias = str | Axis | Mapping[str, Iterable[object]]
AxesLike: TypeAlias = AxisLike | Sequence[AxisLike] | None


def as_caption(label: object, unit: object, what: str) -> tuple[str, str]:
    if not isinstance(label, str) or not isinstance(unit, str):
        raise WiringError(f"{what}: the label and the unit must be text.")
    return label, unit


def described(axes: Iterable[_core.Axis]) -> list[str]:
    sizes = {axis.name: "open" if axis.open else axis.size for axis in axes}
    return ["complex" if name == "#complex" else f"{name}: {size}" for name, size in sizes.items()]


def as_array(values: Any, what: str, ragged: str = "") -> NDArray[Any]:
    """`numpy.asarray`, which by itself would drop a mask. `ragged` is advice for uneven rows."""
    if type(values) is np.ndarray:
        return values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise WiringError(
            f"{what}: the values are not a regular array: {ragged or error}"
        ) from None
    if _is_masked(values, array.ndim):
        raise WiringError(f"{what}: some values are masked. Fill or remove them.")
    return array


def _is_masked(values: Any, dimensions: int) -> bool:
    if isinstance(values, list | tuple):
        return dimensions > 1 and any(_is_masked(row, dimensions - 1) for row in values)
    return hasattr(values, "mask") and np.ma.is_masked(values)


def as_numbers(values: Any, what: str) -> Array:
    """Real numbers of any layout as float64. Nothing is dropped on the way."""
    if isinstance(raw := getattr(values, "_raw", None), _core.Output):
        # Anything else would lose its axes' names, or stop following its inputs.
        if raw.node.kind != "Constant" or len(raw.axes) > 1:
            raise WiringError(f"{what}: expected fixed numbers, not {values!r}. Give its .data.")
        values = values.data
    array = as_array(values, what)
    if array.dtype.kind not in "biuf":
        raise WiringError(f"{what}: expected real numbers, but got values of type {array.dtype}.")
    if array.dtype != np.float64:
        require_room(8 * array.size, what)
    return np.require(array, np.float64, ["ALIGNED"])


def plain(values: NDArray[Any]) -> Any:
    """A float or a complex for a single number, and otherwise the array."""
    number = complex if values.dtype.kind == "c" else float
    return number(values) if values.ndim == 0 else values


def shaped(values: Any, shape: tuple[int, ...], what: str) -> Array:
    """The values, repeated to fill the shape."""
    array = as_numbers(values, what)
    if array.shape != shape or not array.flags.c_contiguous:
        require_room(8 * math.prod(shape), what)
    if array.shape == shape:
        return array
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise WiringError(f"{what}: expected shape {shape}, but got {array.shape}.") from None


def listed_axes(axes: AxesLike) -> list[str | Axis]:
    given: Any = () if axes is None else axes
    if isinstance(given, Mapping) or not is_several(given):
        given = [given]
    entries: list[str | Axis] = []
    for entry in given:
        if isinstance(entry, Mapping):
            entries += [Axis(name, labels=labels) for name, labels in entry.items()]
        else:
            entries.append(entry)
    return entries


def resolve_axes(axes: AxesLike, shape: tuple[int, ...], what: str) -> list[Axis]:
    """The axes that a user means for values of some shape. A bare name takes its size from them."""
    entries = listed_axes(axes)
    sized = all(isinstance(entry, Axis) for entry in entries)
    if len(shape) > len(entries) or (len(shape) < len(entries) and not sized):
        raise WiringError(
            f"{what}: values of shape {shape} need {len(shape)} axis names, but got {len(entries)}."
        )
    return [e if isinstance(e, Axis) else Axis(e, shape[k]) for k, e in enumerate(entries)]


def is_several(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)


def as_names(names: str | Iterable[str]) -> list[str]:
    listed: list[Any] = list(names) if is_several(names) else [names]
    for name in listed:
        if not isinstance(name, str):
            hint = " Give its .name." * isinstance(name, Axis)
            raise WiringError(f"Expected a name or a list of names, but got {name!r}.{hint}")
    return listed
