"""From the values that users give, with or without labels, to sources of the graph."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gna import _core
from gna.base.errors import WiringError
from gna.base.integers import require_exact_integers
from gna.base.resources import require_room
from gna.graph import complex_arrays
from gna.graph.axes import (
    Array,
    AxesLike,
    Axis,
    as_array,
    as_numbers,
    listed_axes,
    resolve_axes,
    shaped,
)
from gna.graph.convert import axes_of
from gna.graph.dlpack import borrow, is_on_gpu
from gna.graph.histograms import histogram_axes, is_histogram
from gna.graph.labels import by_label, is_data_array, is_labelled, is_pandas, with_labels_of


def visible(axes: list[_core.Axis]) -> list[_core.Axis]:
    return [axis for axis in axes if axis.name != complex_arrays.AXIS]


def _axes_for_histogram(own: list[Axis], axes: AxesLike, what: str) -> list[Axis]:
    """A bare name renames the histogram's axis in its place, unless it is that of another."""
    if axes is None:
        return own
    names = [axis.name for axis in own]
    resolved = resolve_axes(axes, tuple(axis.size for axis in own), what)
    for k, (old, entry) in enumerate(zip(own, listed_axes(axes), strict=False)):
        if isinstance(entry, str):
            if entry != old.name and entry in names and names != list("xyz"[: len(names)]):
                raise WiringError(f"{what}: its axes are {', '.join(names)}. Transpose it later.")
            resolved[k] = Axis._of(old._raw.renamed(entry))
    return resolved


def labelled_by(values: Any, axes: AxesLike, what: str) -> tuple[Any, AxesLike]:
    """The values as a plain array if they have labels, in the order of the axes."""
    if is_data_array(values):
        if axes is not None:
            raise WiringError(f"{what}: a DataArray has its own axes. Rename it, or pass .values.")
        return values.values, axes_of(values, what)
    if is_histogram(values):
        resolved = _axes_for_histogram(histogram_axes(values), axes, what)
        named = all(isinstance(entry, str) for entry in listed_axes(axes))
        return values.values() if named else by_label(values, resolved, what), resolved
    if not is_labelled(values):
        return values, axes
    resolved = with_labels_of(values, resolve_axes(axes, values.shape, what))
    return by_label(values, resolved, what, renames=True), resolved


def shaped_by(values: ArrayLike, axes: AxesLike, what: str) -> tuple[Array, list[_core.Axis]]:
    values, axes = labelled_by(values, axes, what)
    array = as_numbers(values, what)
    resolved = resolve_axes(axes, array.shape, what)
    return shaped(array, tuple(a.size for a in resolved), what), [a._raw for a in resolved]


def complex_source(
    values: ArrayLike, axes: AxesLike, name: str | None, settable: bool, dtype: np.dtype[Any]
) -> _core.Output:
    what = f'"{name}"' if name else "A complex array"
    values, axes = labelled_by(values, axes, what)
    resolved = [axis._raw for axis in resolve_axes(axes, np.shape(values), what)]
    real = "float32" if dtype.name == "complex64" else "float64"
    return complex_arrays.source(values, resolved, name or "", real, settable)


def refuse_rounding(values: Any, what: str) -> None:
    if hasattr(values, "_raw") or getattr(getattr(values, "dtype", None), "kind", "") == "f":
        return
    array = as_array(values, what)
    require_room(8 * array.size, what)  # first, since a broadcast array may be too long to read
    try:
        require_exact_integers(array)
    except ValueError as error:
        raise WiringError(f'{what}: {error}. A constant can also have dtype="int64".') from None


def source(values: ArrayLike, axes: AxesLike, name: str | None, settable: bool) -> _core.Output:
    if is_on_gpu(values):
        return borrow(values, axes, name or "", settable)
    what = f'"{name}"' if name else "A variable" if settable else "A constant"
    if is_histogram(values):
        values, axes = labelled_by(values, axes, what)
    if complex_arrays.is_complex(values):
        return complex_source(values, axes, name, settable, np.asarray(values).dtype)
    refuse_rounding(values, what)
    narrow = getattr(values, "dtype", None) == np.float32
    dtype = _core.DType.float32 if narrow else _core.DType.float64
    return _core.source(*shaped_by(values, axes, what), name or "", dtype, settable)


def histogram_beside(histogram: Any, others: list[_core.Output]) -> _core.Output:
    """Its axes are matched by name if the outputs have them, and else by size, as an array's."""
    names = {axis.name for other in others for axis in visible(other.axes)}
    if not names or all(axis.name in names for axis in histogram_axes(histogram)):
        return source(histogram, None, None, settable=False)
    return beside(as_numbers(histogram.values(), "An operand"), others, histogram)


def beside(values: NDArray[Any], others: list[_core.Output], given: Any) -> _core.Output:
    """The array of an operand, along the axes of the outputs that it is combined with."""
    if any(axis.open for other in others for axis in other.axes):
        if values.dtype.kind == "c":
            raise WiringError(complex_arrays.NO_COLUMNS)
        raise WiringError("Beside a column, an array must be a column too. Add it to the table.")
    choices = {
        tuple(axis.name for axis in own): own
        for own in (visible(x.axes) for x in others)
        if tuple(axis.size for axis in own) == values.shape
    }
    if values.ndim == 0:
        choices = {(): []}
    elif not choices and values.ndim == 1:
        every = [axis for other in others for axis in visible(other.axes)]
        choices = {(axis.name,): [axis] for axis in every if axis.size == values.size}
    if len(choices) != 1:
        raise WiringError(
            f"The axes of an array of shape {values.shape} do not follow from the other operands."
            " Name them with gna.constant(values, axes=...)."
        )
    axes = choices.popitem()[1]
    if is_pandas(given) or is_histogram(given):
        values = by_label(given, [*map(Axis._of, axes)], "An operand").astype(values.dtype)
    narrow = bool(others) and all(other.dtype == "float32" for other in others)
    dtype = _core.DType.float32 if narrow else _core.DType.float64
    if values.dtype.kind == "c":
        return complex_arrays.source(values, axes, "", dtype.name, False)
    return _core.source(values, axes, "", dtype, False)
