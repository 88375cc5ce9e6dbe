"""Where values enter a graph: constants, variables and parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gna import _core
from gna.base.errors import WiringError
from gna.graph import complex_arrays
from gna.graph.axes import (
    Array,
    AxesLike,
    Axis,
    as_array,
    as_caption,
    as_numbers,
    is_several,
    plain,
    shaped,
)
from gna.graph.convert import caption_of
from gna.graph.dlpack import borrow, is_on_gpu
from gna.graph.dtypes import as_dtype, converted
from gna.graph.labels import by_label, is_data_array, is_labelled
from gna.graph.output import Output
from gna.graph.values import complex_source, labelled_by, refuse_rounding, shaped_by, source

MAX_CHOICES = 1000

Source = TypeVar("Source", bound=Output)

# By node id. Labels, units and correlations between parameters live on the Python objects.
_living: WeakValueDictionary[int, Parameter] = WeakValueDictionary()


class Variable(Output):
    """A source whose values can be set. New values taint what is downstream."""

    __slots__ = ("_is_complex", "_shape", "_source")

    def __init__(self, raw: _core.Output) -> None:
        super().__init__(raw)
        self._source = cast("_core.Source", raw.node)
        self._shape, self._is_complex = super().shape, raw.is_complex

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def value(self) -> Any:
        """A float, or a read-only array. Assign a whole new value to change it."""
        return plain(self.data)

    @value.setter
    def value(self, values: ArrayLike) -> None:
        if type(values) is not float or self._is_complex:
            if is_on_gpu(values):
                axes = [self.axis(name) for name in self.axes]
                given = borrow(values, axes, self.name, settable=False)
                self._source.take_from(_core.alike_in_parts(given, self._raw))
                return
            if is_labelled(values):
                values = by_label(values, [*map(self.axis, self.axes)], f'"{self.name}"')
            if self._is_complex:
                pairs = complex_arrays.pairs_for(self._raw, values)
                narrow = pairs.dtype == np.float32
                (self._source.set_float32 if narrow else self._source.set)(pairs)
                return
            if self._takes_as_float32(values):
                self._source.set_float32(np.require(values, np.float32, ["C", "ALIGNED"]))
                return
            refuse_rounding(values, f'"{self.name}"')
        self._source.set(shaped(values, self._shape, f'"{self.name}"'))

    def _takes_as_float32(self, values: Any) -> bool:
        """Whether a detour through float64 can be spared."""
        narrow = type(values) is np.ndarray and values.dtype == np.float32 == self.dtype
        return narrow and values.shape == self._shape


def constant(
    values: ArrayLike,
    axes: AxesLike = None,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    label: str = "",
    unit: str = "",
) -> Output:
    """A fixed array, copied. Without `dtype`, it is held in float64 unless the values are float32.

    Complex values are held in complex128, unless they are complex64.

    `axes` is a name, an `Axis`, a mapping from names to labels, or a list of those. An xarray
    DataArray brings its own, and so does a histogram of hist or uproot, whose axes they rename. An
    array on the GPU, from CuPy, JAX or PyTorch, is used where it lies and not copied, so leave it
    unchanged. `label` and `unit` are text for plots.

    >>> constant([500.0, 1600.0], axes={"reactor": ["near", "far"]}).sel(reactor="far").data
    array(1600.)
    """
    raw = source(values, axes, name, False) if dtype is None else _typed(values, axes, name, dtype)
    return _captioned(Output(raw), values, label, unit)


def _captioned(output: Source, values: Any, label: str, unit: str) -> Source:
    own = caption_of(values) if is_data_array(values) else ("", "")
    output.label, output.unit = as_caption(label or own[0], unit or own[1], "An output")
    return output


def _typed(values: ArrayLike, axes: AxesLike, name: str | None, dtype: DTypeLike) -> _core.Output:
    what = f'"{name}"' if name else "A constant"
    if is_on_gpu(values):
        raise WiringError(f"{what}: an array on the GPU keeps its dtype. Cast it with astype.")
    if any(dtype == known for known in complex_arrays.DTYPES.values()):
        return complex_source(values, axes, name, False, np.dtype(dtype))
    held = as_dtype(dtype, what)
    values, axes = labelled_by(values, axes, what)
    rounded, raw_axes = shaped_by(values, axes, what)
    if held.name.startswith("float"):
        return _core.source(rounded, raw_axes, name or "", held, False)
    exact = converted(np.broadcast_to(np.asarray(values), rounded.shape), held.name, what)
    return _core.constant_of(exact, held, raw_axes, name or "")


def variable(
    values: ArrayLike,
    axes: AxesLike = None,
    name: str | None = None,
    *,
    label: str = "",
    unit: str = "",
) -> Variable:
    """Like a constant, but its `value` can be set. For data.

    After changing an array on the GPU in place, assign it again.
    """
    return _captioned(Variable(source(values, axes, name, settable=True)), values, label, unit)


class Parameter(Variable):
    """A number or array that a fit may vary.

    sigma: makes it constrained, around its first value. Like the value and the bounds, it is
        repeated to fill the axes.
    correlation: a matrix along the last axis, the same for each entry of the others.
    bounds: (lower, upper), either of which may be None.
    periodic: the bounds span one period, and values wrap around.
    choices: the only values that a single number can have, like (-1, 1). A fit tries each.
    fixed: fits leave it at its value. An array may have True or False for each element.
    label, unit: text for tables. Values are never converted.

    >>> power = Parameter("power", 1.0, sigma=0.02, axes={"reactor": ["near", "far"]})
    >>> power.value
    array([1., 1.])
    """

    __slots__ = ("_block", "_constraint_used", "_in_covariance", "_parameter", "_partly_fixed")

    def __init__(
        self,
        name: str,
        value: ArrayLike,
        *,
        sigma: ArrayLike | None = None,
        correlation: ArrayLike | None = None,
        bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
        periodic: bool = False,
        choices: ArrayLike | None = None,
        fixed: ArrayLike = False,
        axes: AxesLike = None,
        label: str = "",
        unit: str = "",
    ) -> None:
        if not isinstance(name, str) or not name:
            raise WiringError(f"A parameter's first argument is its name, not {name!r}.")
        what = f'Parameter "{name}"'
        as_caption(label, unit, what)
        values, raw_axes = shaped_by(value, axes, what)
        if bounds is not None and not (is_several(bounds) and len(bounds) == 2):
            raise WiringError(f"{what}: the bounds must be a pair, (lower, upper).")
        if not np.isscalar(periodic) or periodic not in (True, False):
            raise WiringError(f"{what}: `periodic` must be True or False, not {periodic!r}.")
        options = np.zeros(0) if choices is None else as_numbers(choices, f"{what}: the choices")
        if choices is not None and not (options.ndim == 1 and 0 < options.size <= MAX_CHOICES):
            raise WiringError(f"{what}: the choices must be a list of 1 to {MAX_CHOICES} numbers.")

        own = [*map(Axis._of, raw_axes)]

        def each(given: ArrayLike | None) -> list[float]:
            if given is None:
                return []
            return list(shaped(by_label(given, own, what), values.shape, what).ravel())

        if own:
            correlation = by_label(correlation, [own[-1], own[-1].primed], what, renames=True)
        matrix = [] if correlation is None else as_numbers(correlation, what).ravel().tolist()
        lower, upper = bounds or (None, None)
        raw = _core.Parameter(
            name,
            values,
            raw_axes,
            each(sigma),
            matrix,
            each(lower),
            each(upper),
            fixed is True,
            None,
            periodic,
            options.tolist(),
        )
        self._wrap(raw, label, unit)
        if not isinstance(fixed, bool):
            self.fixed = fixed

    def _wrap(self, raw: _core.Parameter, label: str = "", unit: str = "") -> None:
        super().__init__(raw.outputs()[0])
        self._parameter, self.label, self.unit = raw, label, unit
        self._block: Block | None = None
        self._constraint_used = self._in_covariance = False
        self._partly_fixed: NDArray[np.bool_] | None = None
        _living[raw.id] = self

    @classmethod
    def _of(cls, raw: _core.Parameter) -> Parameter:
        """The user's own object for a node, if that still exists."""
        if (parameter := _living.get(raw.id)) is None:
            parameter = cls.__new__(cls)
            parameter._wrap(raw)
        return parameter

    def _shaped(self, values: list[float]) -> Any:
        array = np.reshape(values, self._shape)
        array.setflags(write=False)
        return plain(array)

    @property
    def element_names(self) -> list[str]:
        """Such as "power[far]", in the order of the flattened values."""
        return self._parameter.element_names()

    @property
    def central(self) -> Any:
        """The centre of the constraint. Pull terms follow it when it is set."""
        return Variable(self._parameter.central).value

    @central.setter
    def central(self, values: ArrayLike) -> None:
        Variable(self._parameter.central).value = values

    @property
    def sigma(self) -> Any:
        """None if the parameter is free."""
        sigma = self._parameter.sigma
        return self._shaped(sigma) if sigma else None

    @property
    def correlation(self) -> Array | None:
        matrix = self._parameter.correlation
        return np.reshape(matrix, (self._shape[-1], -1)) if matrix else None

    @property
    def bounds(self) -> tuple[Any, Any]:
        """Infinite where there are none."""
        return self._shaped(self._parameter.lower), self._shaped(self._parameter.upper)

    @property
    def periodic(self) -> bool:
        return self._parameter.periodic

    @property
    def choices(self) -> tuple[float, ...] | None:
        """None unless the parameter is discrete."""
        return tuple(self._parameter.choices) or None

    @property
    def fixed(self) -> bool:
        """Whether all its elements are. Set it to True or False, or to one for each element."""
        return self._parameter.fixed

    @fixed.setter
    def fixed(self, fixed: ArrayLike) -> None:
        what = f'Parameter "{self.name}": `fixed`'
        given = by_label(fixed, [*map(self.axis, self.axes)], what)
        if not np.isin(as_array(given, what), (0, 1)).all():
            raise WiringError(
                f"{what} must be True or False, or one for each element, not {fixed!r}."
            )
        mask = shaped(given, self._shape, what) > 0
        partly = mask if mask.any() and not mask.all() else None
        if self._in_covariance and not np.array_equal(partly, self._partly_fixed):  # type: ignore[arg-type]
            raise WiringError(f"{what}: choose its elements before its covariance is wired.")
        self._parameter.fixed, self._partly_fixed = bool(mask.any() and mask.all()), partly

    @property
    def fixed_elements(self) -> NDArray[np.bool_]:
        """Whether each is fixed."""
        partly = self._partly_fixed
        return np.broadcast_to(self.fixed if partly is None else partly, self._shape)

    def __repr__(self) -> str:
        sigma = "" if self.sigma is None else f" ± {self.sigma}"
        notes = (f" {self.unit}" if self.unit else "") + (", fixed" if self.fixed else "")
        return f"<Parameter {self.name!r} = {self.value}{sigma}{notes}>"

    __str__ = __repr__


@dataclass(frozen=True, eq=False)
class Block:
    """Constrained single numbers and their correlation matrix."""

    members: Sequence[Parameter]
    matrix: Array

    def among(self, chosen: Sequence[Parameter]) -> Block:
        rows = [k for k, member in enumerate(self.members) if member in chosen]
        return Block([self.members[k] for k in rows], self.matrix[np.ix_(rows, rows)])

    def axis(self) -> Axis:
        return Axis("correlated parameter", len(self.members))


def as_output(given: object, role: str) -> Output:
    if not isinstance(given, Output):
        hint = " Name its axes with gna.constant." * isinstance(given, list | np.ndarray)
        raise WiringError(
            f"The {role} must be an output of a graph, not {type(given).__name__}.{hint}"
        )
    return given


def along(given: Any, axes: AxesLike, *beside: object) -> Output:
    """An output as it is, and bare numbers along these axes, as precise as the outputs beside."""
    if isinstance(given, Output):
        return given
    others = {x._raw.dtype for x in beside if isinstance(x, Output)}
    if others == {"float32"} and not is_labelled(given) and not is_on_gpu(given):
        if complex_arrays.is_complex(given):
            return constant(given, axes, dtype=np.complex64)
        given = as_numbers(given, "A constant").astype(np.float32)
    return constant(given, axes)


def as_parameters(parameters: Any) -> list[Parameter]:
    """One parameter or several, in a list or a mapping."""
    if isinstance(parameters, Mapping):
        parameters = parameters.values()
    listed: list[Any] = list(parameters) if is_several(parameters) else [parameters]
    for parameter in listed:
        if not isinstance(parameter, Parameter):
            raise WiringError(f"Expected a gna.Parameter, but got {parameter!r}.")
    return listed
