"""Outputs, the nodes that compute them, and the arithmetic that wires them together."""

from __future__ import annotations

import copyreg
import math
import os
from collections.abc import Iterable, Mapping
from functools import partial, reduce
from numbers import Number
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gna import _core
from gna.base.errors import Unsupported, WiringError
from gna.base.runtime import check_gpu
from gna.base.spelling import ByName, Entry, advice
from gna.graph import complex_arrays, convert, dlpack, printing
from gna.graph.axes import Axis, as_array, as_caption, as_names, as_numbers, plain
from gna.graph.entries import Chosen, by_position, position, selection
from gna.graph.histograms import is_histogram
from gna.graph.services import services
from gna.graph.settings import as_settings
from gna.graph.traversal import given_name
from gna.graph.values import beside, histogram_beside, source, visible


class Output:
    """An array with named axes that is computed when it is read. Operands align by axis name.

    label, unit: text for plots, which can be set. Selections keep them, and arithmetic does not.

    >>> import gna
    >>> x = gna.constant([1.0, 2.0], axes="row")
    >>> (x * gna.constant([10.0, 20.0], axes="column")).sum("row").data
    array([30., 60.])
    """

    __slots__ = ("__weakref__", "_constrained", "_fits", "_key", "_raw", "label", "unit")
    __pandas_priority__ = 5000  # pandas then leaves `frame * output` to us. A DataFrame has 4000.

    def __init__(self, raw: _core.Output) -> None:
        self._raw = raw
        self._key = raw.key
        self._fits: dict[Any, Any] = {}
        self._constrained: set[Output] = set()
        self.label = self.unit = ""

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
        return tuple(axis.name for axis in visible(self._raw.axes))

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of an open axis is a result, so asking for it evaluates."""
        return tuple(axis.size for axis in visible(self._raw.closed_axes()))

    @property
    def _is_open(self) -> bool:
        return any(axis.open for axis in self._raw.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.axes)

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

    def named(self, name: str, *, label: str = "", unit: str = "") -> Output:
        """Name the node, for messages and drawings, and return this output."""
        self.label, self.unit = as_caption(label or self.label, unit or self.unit, f'"{name}"')
        self._raw.node.name = name
        return self

    def _captioned_like(self, other: Output) -> Output:
        self.label, self.unit = other.label, other.unit
        return self

    def _over(self, axes: Iterable[str | Iterable[str]]) -> list[str]:
        return [name for given in axes for name in as_names(given)] if axes else list(self.axes)

    def sum(self, *axes: str | Iterable[str]) -> Output:
        """The sum over these axes, or over all."""
        return _reduced(self, self._over(axes), "sum")

    def mean(self, *axes: str | Iterable[str]) -> Output:
        """The mean over these axes, or over all."""
        over = self._over(axes)
        if self._is_open:
            ones = apply("Where", self, 1.0, 1.0)
            return (self.astype("float64").sum(over) / ones.sum(over))._captioned_like(self)
        total = self.sum(over)
        if not (count := math.prod(self.axis(name).size for name in set(over))):
            raise WiringError(f'"{self.name}" is empty, and so has no mean.')
        return (total / count)._captioned_like(self)

    def max(self, *axes: str | Iterable[str]) -> Output:
        """The greatest entry along these axes, or of all. It is NaN if any entry is."""
        return _reduced(self, self._over(axes), "max")._captioned_like(self)

    def min(self, *axes: str | Iterable[str]) -> Output:
        """The least entry along these axes, or of all. It is NaN if any entry is."""
        return _reduced(self, self._over(axes), "min")._captioned_like(self)

    def sel(self, **entries: Chosen) -> Output:
        """Entries by label or position. A single one drops its axis; a list or a slice keeps it.

        Along an axis with edges, a float chooses the bin that holds it, and a slice of floats the
        bins whose centres it holds. A selection that is one stretch of this output's memory shares
        it.

        >>> import gna
        >>> x = gna.constant([10.0, 20.0, 30.0], gna.Axis("E", edges=[0, 2, 4, 6]))
        >>> x.sel(E=2).value, x.sel(E=2.5).value, x.sel(E=slice(2.0, 6.0)).data
        (30.0, 20.0, array([20., 30.]))
        """
        result = self
        for name, chosen in entries.items():
            single = isinstance(chosen, str) or not isinstance(chosen, Iterable | slice)
            if self._is_open and (name == self.axes[0] or not single):
                raise WiringError("Of a column, select one entry of a row. For rows, use gna.take.")
            axis = self.axis(name)
            if self._is_open:
                result = apply("Field", result, over=name, entry=position(axis, chosen))
            elif isinstance(chosen, str) or not isinstance(chosen, Iterable | slice):
                result = apply("Select", result, over=name, entries=position(axis, chosen))
            else:
                positions, kept = selection(axis, chosen)
                result = apply("Select", result, over=name, entries=positions, to=kept)
        return result._captioned_like(self)

    def _only_axis(self, what: str) -> Axis:
        if len(axes := self.axes) == 1:
            return self.axis(axes[0])
        if not axes:
            raise Unsupported(f'{what} needs one axis, but "{self.name}" is a single number.')
        raise Unsupported(
            f'{what} needs one axis, but "{self.name}" has {axes}. Name the axis, as in'
            f' .sel({axes[0]}=0) or .axis("{axes[0]}").size.'
        )

    def __len__(self) -> int:
        return self._only_axis("len()").size

    def __getitem__(self, key: Any) -> Output:
        """Along the only axis: by position as in NumPy, and by label or value as `sel` does."""
        if isinstance(key, Output):
            raise Unsupported(
                "An output cannot be an index. For positions, use gna.take. For a condition, use"
                " gna.where, or index with its values: x[condition.data > 0]."
            )
        if self._is_open:
            raise Unsupported("A column cannot be indexed. For rows, use gna.take.")
        axis = self._only_axis("Indexing")
        return self.sel(**{axis.name: by_position(axis, key)})

    def rename(self, names: Mapping[str, str | Axis]) -> Output:
        """The same values under other axis names, or along other axes of the same sizes."""
        new = [to if isinstance(to, str) else to.name for to in names.values()]
        result = apply("Rename", self, over=list(names), to=new)
        for to in names.values():
            if isinstance(to, Axis):
                result = apply("Rename", result, over=to.name, to=to)
        return result._captioned_like(self)

    def transpose(self, *axes: str) -> Output:
        """The same array with these axes first."""
        return apply("Transpose", self, order=axes)._captioned_like(self)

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
        return services.draw(self, path, **options)

    def plot(self, path: str | os.PathLike[str] | None = None, **options: Any) -> Any:
        """The values on labelled axes, by matplotlib. See docs/seeing.md."""
        if self._raw.is_complex:
            raise complex_arrays.refuse("A plot")
        return services.plot(self, path, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the values with their axes, in the format that the name's ending says."""
        services.save(path, self)

    def to_xarray(self) -> Any:
        return convert.to_xarray(*self._described(), (self.label, self.unit))

    def to_pandas(self) -> Any:
        return convert.to_pandas(*self._described())

    def _described(self) -> tuple[NDArray[Any], list[Axis], str | None]:
        return self.data, [*map(self.axis, self.axes)], given_name(self._raw.node) or None

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise WiringError(
            f'"{self.name}" is an output of a graph, not an array. Read its .data, or stay in the'
            " graph with gna's own functions."
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return services.ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return services.array_function(function, arguments, options)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            # xarray asks for this, and without it would take an output for a bare array.
            if name == "dims":
                raise Unsupported(
                    f'"{self.name}" has .axes, not .dims. To compute with a DataArray, put the'
                    " output first, or make the DataArray a gna.constant."
                )
            raise AttributeError(f"An output has no attribute {name!r}.", name=name, obj=self)

    def item(self) -> Any:
        """The present value of its only element, as a Python number."""
        if self.size != 1:
            raise Unsupported(f'"{self.name}" has {self.size} values, not one. Read its .data.')
        return self.data.item()

    def __float__(self) -> float:
        if self._raw.is_complex:
            raise complex_arrays.refuse("float()")
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item() if self.dtype.kind in "iu" else float(self))

    def __complex__(self) -> complex:
        return complex(self.item())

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

    def __mod__(self, other: Operand) -> Output:
        return apply("Remainder", self, other)

    def __rmod__(self, other: Operand) -> Output:
        return apply("Remainder", other, self)

    def __floordiv__(self, other: Operand) -> Output:
        return floor_divide(self, other)

    def __rfloordiv__(self, other: Operand) -> Output:
        return floor_divide(other, self)

    def __matmul__(self, other: Operand) -> Output:
        return cast(Output, services.matmul(self, other))

    def __rmatmul__(self, other: Operand) -> Output:
        return cast(Output, services.matmul(other, self))

    def __and__(self, other: Operand) -> Output:
        return logical("Minimum", *_conditions("&", self, other))

    def __or__(self, other: Operand) -> Output:
        return logical("Maximum", *_conditions("|", self, other))

    def __xor__(self, other: Operand) -> Output:
        return logical("NotEqual", *_conditions("^", self, other))

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> Output:
        return apply("Equal", *_conditions("~", self), 0.0)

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

    def __pos__(self) -> Output:
        return self

    def __abs__(self) -> Output:
        return apply("Abs", self)

    def __eq__(self, other: object) -> Any:
        return _compared(self, other, True)

    def __ne__(self, other: object) -> Any:
        return _compared(self, other, False)

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return printing.in_one_line(self._raw, type(self).__name__, self.unit)

    def __str__(self) -> str:
        return printing.in_full(self._raw, type(self).__name__, self.unit)

    def __format__(self, form: str) -> str:
        return format(self.item(), form) if form else str(self)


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
            return super().__getattr__(name)  # type: ignore[misc]
        Output.__init__(self, _equality(*self._sides)._raw)
        return object.__getattribute__(self, name)

    def __reduce__(self) -> Any:
        return copyreg.dispatch_table[Output](Output(self._raw))


class Ports(ByName[Entry]):
    kind = "port"


class Input:
    """Where `source >> node.inputs[name]` connects."""

    def __init__(self, node: _core.Node, position: int) -> None:
        self._node, self._position = node, position

    def __rrshift__(self, source: Output | float) -> None:
        (raw,) = operands(source)
        self._node.bind(self._position, raw)


class Node:
    """A transformation applied to inputs. Types are checked as soon as all of them are bound.

    >>> import gna
    >>> node = gna.Node("Exp")
    >>> gna.constant([0.0], axes="x") >> node.inputs["x"]
    >>> node.outputs["result"].data
    array([1.])
    """

    def __init__(self, kind: str, name: str = "", **attributes: Any) -> None:
        self._raw = _core.Node(kind, as_settings(attributes), name)

    @classmethod
    def _of(cls, raw: _core.Node) -> Node:
        node = cls.__new__(cls)
        node._raw = raw
        return node

    @property
    def name(self) -> str:
        return self._raw.name

    @property
    def kind(self) -> str:
        """The name of its transformation."""
        return self._raw.kind

    @property
    def inputs(self) -> dict[str, Input]:
        return Ports(((name, Input(self._raw, k)) for k, name in enumerate(self._raw.input_names)))

    @property
    def outputs(self) -> dict[str, Output]:
        return Ports(zip(self._raw.output_names, map(Output, self._raw.outputs()), strict=True))

    @property
    def tainted(self) -> bool:
        """Whether the next read will run it."""
        return self._raw.tainted

    @property
    def calls(self) -> int:
        """How often it has run."""
        return self._raw.calls

    @property
    def device(self) -> str:
        return self._raw.device

    @property
    def function(self) -> str:
        return self._raw.function

    def switch_function(self, name: str) -> None:
        """Run "main" on the CPU, "gpu", or any other function that the transformation has."""
        if name != "gpu" or check_gpu():
            self._raw.switch_function(name)

    @property
    def frozen(self) -> bool:
        return self._raw.frozen

    def freeze(self) -> None:
        """Evaluate now, and keep these values whatever changes upstream."""
        if not self.frozen:
            services.require_freezable(self._raw)
            self._raw.freeze()
            services.frozen_or_thawed(self._raw)

    def unfreeze(self) -> None:
        if self.frozen:
            self._raw.unfreeze()
            services.frozen_or_thawed(self._raw)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._raw.id == other._raw.id

    def __hash__(self) -> int:
        return self._raw.id

    def __repr__(self) -> str:
        return f"<Node {self.name!r}: {self.kind} on {self.device}>"


def require_axis(x: Output, name: str) -> None:
    if name not in x.axes:
        raise WiringError(f'"{x.name}" has no axis "{name}". {advice(name, x.axes)}')


def floor_divide(a: Operand, b: Operand) -> Output:
    """So that a = (a // b) b + a % b, which floor(a / b) misses where the quotient is rounded."""
    x, y = map(Output, operands(a, b))
    return apply("Where", y, apply("Floor", (x - x % y) / y + 0.5), x / y)


def logical(kind: str, a: Operand, b: Operand) -> Output:
    """A map of two conditions, each of which holds where it is not zero."""
    return apply(kind, *(Output(x) != 0.0 for x in operands(a, b)))


def _conditions(symbol: str, *given: Operand) -> tuple[Operand, ...]:
    for x in given:
        if isinstance(x, Output) and x._raw.dtype in ("int32", "int64"):
            raise Unsupported(
                f'{symbol} joins conditions and not bits, but "{x.name}" holds integers. Compare'
                " it first, as in (x != 0)."
            )
    return given


def _reduced(x: Output, over: list[str], by: str) -> Output:
    if not x._is_open:
        return apply(by.capitalize(), x, over=over)
    fields = list(over)
    for name in fields:
        require_axis(x, name)
    if x.axes[0] in fields:
        fields.remove(x.axes[0])
        total = apply("ReduceRows", x, by=by)
        return _reduced(total, fields, by) if fields else total
    join = partial(apply, {"sum": "Add", "min": "Minimum", "max": "Maximum"}[by])
    for name in fields:
        entries = (apply("Field", x, over=name, entry=k) for k in range(x.axis(name).size))
        x = reduce(join, entries)
    return x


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


def _both_parts(x: Output) -> Output:
    return Output(_core.as_complex(x._raw))


def operands(*given: Operand) -> list[_core.Output]:
    """Outputs as they are, and numbers and arrays as constants."""

    def raw(operand: Operand) -> _core.Output:
        if type(operand) is float:
            return _core.number(operand)
        if isinstance(operand, Output):
            return operand._raw
        if hasattr(operand, "dims"):  # an xarray, which names its own axes
            return source(operand, None, None, settable=False)
        others = [x._raw for x in given if isinstance(x, Output)]
        if is_histogram(operand):
            return histogram_beside(operand, others)
        imaginary = complex_arrays.is_complex(operand)
        values = (as_array if imaginary else as_numbers)(operand, "An operand")
        if values.ndim == 0 and not imaginary:
            return _core.number(float(values))
        return beside(values, others, operand)

    return [raw(operand) for operand in given]


def apply_all(kind: str, *inputs: Operand, **attributes: Any) -> list[Output]:
    raw = operands(*inputs)
    settings = as_settings(attributes) if attributes else attributes
    return [Output(result) for result in _core.apply(kind, raw, settings)]


def apply(kind: str, *inputs: Operand, **attributes: Any) -> Output:
    return apply_all(kind, *inputs, **attributes)[0]


def wire(kind: str, *inputs: Operand, **attributes: Any) -> Any:
    """Apply any registered transformation, a plugin's too. Several outputs come as a tuple.

    >>> wire("Add", 1.0, 2.0).data
    array(3.)
    """
    outputs = apply_all(kind, *inputs, **attributes)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)
