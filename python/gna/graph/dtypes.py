"""The element types of columns, and exact conversions between them."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gna import _core
from gna.base.errors import WiringError
from gna.base.resources import require_room

NAMES = ("float32", "float64", "int32", "int64", "uint8")
_WIDENED = {
    "bool": "uint8",
    "float16": "float32",
    "int8": "int32",
    "int16": "int32",
    "uint16": "int32",
    "uint32": "int64",
    "uint64": "int64",
}


def as_dtype(dtype: DTypeLike, what: str) -> _core.DType:
    """That of the engine which holds such values."""
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = repr(dtype)
    if _WIDENED.get(name, name) not in NAMES:
        raise WiringError(f"{what}: the dtype must be one of {', '.join(NAMES)}, not {name}.")
    found: _core.DType = getattr(_core.DType, _WIDENED.get(name, name))
    return found


def converted(values: NDArray[Any], dtype: DTypeLike, what: str, first: int = 0) -> NDArray[Any]:
    """Contiguous, and the same array where it can be. Floats may round; nothing else may change.

    `first` is the number that messages give the first row.
    """
    if values.dtype == dtype and values.flags.c_contiguous and values.flags.aligned:
        return values
    require_room(values.size * np.dtype(dtype).itemsize, what)
    if values.dtype == dtype:
        return values.copy()
    if values.dtype.kind not in "biuf":
        raise WiringError(f"{what}: expected real numbers, but got values of type {values.dtype}.")
    with np.errstate(invalid="ignore", over="ignore"):
        result = values.astype(dtype, order="C")
    if np.can_cast(values.dtype, dtype):
        return result
    if result.dtype.kind == "f":
        wrong = np.isinf(result) & np.isfinite(values)
    else:
        wrong = (result != values) | ((result < 0) != (values < 0))
    if wrong.any():
        place = np.unravel_index(wrong.argmax(), wrong.shape)
        row = f" in row {first + int(place[0])}" if place else ""
        raise WiringError(f"{what}: {values[place]}{row} does not fit {result.dtype}.")
    return result
