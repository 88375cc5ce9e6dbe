"""Arrays with their axes, to and from xarray and pandas."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import WiringError
from gna.base.optional import optional_module
from gna.graph.axes import Axis
from gna.graph.edges import joined_edges


def _attributes(label: str, unit: str) -> dict[str, str]:
    """Under the names that xarray's plots read."""
    return {key: text for key, text in (("long_name", label), ("units", unit)) if text}


def caption_of(array: Any) -> tuple[str, str]:
    return str(array.attrs.get("long_name", "")), str(array.attrs.get("units", ""))


def to_xarray(
    values: NDArray[Any], axes: list[Axis], title: str | None, caption: tuple[str, str]
) -> Any:
    """Labels become a coordinate. Bins become their centres, with "E_low" and "E_high" beside."""
    xarray = optional_module("xarray", "to_xarray")
    coordinates: dict[str, Any] = {}
    names = tuple(axis.name for axis in axes)
    for name, axis in zip(names, axes, strict=True):
        if (edges := axis.edges) is not None:
            if taken := {f"{name}_low", f"{name}_high"} & set(names):
                raise WiringError(f'The edges of "{name}" need the name "{min(taken)}". Rename it.')
            coordinates[name] = axis.centres
            coordinates |= {f"{name}_low": (name, edges[:-1]), f"{name}_high": (name, edges[1:])}
        if axis.labels is not None:
            coordinates[name] = list(axis.labels)
        if name in coordinates:
            coordinates[name] = name, coordinates[name], _attributes(axis.label, axis.unit)
    return xarray.DataArray(values.copy(), coordinates, names, title, _attributes(*caption))


def to_pandas(values: NDArray[Any], axes: list[Axis], title: str | None) -> Any:
    """A Series with a level of the index for each axis. Bins are intervals."""
    pandas = optional_module("pandas", "to_pandas")

    def level(axis: Axis) -> Any:
        if axis.labels is not None:
            return pandas.Index(axis.labels, name=axis.name)
        if axis.edges is not None:
            return pandas.IntervalIndex.from_breaks(axis.edges, closed="left", name=axis.name)
        return pandas.RangeIndex(axis.size, name=axis.name)

    levels = [level(axis) for axis in axes] or [None]
    index = pandas.MultiIndex.from_product(levels) if len(levels) > 1 else levels[0]
    return pandas.Series(values.flatten(), index, name=title)


def axes_of(array: Any, what: str) -> list[Axis]:
    """Text and integer coordinates become labels; intervals, and what `to_xarray` writes, edges."""

    def axis(name: str) -> Axis:
        index, labels, bins = array.indexes.get(name), None, None
        if hasattr(index, "left"):
            bins = index.left, index.right
        elif index is not None and index.dtype.kind != "f":
            labels = list(index)
        if f"{name}_low" in array.coords and f"{name}_high" in array.coords:
            bins = array[f"{name}_low"], array[f"{name}_high"]
        try:
            edges = joined_edges(*(np.asarray(x, float) for x in bins)) if bins else None
        except ValueError as error:
            raise WiringError(f'{what}: along "{name}", {error}.') from None
        label, unit = caption_of(array[name])
        return Axis(name, array.sizes[name], labels=labels, edges=edges, label=label, unit=unit)

    return [axis(name) for name in array.dims]
