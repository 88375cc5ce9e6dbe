"""Values that bring their own labels, put in the order of the axes that they are meant for."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import _core
from gna.base.errors import WiringError
from gna.graph.axes import Array, Axis, as_numbers, shaped
from gna.graph.edges import slack
from gna.graph.histograms import histogram_axes, is_histogram


@dataclass(frozen=True)
class Dimension:
    """What some values say of one of their axes. `places` are numbers, or the middles of `bins`."""

    name: str | None
    size: int
    labels: tuple[str, ...] | None = None
    places: Array | None = None
    bins: Array | None = None  # lower and upper edges

    @classmethod
    def of_axis(cls, axis: Axis) -> Dimension:
        if (edges := axis.edges) is None:
            return cls(axis.name, axis.size, axis.labels)
        bins = np.array([edges[:-1], edges[1:]])
        return cls(axis.name, axis.size, axis.labels, bins.mean(0), bins)

    @classmethod
    def of_index(cls, index: Any, name: Any) -> Dimension:
        name = name if isinstance(name, str) else None
        if hasattr(index, "left"):
            bins = np.array([index.left, index.right], np.float64)
            return cls(name, len(index), None, bins.mean(0), bins)
        if index.dtype.kind == "f":
            return cls(name, len(index), None, np.asarray(index, np.float64))
        counts = type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)
        return cls(name, len(index), None if counts else tuple(map(str, index)))

    def order(self, axis: Axis) -> NDArray[np.intp] | None:
        """Where each of the axis's entries is found. None if they are not the same entries."""
        order = np.arange(self.size)
        if self.size != axis.size:
            return None
        if self.labels is not None and axis.labels is not None:
            if sorted(self.labels) != sorted(axis.labels):
                return None
            found = {label: k for k, label in enumerate(self.labels)}
            order = np.array([found[label] for label in axis.labels], np.intp)
        elif self.places is not None and axis.edges is not None:
            order = np.argsort(self.places, kind="stable")
        if self.places is None or (edges := axis.edges) is None:
            return order
        room = slack(edges[:-1], edges[1:])
        if self.bins is not None:
            agree = abs(self.bins[:, order] - [edges[:-1], edges[1:]]) <= room
        else:
            agree = (
                abs(self.places[order] - (edges[:-1] + edges[1:]) / 2) <= np.diff(edges) / 2 + room
            )
        return order if agree.all() else None

    def __str__(self) -> str:
        entries = self.labels if self.places is None else self.places.tolist()
        shown = ", ".join(map(str, (entries or ())[:5])) + ", ..." * (self.size > 5)
        return f"{self.size} entries" + (f" ({shown})" if entries else "")


def is_data_array(values: object) -> bool:
    """Without importing xarray: whoever has a DataArray has done that."""
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(values, xarray.DataArray)


def is_pandas(values: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, pandas.Series | pandas.DataFrame)


def is_labelled(values: object) -> bool:
    is_output = isinstance(getattr(values, "_raw", None), _core.Output)
    return is_output or is_data_array(values) or is_pandas(values) or is_histogram(values)


def _of_pandas(values: Any, what: str) -> tuple[NDArray[Any], list[Dimension]]:
    """Each level of an index is an axis."""
    array = values.to_numpy()
    dimensions: list[Dimension] = []
    for k, index in reversed(list(enumerate(values.axes))):
        if index.nlevels == 1:
            dimensions.insert(0, Dimension.of_index(index, index.name))
            continue
        index = index.remove_unused_levels()
        shape = index.levshape
        if not index.is_unique or len(index) != np.prod(shape):
            raise WiringError(f"{what}: the index must hold each combination of its levels once.")
        rows = np.argsort(np.ravel_multi_index(index.codes, shape))
        array = array.take(rows, k).reshape(*array.shape[:k], *shape, *array.shape[k + 1 :])
        dimensions[:0] = map(Dimension.of_index, index.levels, index.names)
    return array, dimensions


def _parts(values: Any, what: str) -> tuple[NDArray[Any], list[Dimension]]:
    if is_pandas(values):
        return _of_pandas(values, what)
    if is_histogram(values):
        return values.values(), [*map(Dimension.of_axis, histogram_axes(values))]
    if is_data_array(values):
        indexes = values.indexes
        return values.values, [
            Dimension.of_index(indexes[name], name) if name in indexes else Dimension(name, size)
            for name, size in values.sizes.items()
        ]
    return as_numbers(values, what), [Dimension.of_axis(values.axis(name)) for name in values.axes]


def _match(dimensions: list[Dimension], axes: Sequence[Axis], strict: bool, what: str) -> list[int]:
    """The axis of each dimension: by name, or else by its labels, or else as NumPy has it."""
    names = [axis.name for axis in axes]
    chosen: dict[int, int] = {}
    for k, dimension in enumerate(dimensions):
        if dimension.name in names and names.index(dimension.name) not in chosen.values():
            chosen[k] = names.index(dimension.name)
    if len(dimensions) > len(axes) or (strict and len(chosen) < len(dimensions)):
        given = tuple(dimension.name or "unnamed" for dimension in dimensions)
        raise WiringError(f"{what} has the axes {tuple(names)}, but got {given}.")
    unnamed = [k for k in range(len(dimensions)) if k not in chosen]
    for k in sorted(unnamed, key=lambda k: not dimensions[k].labels):
        usual = len(axes) - len(dimensions) + k
        free = sorted(set(range(len(axes))) - set(chosen.values()), key=lambda a: abs(a - usual))
        labelled = [a for a in free if dimensions[k].labels and axes[a].labels]
        chosen[k] = next((a for a in labelled if dimensions[k].order(axes[a]) is not None), free[0])
    return [chosen[k] for k in range(len(dimensions))]


def by_label(values: Any, axes: Sequence[Axis], what: str, renames: bool = False) -> Any:
    """Values that have labels or bins as an array along `axes`; anything else as it is.

    renames: whether named axes that are none of `axes` may stand for them, as those of pandas may.
    """
    if not is_labelled(values):
        return values
    array, dimensions = _parts(values, what)
    strict = not (renames or is_pandas(values) or is_histogram(values))
    places = _match(dimensions, axes, strict, what)
    for k, (dimension, place) in enumerate(zip(dimensions, places, strict=True)):
        if (order := dimension.order(axes[place])) is None:
            raise WiringError(
                f'{what} has other entries along "{axes[place].name}" than those given:'
                f" {Dimension.of_axis(axes[place])}, against {dimension}. To assign by position,"
                " give a NumPy array."
            )
        array = array.take(order, k)
    shape = [axis.size if a in places else 1 for a, axis in enumerate(axes)]
    array = array.transpose(np.argsort(places)).reshape(shape)
    return np.broadcast_to(array, [axis.size for axis in axes])


def values_for(output: Any, values: Any, what: str) -> Array:
    """Numbers for each element of an output: by their labels if they have any, and repeated."""
    if is_labelled(values):
        values = by_label(values, [output.axis(name) for name in output.axes], what)
    return shaped(values, output.shape, what)


def with_labels_of(values: Any, axes: list[Axis]) -> list[Axis]:
    """Axes without labels or edges take the text of pandas' indexes, so that it is not lost."""
    if not is_pandas(values) or len(axes) != values.ndim:
        return axes

    def labelled(axis: Axis, index: Any) -> Axis:
        bare = axis.labels is None and axis.edges is None and axis.size == len(index)
        is_text = index.inferred_type == "string" and index.is_unique
        return Axis(axis.name, labels=index) if bare and is_text else axis

    return list(map(labelled, axes, values.axes))
