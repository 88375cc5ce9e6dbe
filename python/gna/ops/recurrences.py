"""Loops along an axis, whose step is a Python function that is wired once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from gna import _core
from gna.base.errors import WiringError
from gna.graph.axes import Axis
from gna.graph.complex_arrays import AXIS as COMPLEX_AXIS
from gna.graph.output import Output, operands, require_axis
from gna.graph.sources import as_output

State: TypeAlias = Any  # an output or a number, or a tuple, list or dict of those


@dataclass(frozen=True)
class Layout:
    """How a user holds the parts of a state."""

    example: State

    @property
    def keys(self) -> list[Any] | None:
        if isinstance(self.example, Mapping):
            return list(self.example)
        return list(range(len(self.example))) if isinstance(self.example, tuple | list) else None

    @property
    def names(self) -> list[str]:
        return ["state"] if self.keys is None else [f"state[{key}]" for key in self.keys]

    def parts(self, state: State, what: str) -> list[Output]:
        keys, given = self.keys, Layout(state)
        if isinstance(state, Mapping) != isinstance(self.example, Mapping) or (
            (given.keys is None) != (keys is None) or set(given.keys or ()) != set(keys or ())
        ):
            raise WiringError(f"{what} must be {self}, like the initial state, but is {given}.")
        listed = [state] if keys is None else [state[key] for key in keys]
        if not listed or any(part is None or Layout(part).keys is not None for part in listed):
            raise WiringError(
                f"{what} must be an output or a number, or a flat tuple or dict of one or more of"
                f" those, but is {state!r}."
            )
        return [Output(operands(part)[0]) for part in listed]

    def joined(self, parts: Sequence[Output]) -> State:
        if isinstance(self.example, Mapping):
            return dict(zip(self.example, parts, strict=True))
        if hasattr(self.example, "_make"):  # a named tuple
            return self.example._make(parts)
        return parts[0] if self.keys is None else tuple(parts)

    def __str__(self) -> str:
        if isinstance(self.example, Mapping):
            return f"a dict with the keys {self.keys}"
        if self.keys is None:
            return "None" if self.example is None else "a single output"
        return f"a tuple of {len(self.keys)}"


def trace(
    function: Callable[[list[Output]], list[Output]],
    start: Sequence[Output],
    names: Sequence[str],
    beside: Sequence[Output] = (),
) -> tuple[list[Output], list[Output]]:
    """Stand-ins like `start`, and the function's results for them.

    Where a result has more axes than its stand-in, or is complex, the function is called again with
    a stand-in that is so too. It then sees what every later call of it would. Numbers and
    parameters take the precision of the arrays `beside` them.
    """
    scope = _core.placement()[1]
    arrays = [x for x in start if x.node.kind not in ("Number", "Parameter")] or beside
    narrow = any(x._raw.dtype == "float32" for x in arrays)
    dtype = scope.name if scope is not None else "float32" if narrow else "float64"
    axes = [x._raw.axes for x in start]
    while True:
        stand_ins = [
            Output(_core.stand_in(own, dtype, name)) for own, name in zip(axes, names, strict=True)
        ]
        results = function(stand_ins)
        grown = [_grown(own, x._raw.axes) for own, x in zip(axes, results, strict=True)]
        if [*map(len, grown)] == [*map(len, axes)]:
            return stand_ins, results
        axes = grown


def _grown(axes: list[_core.Axis], found: list[_core.Axis]) -> list[_core.Axis]:
    """A result that has lost an axis changes nothing here, and is refused later."""
    own, new = {axis.name for axis in axes}, {axis.name for axis in found}
    if new - {COMPLEX_AXIS} and own - new - {COMPLEX_AXIS}:
        return axes
    return axes + [axis for axis in found if axis.name not in own]


class Loop:
    """A step that has been traced."""

    def __init__(
        self, step: Callable[..., State], initial: State, over: str | Axis, arrays: Sequence[Output]
    ) -> None:
        if not callable(step):
            raise WiringError(f"The step must be a function, not {type(step).__name__}.")
        sliced = [as_output(x, "array to slice") for x in arrays]
        self._axis = axis = _axis_among(over, sliced)
        self._layout = layout = Layout(initial)
        start = layout.parts(initial, "The initial state")
        entries = [
            _core.stand_in([a for a in x._raw.axes if a.name != axis.name], x._raw.dtype, x.name)
            for x in sliced
        ]

        def traced(states: list[Output]) -> list[Output]:
            result = step(layout.joined(states), *map(Output, entries))
            return layout.parts(result, "What the step returns")

        states, results = trace(traced, start, layout.names, sliced)

        def like_states(parts: list[Output]) -> list[_core.Output]:
            pairs = zip(parts, states, strict=True)
            return [_core.as_complex(x._raw) if y._raw.is_complex else x._raw for x, y in pairs]

        self._count = len(states)
        self._arguments = [*like_states(start), *like_states(states), *like_states(results)]
        self._arguments += [*(x._raw for x in sliced), *entries]

    def wire(self, history: bool) -> State:
        raw = _core.iterate(self._arguments, self._axis._raw, self._count, history)
        return self._layout.joined([*map(Output, raw)])


def _axis_among(over: str | Axis, sliced: Sequence[Output]) -> Axis:
    if not isinstance(over, Axis) and not (isinstance(over, str) and sliced):
        raise WiringError(
            f"The number of steps does not follow from {over!r}. Give a gna.Axis, or the name of an"
            " axis and an array along it."
        )
    for x in sliced:
        require_axis(x, over if isinstance(over, str) else over.name)
    return sliced[0].axis(over) if isinstance(over, str) else over


def iterate(
    step: Callable[..., State], initial: State, over: str | Axis, *arrays: Output
) -> tuple[State, State]:
    """Apply `state = step(state, *entries)` once for each entry of an axis.

    Returns the last state, and its history: the state after each step, along the axis.

    step: gets the state, and the present entry of each of `arrays`. It may read any other outputs
        and parameters. It is wired once for all the steps, so its arguments have no values.
    initial: an output or a number, or a tuple or dict of those. It is repeated along any axes that
        the step adds, and made complex if the step does that.
    over: a `gna.Axis`, or the name of an axis of the arrays.

    >>> import gna
    >>> deposits = gna.constant([100.0, 0.0, 50.0], "year")
    >>> last, history = iterate(lambda total, paid: 1.5 * total + paid, 0, "year", deposits)
    >>> history.data
    array([100., 150., 275.])
    """
    loop = Loop(step, initial, over, arrays)
    return loop.wire(history=False), loop.wire(history=True)
