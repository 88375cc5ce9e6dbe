"""Complex values in NumPy, and the real arrays with a hidden axis of two parts that hold them.

What an operation does with those is the rule of its transformation, in C++.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import _core
from gna.base.errors import WiringError
from gna.base.resources import require_room
from gna.graph.axes import as_array

AXIS = "#complex"
DTYPES: dict[str, np.dtype[Any]] = {
    "float32": np.dtype("complex64"),
    "float64": np.dtype("complex128"),
}
NO_COLUMNS = "A column cannot be complex. Keep the real and imaginary parts in two columns."


def refuse(what: str) -> WiringError:
    return WiringError(f"{what} takes real numbers. Give it .real, .imag, .angle() or abs().")


def require_real(output: _core.Output, what: str) -> None:
    if output.is_complex:
        raise refuse(what)


def is_complex(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    if dtype is not None:
        return getattr(dtype, "kind", "") == "c"
    try:
        return bool(np.iscomplexobj(values))
    except ValueError:  # Ragged, which the caller reports.
        return False


def as_pairs(values: Any, real: str, shape: tuple[int, ...], what: str) -> NDArray[Any]:
    """Contiguous, repeated to fill the shape, and with a last axis of the two parts."""
    given = as_array(values, what)
    if given.dtype.kind not in "biufc":
        raise WiringError(f"{what}: expected numbers, but got values of type {given.dtype}.")
    if given.shape != shape or given.dtype != DTYPES[real] or not given.flags.c_contiguous:
        require_room(DTYPES[real].itemsize * math.prod(shape), what)
    try:
        with np.errstate(over="raise"):
            array = np.require(np.broadcast_to(given, shape), DTYPES[real], ["C", "ALIGNED"])
    except ValueError:
        raise WiringError(f"{what}: expected shape {shape}, but got {given.shape}.") from None
    except FloatingPointError:
        raise WiringError(f"{what}: some values are too large for {DTYPES[real]}.") from None
    return array.reshape(-1).view(real).reshape(*shape, 2)


def pairs_for(output: _core.Output, values: Any) -> NDArray[Any]:
    """The values as that output holds them."""
    names = [axis.name for axis in output.axes]
    shape = tuple(axis.size for axis in output.axes if axis.name != AXIS)
    pairs = as_pairs(values, output.dtype, shape, f'"{output.name}"')
    return np.ascontiguousarray(np.moveaxis(pairs, -1, names.index(AXIS)))


def source(
    values: Any, axes: list[_core.Axis], name: str, real: str, settable: bool
) -> _core.Output:
    shape = tuple(axis.size for axis in axes)
    pairs = as_pairs(values, real, shape, f'"{name}"' if name else "A complex array")
    all_axes = [*axes, _core.Axis(AXIS, 2, None, None)]
    return _core.source_of(pairs, getattr(_core.DType, real), all_axes, name, settable)
