"""The arrays of a graph, and the arithmetic that wires them together."""

from __future__ import annotations

import copyreg
import math
import os
from collections.abc import Iterable, Mapping
from numbers import Integral, Number
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gna import _core
from gna.base.errors import WiringError
from gna.base.spelling import advice
from gna.graph import complex_arrays, dlpack
from gna.graph.axes import Array, Axis, as_array, as_names, as_numbers, described, plain
from gna.graph.labels import by_label, is_pandas
from gna.graph.node import Node, as_settings


class Output:
    """An array with named axes that is computed when it is read. Operands align by axis name.

    >>> import gna
    >>> x = gna.constant([1.0, 2.0], axes="row")
    >>> (x * gna.constant([10.0, 20.0], axes="column")).sum("row").data
    array([30., 60.])
    """

    __slots__ = ("__weakref__", "_constrained", "_key", "_minimisers", "_raw")
    __array_ufunc__ = None  # NumPy then leaves `array * output` to us.
    __pandas_priority__ = 5000  # And so does pandas, whose highest is a DataFrame's 4000.

    def __init__(self, raw: _core.Output) -> None:
        self._raw = raw
        self._key = raw.key
        self._minimisers: dict[tuple[Output, ...], _core.Minimiser] = {}
        self._constrained: set[Output] = set()

    @property
    def data(self) -> NDArray[Any]:
        """The values, in the order of `axes`. The array is read-only and never changes."""
        return self._raw.data()

    def evaluate(self) -> None:
        """Compute the values and wait for them, but leave them on their device."""
        self._raw.evaluate()

    @property
    def value(self) -> Any:
        """Like `data`, but a float for a single number. A variable's can be set."""
        return plain(self.data)

    @value.setter
    def value(self, values: ArrayLike) -> None:
        raise WiringError(f'"{self.name}" cannot be set. Only a gna.variable or a Parameter can.')

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in _visible(self._raw.axes))

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of an open axis is a result, so asking for it evaluates."""
        return tuple(axis.size for axis in _visible(self._raw.closed_axes()))

    @property
    def _is_open(self) -> bool:
        return any(axis.open for axis in self._raw.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        real = self._raw.dtype
        return complex_arrays.DTYPES[real] if self._raw.is_complex else np.dtype(real)

    @property
    def real(self) -> Output:
        return apply("RealPart", self) if self._raw.is_complex else self

    @property
    def imag(self) -> Output:
        return apply("ImaginaryPart", _both_parts(self))

    def conj(self) -> Output:
        return apply("Conjugate", self) if self._raw.is_complex else self

    def angle(self) -> Output:
        """The phase of complex values, from -pi to pi."""
        return apply("Angle", _both_parts(self))

    @property
    def name(self) -> str:
        return self._raw.name

    @property
    def node(self) -> Node:
        return Node._of(self._raw.node)

    def axis(self, name: str) -> Axis:
        for axis in self._raw.axes:
            if axis.name == name:
                return Axis._of(self._raw.closed_axes()[0] if axis.open else axis)
        raise WiringError(f'"{self.name}" has no axis "{name}". {advice(str(name), self.axes)}')

    def named(self, name: str) -> Output:
        """Name the node, for messages and drawings, and return this output."""
        self._raw.node.name = name
        return self

    def sum(self, *axes: str | Iterable[str]) -> Output:
        """The sum over these axes, or over all."""
        over = [name for given in axes for name in as_names(given)] if axes else self.axes
        if self._is_open:
            from gna.graph.open_axes import summed

            return summed(self, over)
        return apply("Sum", self, over=over)

    def sel(self, **entries: str | int | slice | Iterable[str | int]) -> Output:
        """Entries by label or position. A single one drops its axis; a list or a slice keeps it.

        A selection that is one stretch of this output's memory shares it.
        """
        result = self
        for name, chosen in entries.items():
            single = isinstance(chosen, str) or not isinstance(chosen, Iterable | slice)
            if self._is_open and (name == self.axes[0] or not single):
                raise WiringError("Of a column, select one entry of a row. For rows, use gna.take.")
            axis = self.axis(name)
            if self._is_open:
                result = apply("Field", result, over=name, entry=_position(axis, chosen))
            elif isinstance(chosen, str) or not isinstance(chosen, Iterable | slice):
                result = apply("Select", result, over=name, entries=_position(axis, chosen))
            else:
                positions, kept = _selection(axis, chosen)
                result = apply("Select", result, over=name, entries=positions, to=kept)
        return result

    def rename(self, names: Mapping[str, str | Axis]) -> Output:
        """The same values under other axis names, or along other axes of the same sizes."""
        new = [to if isinstance(to, str) else to.name for to in names.values()]
        result = apply("Rename", self, over=list(names), to=new)
        for to in names.values():
            if isinstance(to, Axis):
                result = apply("Rename", result, over=to.name, to=to)
        return result

    def transpose(self, *axes: str) -> Output:
        """The same array with these axes first."""
        return apply("Transpose", self, order=axes)

    def astype(self, dtype: DTypeLike) -> Output:
        """In "float32", "float64", "int32", "int64", "uint8", "complex64" or "complex128".

        A cast that overflows or underflows is an error, and so is one that would drop a fraction.
        """
        wanted = np.dtype(dtype)
        if wanted in complex_arrays.DTYPES.values():
            return _both_parts(apply("Cast", self, dtype=f"float{4 * wanted.itemsize}"))
        if self._raw.is_complex:
            raise complex_arrays.refuse(f"A cast to {wanted}")
        return apply("Cast", self, dtype=wanted.name)

    def draw(self, path: str | os.PathLike[str] | None = None, **options: Any) -> Any:
        """The graph behind this output, as a file or for a notebook. See docs/seeing.md."""
        from gna.inspection.draw import draw

        return draw(self, path, **options)

    def plot(self, path: str | os.PathLike[str] | None = None, **options: Any) -> Any:
        """The values on labelled axes, by matplotlib. See docs/seeing.md."""
        from gna.inspection.plot import plot

        if self._raw.is_complex:
            raise complex_arrays.refuse("A plot")
        return plot(self, path, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the values with their axes, in the format that the name's ending says."""
        from gna.io.saving import save

        save(path, self)

    def to_xarray(self) -> Any:
        from gna.graph.convert import to_xarray

        return to_xarray(self)

    def to_pandas(self) -> Any:
        from gna.graph.convert import to_pandas

        return to_pandas(self)

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise WiringError(
            f'"{self.name}" is an output of a graph, not an array. Read its .data, or stay in the'
            " graph with gna's own functions."
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.device_of(self._raw)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The memory itself, where it was computed. It never changes, and must not be changed."""
        return dlpack.lend(self._raw, dl_device, copy)

    def __add__(self, other: Operand) -> Output:
        return apply("Add", self, other)

    def __radd__(self, other: Operand) -> Output:
        return apply("Add", other, self)

    def __sub__(self, other: Operand) -> Output:
        return apply("Subtract", self, other)

    def __rsub__(self, other: Operand) -> Output:
        return apply("Subtract", other, self)

    def __mul__(self, other: Operand) -> Output:
        return apply("Multiply", self, other)

    def __rmul__(self, other: Operand) -> Output:
        return apply("Multiply", other, self)

    def __truediv__(self, other: Operand) -> Output:
        return apply("Divide", self, other)

    def __rtruediv__(self, other: Operand) -> Output:
        return apply("Divide", other, self)

    def __pow__(self, other: Operand) -> Output:
        return apply("Power", self, other)

    def __rpow__(self, other: Operand) -> Output:
        return apply("Power", other, self)

    def __lt__(self, other: Operand) -> Output:
        return apply("Less", self, other)

    def __le__(self, other: Operand) -> Output:
        return apply("LessEqual", self, other)

    def __gt__(self, other: Operand) -> Output:
        return apply("Less", other, self)

    def __ge__(self, other: Operand) -> Output:
        return apply("LessEqual", other, self)

    def __bool__(self) -> bool:
        raise WiringError(
            f'"{self.name}" is part of a graph, and neither true nor false. Use gna.where, or test'
            ' its .value; to ask whether there is an output, write "is not None".'
        )

    def __neg__(self) -> Output:
        return apply("Negate", self)

    def __abs__(self) -> Output:
        return apply("Abs", self)

    def __eq__(self, other: object) -> Any:
        return _compared(self, other, True)

    def __ne__(self, other: object) -> Any:
        return _compared(self, other, False)

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        try:
            axes = ", ".join(described(_visible(self._raw.axes)))
        except WiringError:
            return f"<Output {self.name!r}, not wired yet>"
        return f"<{type(self).__name__} {self.name!r}: {self.dtype} ({axes})>"


Operand: TypeAlias = Output | ArrayLike


class _Comparison(Output):
    """`a == b` or `a != b` of two outputs. Its truth is whether they are the same output.

    Lists and dicts ask for no more than that, so it is wired only when it is used as an output.
    """

    __slots__ = ("_sides",)

    def __init__(self, a: Output, b: Output, equal: bool) -> None:
        self._sides = a, b, equal

    def __bool__(self) -> bool:
        a, b, equal = self._sides
        return (a._key == b._key) == equal

    def __getattr__(self, name: str) -> Any:
        if name not in Output.__slots__:
            raise AttributeError(f"An output has no attribute {name!r}.")
        Output.__init__(self, _equality(*self._sides)._raw)
        return object.__getattribute__(self, name)

    def __reduce__(self) -> Any:
        return copyreg.dispatch_table[Output](Output(self._raw))


def _equality(a: Output, b: Operand, equal: bool) -> Output:
    x, y = map(Output, operands(a, b))
    if not (x._raw.is_complex or y._raw.is_complex):
        return apply("Equal" if equal else "NotEqual", x, y)
    same = _equality(x.real, y.real, True) * _equality(x.imag, y.imag, True)
    return same if equal else 1 - same


def _compared(a: Output, b: Any, equal: bool) -> Any:
    if isinstance(b, Output):
        return _Comparison(a, b, equal)
    is_numbers = isinstance(b, Number | list | tuple) or hasattr(b, "__array__")
    return _equality(a, b, equal) if is_numbers and not isinstance(b, str) else NotImplemented


def _visible(axes: list[_core.Axis]) -> list[_core.Axis]:
    return [axis for axis in axes if axis.name != complex_arrays.AXIS]


def _both_parts(x: Output) -> Output:
    return Output(complex_arrays.promoted(x._raw))


def _position(axis: Axis, entry: object) -> int:
    labels = axis.labels or ()
    if str(entry) in labels:
        return labels.index(str(entry))
    if isinstance(entry, Integral) and -axis.size <= int(entry) < axis.size:
        return int(entry) % axis.size
    hint = advice(str(entry), labels) if labels else f"It has {axis.size}, without labels."
    raise WiringError(f'Axis "{axis.name}" has no entry {entry!r}. {hint}')


def _selection(axis: Axis, chosen: slice | Iterable[str | int]) -> tuple[Array, Axis]:
    """The positions, and their axis. Neighbouring bins keep their edges."""
    if not isinstance(chosen, slice):
        positions = np.array([_position(axis, entry) for entry in chosen], int)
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


def _beside(values: NDArray[Any], others: list[Output], given: Operand) -> _core.Output:
    """The array of an operand, along the axes of the outputs that it is combined with."""
    if any(other._is_open for other in others):
        if values.dtype.kind == "c":
            raise WiringError(complex_arrays.NO_COLUMNS)
        raise WiringError("Beside a column, an array must be a column too. Add it to the table.")
    choices = {x.axes: _visible(x._raw.axes) for x in others if x.shape == values.shape}
    if values.ndim == 0:
        choices = {(): []}
    elif not choices and values.ndim == 1:
        every = [axis for other in others for axis in _visible(other._raw.axes)]
        choices = {(axis.name,): [axis] for axis in every if axis.size == values.size}
    if len(choices) != 1:
        raise WiringError(
            f"The axes of an array of shape {values.shape} do not follow from the other operands."
            " Name them with gna.constant(values, axes=...)."
        )
    axes = choices.popitem()[1]
    if is_pandas(given):
        values = by_label(given, [*map(Axis._of, axes)], "An operand").astype(values.dtype)
    narrow = bool(others) and all(other._raw.dtype == "float32" for other in others)
    dtype = _core.DType.float32 if narrow else _core.DType.float64
    if values.dtype.kind == "c":
        return complex_arrays.source(values, axes, "", dtype.name, False)
    return _core.source(values, axes, "", dtype, False)


def operands(*given: Operand) -> list[_core.Output]:
    """Outputs as they are, and numbers and arrays as constants."""

    def convert(operand: Operand) -> _core.Output:
        if type(operand) is float:
            return _core.number(operand)
        if isinstance(operand, Output):
            return operand._raw
        if hasattr(operand, "dims"):  # an xarray, which names its own axes
            from gna.graph.sources import constant

            return constant(operand)._raw
        imaginary = complex_arrays.is_complex(operand)
        values = (as_array if imaginary else as_numbers)(operand, "An operand")
        if values.ndim == 0 and not imaginary:
            return _core.number(float(values))
        return _beside(values, [other for other in given if isinstance(other, Output)], operand)

    return [convert(operand) for operand in given]


def apply_all(kind: str, *inputs: Operand, **attributes: Any) -> list[Output]:
    raw = operands(*inputs)
    wiring = complex_arrays.applied if any(x.is_complex for x in raw) else _core.apply
    return [Output(result) for result in wiring(kind, raw, as_settings(attributes))]


def apply(kind: str, *inputs: Operand, **attributes: Any) -> Output:
    return apply_all(kind, *inputs, **attributes)[0]


def wire(kind: str, *inputs: Operand, **attributes: Any) -> Any:
    """Apply any registered transformation, a plugin's too. Several outputs come as a tuple.

    >>> wire("Add", 1.0, 2.0).data
    array(3.)
    """
    outputs = apply_all(kind, *inputs, **attributes)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)
