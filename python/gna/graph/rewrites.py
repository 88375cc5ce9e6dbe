"""New graphs from old ones: substitutions, derivatives and plans."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike

from gna import _core
from gna.base.errors import WiringError
from gna.base.runtime import as_device, as_precision
from gna.graph import complex_arrays
from gna.graph.axes import shaped
from gna.graph.labels import by_label
from gna.graph.output import Operand, Output
from gna.graph.sources import constant


def _listed(outputs: Output | Iterable[Output]) -> list[Output]:
    if isinstance(outputs, Mapping):
        outputs = outputs.values()
    several = isinstance(outputs, Iterable) and not isinstance(outputs, str)
    listed: list[Any] = list(outputs) if several else [outputs]  # type: ignore[arg-type]
    for output in listed:
        if not isinstance(output, Output):
            raise WiringError(f"Expected an output or a parameter, but got {output!r}.")
    return listed


def _raw(outputs: Output | Iterable[Output]) -> list[_core.Output]:
    return [output._raw for output in _listed(outputs)]


@overload
def substitute(
    outputs: Output,
    replacements: Mapping[Any, Operand] | None = None,
    *,
    device: str | None = None,
    precision: DTypeLike | None = None,
) -> Output: ...
@overload
def substitute(
    outputs: Sequence[Output],
    replacements: Mapping[Any, Operand] | None = None,
    *,
    device: str | None = None,
    precision: DTypeLike | None = None,
) -> list[Output]: ...
def substitute(
    outputs: Output | Sequence[Output],
    replacements: Mapping[Any, Operand] | None = None,
    *,
    device: str | None = None,
    precision: DTypeLike | None = None,
) -> Output | list[Output]:
    """Copy what lies downstream of the replaced outputs, and share the rest.

    Axes that a replacement adds pass through, so that one read gives a whole batch. `device` and
    `precision` move the graph; nodes that were wired in an explicit float64 scope stay float64.

    >>> import gna
    >>> x = gna.Parameter("x", 1.0)
    >>> substitute(x**2, {x: gna.constant([2.0, 3.0], axes="point")}).data
    array([4., 9.])
    """
    pairs = []
    for old in _listed(list(replacements or {})):
        new = (replacements or {})[old]
        if not isinstance(new, Output):
            axes = [old.axis(name) for name in old.axes]
            new = by_label(new, axes, f'"{old.name}"')
            if old._raw.is_complex:
                new = constant(new, axes, dtype=old.dtype)
            else:
                values = shaped(new, old.shape, f'The replacement of "{old.name}"')
                new = constant(values.astype(old.dtype), axes)
        pairs.append((old._raw, _core.alike_in_parts(new._raw, old._raw)))
    target = None if device is None else as_device(device)
    cast = None if precision is None else as_precision(precision)
    results = [Output(raw) for raw in _core.substitute(_raw(outputs), pairs, target, cast)]
    return results[0] if isinstance(outputs, Output) else results


def moved(output: Output, sources: Iterable[Output], device: str | None) -> Output:
    """With what depends on the sources on a device. None leaves it where it is."""
    if device is None:
        return output
    return Output(_core.move_downstream(output._raw, [x._raw for x in sources], as_device(device)))


def jacobian(output: Output, parameters: Output | Iterable[Output]) -> Output:
    """Exact derivatives by forward mode, along a last axis "parameter".

    That axis has every element of the parameters, in their order and labelled like "power[far]".
    Any output can stand for a parameter. Where the output is finite but the chain rule has no
    answer, as for cos(sqrt(x)) at 0, reading the result is an error that names the node.

    >>> import gna
    >>> x = gna.Parameter("x", 3.0)
    >>> jacobian(x**2 * gna.constant([1.0, 2.0], axes="bin"), [x]).data
    array([[ 6.],
           [12.]])
    """
    return Output(_core.jacobian(_raw([output])[0], _raw(parameters)))


def gradient(output: Output, parameters: Output | Iterable[Output]) -> Output:
    """The same by reverse mode, for a statistic or a batch of them, in one sweep."""
    return Output(_core.gradient(_raw([output])[0], _raw(parameters)))


def hessian(output: Output, parameters: Output | Iterable[Output]) -> Output:
    """The exact second derivatives of a statistic, along the axes "parameter" and "parameter'".

    >>> import gna
    >>> x, y = gna.Parameter("x", 1.0), gna.Parameter("y", 2.0)
    >>> hessian(x**2 * y, [x, y]).data
    array([[4., 2.],
           [2., 0.]])
    """
    listed = _listed(parameters)
    return jacobian(gradient(output, listed), listed)


def _as_dict(values: Mapping[Any, Operand] | None) -> dict[Any, Operand]:
    return values if type(values) is dict else dict((values or {}).items())


class Plan:
    """Outputs as a compiled function of some sources. Made by `plan`."""

    def __init__(self, outputs: Output | Sequence[Output], vary: Output | Iterable[Output]) -> None:
        self._single = isinstance(outputs, Output)
        sources = _listed(vary)
        self._slots = {s: (k, s.shape, f'"{s.name}"') for k, s in enumerate(sources)}
        self._complex = {source for source in sources if source._raw.is_complex}
        self._raw = _core.Plan(_raw(outputs), _raw(sources))
        self._raw.set_keys(sources)

    def __call__(self, values: Mapping[Any, Operand] | None = None) -> Any:
        """The arrays for these values of the sources, which keep their own.

        A source that is left out has its present value. An output as a value may add batch axes,
        which come first in the arrays.
        """
        results = self._raw(_as_dict(values), self._argument, True)
        return results[0] if self._single else results

    def evaluate(self, values: Mapping[Any, Operand] | None = None) -> Any:
        """The same, as constant outputs whose values stay on the plan's device."""
        results = [Output(raw) for raw in self._raw(_as_dict(values), self._argument, False)]
        return results[0] if self._single else results

    def _argument(self, source: Any, value: Any) -> tuple[int, Any]:
        """For all but plain numbers, which the core reads by itself."""
        if (slot := self._slots.get(source)) is None:
            raise WiringError(f"This plan does not vary {source!r}. List it in `vary`.")
        k, shape, what = slot
        if not isinstance(value, np.ndarray | float | Output):
            value = by_label(value, [*map(source.axis, source.axes)], what)
        if isinstance(value, Output):
            return k, _core.alike_in_parts(value._raw, source._raw)
        if self._complex and source in self._complex:
            return k, complex_arrays.pairs_for(source._raw, value)
        if type(value) is np.ndarray and value.dtype == np.float32 and value.shape == shape:
            return k, np.require(value, np.float32, ["C", "ALIGNED"])
        return k, shaped(value, shape, what)

    @property
    def device(self) -> str:
        return self._raw.device

    def explain(self) -> str:
        """The steps of the last call, with their operations and bytes."""
        return self._raw.explain()


def plan(outputs: Output | Sequence[Output], vary: Output | Iterable[Output]) -> Plan:
    """Compile what lies between `vary` and the outputs, for calling many times.

    All else is folded into constants, which are refreshed when something behind them is set.

    >>> import gna
    >>> x = gna.Parameter("x", 1.0)
    >>> plan(x * gna.constant([1.0, 2.0], axes="bin"), vary=[x])({x: 5.0})
    array([ 5., 10.])
    """
    return Plan(outputs, vary)
