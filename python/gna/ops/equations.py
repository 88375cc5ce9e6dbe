"""Solving differential equations, and finding roots."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from numbers import Real

import numpy as np

from gna import _core
from gna.base.errors import WiringError
from gna.base.integers import whole_number
from gna.base.spelling import advice
from gna.graph.axes import Axis
from gna.graph.output import Operand, Output, operands, require_axis
from gna.graph.sources import as_output, constant
from gna.ops.algebra import take
from gna.ops.recurrences import Layout, Loop, State, trace
from gna.ops.selection import where

# Explicit Runge-Kutta methods in which each stage needs only the slope of the one before: the
# shares of the step at which the stages after the first lie, and the weights of all slopes.
METHODS: dict[str, tuple[tuple[float, ...], tuple[float, ...]]] = {
    "rk4": ((1 / 2, 1 / 2, 1), (1 / 6, 1 / 3, 1 / 3, 1 / 6)),
    "midpoint": ((1 / 2,), (0, 1)),
    "euler": ((), (1,)),
}
MOST_STEPS = 2**24  # float32 counts no further


def solve_ode(
    slope: Callable[[Output, State], State],
    initial: State,
    times: Output,
    *,
    over: str | None = None,
    start: Operand | None = None,
    substeps: int = 1,
    method: str = "rk4",
) -> State:
    """The solution of dy/dt = slope(t, y) at some times, by Runge-Kutta steps of fixed length.

    initial: y at the start: an output or a number, or a tuple or dict of those, as for `iterate`.
        `slope` returns the same, and so does this function, with the axis of the times in front.
    times: they may be uneven, fall, or depend on parameters. If they have several axes, `over`
        names the one to follow.
    start: the time of the initial state, by default the first of the times.
    substeps: equal steps from each time to the next. Nothing estimates their error: to see it,
        double them.
    method: "rk4", the classical one of fourth order, "midpoint" or "euler".

    >>> import gna
    >>> times = gna.constant([0.0, 1.0, 2.0], "time")
    >>> solve_ode(lambda t, y: -y, 1.0, times, substeps=20).data.round(6)
    array([1.      , 0.367879, 0.135335])
    """
    if not callable(slope):
        raise WiringError(f"The slope must be a function, not {type(slope).__name__}.")
    if method not in METHODS:
        raise WiringError(f"There is no method {method!r}. {advice(str(method), METHODS)}")
    count = whole_number("number of substeps", substeps, 1, MOST_STEPS)
    times = as_output(times, "times")
    if times._raw.is_complex:
        raise WiringError("The times must be real.")
    if over is None and len(times.axes) != 1:
        raise WiringError(f"The times have axes {times.axes}. Name the one to follow as `over`.")
    over = times.axes[0] if over is None else over
    require_axis(times, over)
    axis, layout = times.axis(over), Layout(initial)

    def along(own: Axis, values: np.ndarray) -> Output:
        return constant(values.astype(times.dtype), [own])

    position = np.arange(axis.size)
    earlier = take(times, over, along(axis, np.maximum(position - 1, 0)))
    if start is not None:
        earlier = where(along(axis, position), earlier, start)

    def slopes(t: Output, y: Sequence[Output]) -> list[Output]:
        return layout.parts(slope(t, layout.joined(y)), "What the slope returns")

    def one_step(state: State, t: Output, h: Output) -> State:
        return layout.joined(_runge_kutta(slopes, layout.parts(state, "y"), t, h, method))

    def substepped(state: State, t: Output, h: Output) -> State:
        name = "substep"
        while any(name in x.axes for x in (t, *layout.parts(state, "y"))):
            name += "'"
        starts = t + h * along(Axis(name, count), np.arange(count))
        return Loop(lambda y, at: one_step(y, at, h), state, name, [starts]).wire(history=False)

    step = one_step if count == 1 else substepped
    return Loop(step, initial, axis, [earlier, (times - earlier) / count]).wire(history=True)


def _runge_kutta(
    slopes: Callable[[Output, Sequence[Output]], list[Output]],
    y: list[Output],
    t: Output,
    h: Output,
    method: str,
) -> list[Output]:
    shares, weights = METHODS[method]
    stages = [slopes(t, y)]
    for share in shares:
        ahead = share * h
        moved = [part + ahead * k for part, k in zip(y, stages[-1], strict=True)]
        stages.append(slopes(t + ahead, moved))

    def mean(own: Sequence[Output]) -> Output:
        first, *others = (w * k for w, k in zip(weights, own, strict=True) if w)
        return sum(others, first)

    return [part + h * mean(own) for part, *own in zip(y, *stages, strict=True)]


def find_root(
    function: Callable[[Output], Operand],
    guess: Operand | None = None,
    *,
    bracket: tuple[Operand, Operand] | None = None,
    over: str | None = None,
    tolerance: float = 0.0,
    iterations: int = 200,
) -> Output:
    """The x with function(x) = 0, for each element. Reading it is an error where none is found.

    The function may read any outputs and parameters. Derivatives with respect to those come from
    the implicit function theorem, and do not go through the search.

    guess: where Newton's method starts. Its steps are halved until they lower |function|.
    bracket: in place of a guess, two ends between which the function changes its sign. Newton's
        method then falls back on bisection.
    over: the axis of a system of equations, whose unknowns are that axis of the guess.
    tolerance: an absolute error of x that is good enough. By default it is found to rounding.

    >>> import gna
    >>> area = gna.constant([4.0, 9.0], "square")
    >>> find_root(lambda side: side**2 - area, bracket=(0, 10)).data
    array([2., 3.])
    """
    if not callable(function):
        raise WiringError(f"find_root takes a function, not {type(function).__name__}.")
    if (guess is None) == (bracket is None):
        raise WiringError("find_root takes a guess or a bracket, and not both.")
    if bracket is not None and not (isinstance(bracket, tuple | list) and len(bracket) == 2):
        raise WiringError(f"A bracket is a pair of its two ends, not {bracket!r}.")
    if not (isinstance(tolerance, Real) and 0 <= tolerance < math.inf):
        raise WiringError(f"The tolerance must be a number from 0 up, not {tolerance!r}.")
    count = whole_number("number of iterations", iterations, 1, MOST_STEPS)
    start = operands(*(bracket or ()), *([] if guess is None else [guess]))
    layout = Layout(Output(start[0]))

    def traced(unknowns: list[Output]) -> list[Output]:
        return layout.parts(function(unknowns[0]), "What the function returns")

    widest = Output(start[0]) if bracket is None else Output(start[0]) + Output(start[1])
    (unknown,), (residual,) = trace(traced, [widest], ["unknown"])
    arguments = [unknown._raw, residual._raw, *start]
    return Output(_core.find_root(arguments, over, float(tolerance), count))
