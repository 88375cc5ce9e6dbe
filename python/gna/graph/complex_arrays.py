"""Which transformation an operation on complex arrays becomes.

A complex array is a real one with a hidden axis of two parts. Linear transformations pass that
through. Others have a complex form, or are refused: they would treat each part by itself.
"""

from __future__ import annotations

import math
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import _core
from gna.base.errors import WiringError
from gna.base.resources import require_room
from gna.base.runtime import precision
from gna.graph.axes import as_array

AXIS = "#complex"
DTYPES: dict[str, np.dtype[Any]] = {
    "float32": np.dtype("complex64"),
    "float64": np.dtype("complex128"),
}
NO_COLUMNS = "A column cannot be complex. Keep the real and imaginary parts in two columns."

_OWN = {
    *("Complex", "RealPart", "ImaginaryPart", "Conjugate", "Angle", "ComplexAbs", "ComplexExp"),
    *("ComplexLog", "ComplexPower", "ComplexMultiply", "ComplexDivide", "FFT", "InverseFFT"),
}
_LINEAR_IN_FIRST = {
    *("Negate", "Sum", "Select", "Rename", "Transpose", "Take", "Snapshot", "CumulativeSum"),
    *("Cast", "Resample", "Divide"),
}
_LINEAR_IN_EACH = {"Multiply", "Contract"}
_ALIKE_FROM = {"Add": 0, "Subtract": 0, "Stack": 0, "Concatenate": 0, "Where": 1, "Switch": 1}
_FORMS = {name: "Complex" + name for name in ("Multiply", "Divide", "Abs", "Exp", "Log")}


def passes(kind: str) -> bool:
    """Whether a node that is wired by hand may take a complex array."""
    return kind in _OWN or kind in _LINEAR_IN_FIRST - {"Divide"} or kind.startswith("Radar")


def refuse(what: str) -> WiringError:
    return WiringError(f"{what} takes real numbers. Give it .real, .imag, .angle() or abs().")


def require_real(output: _core.Output, what: str) -> None:
    if output.is_complex:
        raise refuse(what)


def promoted(x: _core.Output, beside: _core.Output | None = None) -> _core.Output:
    """A number or a parameter takes the precision of the array beside it, as it does when real."""
    if x.is_complex:
        return x
    adopts = beside is not None and x.node.kind in ("Number", "Parameter")
    with precision(beside.dtype) if beside and adopts else nullcontext():
        return _core.apply("Complex", [x, _core.number(0)], {})[0]


def applied(kind: str, inputs: list[_core.Output], settings: dict[str, Any]) -> list[_core.Output]:
    """As `_core.apply`, where some of the inputs are complex."""
    if any(axis.open for x in inputs for axis in x.axes):
        raise WiringError(NO_COLUMNS)
    places = [k for k, x in enumerate(inputs) if x.is_complex]
    if kind in _ALIKE_FROM and places[0] >= (first := _ALIKE_FROM[kind]):
        inputs = inputs[:first] + [promoted(x, inputs[places[0]]) for x in inputs[first:]]
    elif kind in _LINEAR_IN_FIRST and places == [0] or kind in _LINEAR_IN_EACH and not places[1:]:
        pass
    elif kind == "Contract":
        product = inputs[0]
        for factor in inputs[1:]:
            (product,) = _core.apply("ComplexMultiply", [product, factor], {})
        kind, inputs, settings = "Sum", [product], {"over": settings["over"]}
    elif kind == "Sqrt" or (kind == "Power" and places == [0]):
        kind, inputs = "ComplexPower", [*inputs, _core.number(0.5)][:2]
    elif kind in _FORMS:
        kind = _FORMS[kind]
    elif kind in _LINEAR_IN_FIRST or not passes(kind):
        raise refuse(kind + " there" * (kind in {*_LINEAR_IN_FIRST, *_ALIKE_FROM, "Power"}))
    return _core.apply(kind, inputs, settings)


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


def standing_for(new: _core.Output, old: _core.Output) -> _core.Output:
    if new.is_complex and not old.is_complex:
        raise refuse(f'The place of "{old.name}"')
    return promoted(new) if old.is_complex else new
