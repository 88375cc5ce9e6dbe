"""A Python function on NumPy arrays as a node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gna import _core
from gna.base.errors import WiringError, warn
from gna.graph import complex_arrays
from gna.graph.axes import Array, AxesLike, Axis, as_numbers, resolve_axes
from gna.graph.output import Operand, Output, operands

Function = Callable[..., Any]

# Below this, an element counts as 0: its step would be subnormal.
SMALLEST = 1e-290


@dataclass(frozen=True)
class Differences:
    """The slope of an elementwise function in one argument, from two nearby points."""

    function: Function
    argument: int

    def __call__(self, *arrays: Array) -> Array:
        arrays = tuple(np.asarray(array, np.float64) for array in arrays)
        x = arrays[self.argument]
        # Each further derivative needs a longer step to outweigh the rounding of the last.
        nested = isinstance(self.function, Differences)
        share, noise = (3e-4, 1e-7) if nested else (1e-5, 1e-14)

        def at(value: Array) -> Array:
            changed = (value if k == self.argument else a for k, a in enumerate(arrays))
            return np.asarray(self.function(*map(np.array, changed)))

        def slope(size: Array) -> tuple[Array, Array, Array]:
            """With the values on both sides."""
            step = share * size
            above, below = at(x + step), at(x - step)
            return (above - below) / ((x + step) - (x - step)), above, below

        # An element near zero may be small by accident, or in its own right as under a logarithm.
        # So it takes its step from the others or from the function's response, unless a step of its
        # own size proves that wrong. The compiler's differences.cpp explains the numbers.
        sizes = abs(x[np.isfinite(x)])
        shared = np.maximum(abs(x), 1e-2 * sizes.mean() if (sizes > SMALLEST).any() else 1)
        own = np.where(abs(x) > SMALLEST, abs(x), shared)
        with np.errstate(all="ignore"):
            narrow, above, below = slope(own)
            level = abs(above) + abs(below)
            response = abs(above - below) / (share * level)
            silent = ~(response > (noise / share if nested else 0))
            if (linear := (abs(response - 1) < 1e-3) & (own < 1e-3)).any():
                silent = silent | linear & (
                    abs(above + below - 2 * at(x)) < 1e-3 * share**2 * level
                )
            size = np.where(silent, 1, np.minimum(0.1 * own / response, 1))
            size = np.where(own > 1e-5 * size, np.minimum(size, own / (4 * share)), size)
            size = np.maximum(size, shared)
            if (size <= 2 * own).all():
                return narrow
            wide = slope(size)[0]
            return np.where(abs(wide - narrow) <= noise * level / (2 * share * own), wide, narrow)


@dataclass(frozen=True)
class Callback:
    """A user's function, with the axes that it consumes of each input and those that it gives."""

    function: Function
    name: str
    own: list[list[str]]
    result: list[_core.Axis]
    derivatives: Sequence[Function | None]
    elementwise: bool
    is_derivative: bool = False

    def __call__(self, arrays: list[Array], axes: list[list[str]], full: list[_core.Axis]) -> Array:
        shape = tuple(axis.size for axis in full)
        extra = [axis.name for axis in full[: len(full) - len(self.result)]]
        aligned = []
        for array, names, own in zip(arrays, axes, self.own, strict=True):
            order = [names.index(name) for name in extra + own if name in names]
            missing = [k for k, name in enumerate(extra) if name not in names]
            aligned.append(np.expand_dims(array.transpose(order), missing))
        if self.elementwise:
            given = [a.reshape(()) if not n else a for a, n in zip(aligned, axes, strict=True)]
            return self._checked(self.function(*given), shape)
        batch, each = shape[: len(extra)], shape[len(extra) :]
        whole = [np.broadcast_to(a, batch + a.shape[len(extra) :]) for a in aligned]
        results = np.empty(shape)
        for index in np.ndindex(batch):
            given = [a[(*index, ...)].copy() for a in whole]
            results[index] = self._checked(self.function(*given), each)
        return results

    def _checked(self, returned: Any, shape: tuple[int, ...]) -> Array:
        values = as_numbers(returned, f"The result of {self.name}")
        # A derivative need not depend on every argument.
        repeats = self.elementwise and self.is_derivative and values.ndim in (0, len(shape))
        if values.shape == shape or (
            repeats and all(n in (1, m) for n, m in zip(values.shape, shape, strict=False))
        ):
            return np.broadcast_to(values, shape)
        raise WiringError(f"{self.name} gave shape {values.shape}, but must give {shape}.")

    def partial(self, argument: int, columns: list[_core.Axis]) -> Callback | None:
        """None leaves the differencing to the core."""
        slope = self.derivatives[argument]
        if slope is None and self.elementwise:
            if not isinstance(self.function, Differences):
                warn(
                    f'Node "{self.name}" has no derivative rule, so it is differenced numerically.'
                )
            slope = Differences(self.function, argument)
        if slope is None:
            return None
        return replace(
            self,
            function=slope,
            name=f"d {self.name} / d x{argument}",
            result=self.result + columns,
            derivatives=[None] * len(self.own),
            is_derivative=True,
        )


def call(
    function: Function,
    *inputs: Operand,
    axes: AxesLike = None,
    elementwise: bool = False,
    derivatives: Sequence[Function | None] | None = None,
) -> Output:
    """A node that runs `function` on the CPU, with a NumPy array for each input.

    The function gets each array in the order of its `.axes`, and is called once for each entry of
    axes that a batch adds later. Its result must depend on its arguments alone.

    axes: those of the result, by default the first input's. A name stands for an input's axis.
    elementwise: the function treats every element alike, as a ufunc does. It then gets arrays that
        broadcast against each other, a whole batch at once, and the result has all their axes.
    derivatives: for each input, a function of the same arguments that gives the derivative with
        respect to it, shaped like the result and then like that input, or just like the result if
        `elementwise`. Without one, the node is differenced numerically, with a warning.

    >>> import gna, numpy as np
    >>> call(np.sort, gna.constant([3.0, 1.0, 2.0], axes="i")).data
    array([1., 2., 3.])
    """
    if not callable(function) or not inputs:
        raise WiringError("gna.call takes a function, and then at least one input.")
    name = getattr(function, "__name__", type(function).__name__)
    slopes = [None] * len(inputs) if derivatives is None else derivatives
    if not isinstance(slopes, Sequence) or len(slopes) != len(inputs):
        raise WiringError(f"{name} has {len(inputs)} inputs: list a derivative or None for each.")
    if not all(slope is None or callable(slope) for slope in slopes):
        raise WiringError(f"Each derivative of {name} must be a function or None.")
    raw = operands(*inputs)
    if any(x.is_complex for x in raw):
        raise complex_arrays.refuse("gna.call")
    if elementwise and axes is not None:
        raise WiringError("An elementwise function has the axes of its inputs: leave `axes` out.")
    own = [[] if elementwise else [axis.name for axis in x.axes] for x in raw]
    result = [] if elementwise else raw[0].axes if axes is None else _result_axes(axes, raw, name)
    return Output(_core.call(Callback(function, name, own, result, slopes, elementwise), raw))


def _result_axes(axes: AxesLike, inputs: list[_core.Output], name: str) -> list[_core.Axis]:
    known = {axis.name: Axis._of(axis) for x in inputs for axis in x.axes}
    listed: list[Any] = list(axes) if isinstance(axes, list | tuple) else [axes]
    for entry in listed:
        if isinstance(entry, str) and entry not in known:
            raise WiringError(f'No input of {name} has an axis "{entry}". Give a gna.Axis for it.')
    sized = [known[entry] if isinstance(entry, str) else entry for entry in listed]
    return [axis._raw for axis in resolve_axes(sized, (), f"The result of {name}")]
