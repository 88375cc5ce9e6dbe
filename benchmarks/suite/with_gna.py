"""The adapter and the contestant for gna."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gna
from suite.problem import Adapter, Formula, Free, Problem, State, Table, Value


class Graph(Adapter):
    def __init__(self, problem: Problem, style: str) -> None:
        super().__init__(problem, style)
        self._positions: dict[str, Value] = {}  # within the step of a loop
        self._made = {free: self._parameters_of(free) for free in problem.parameters}
        self.parameters = [parameter for made in self._made.values() for parameter in made]

    def __call__(self, given: Table | Free) -> Value:
        value = super().__call__(given)
        for axis in self._positions.keys() & given.axes:
            value = gna.take(value, axis, self._positions[axis])
        return value

    def steps(self, axis: str, step: Callable[..., State], *state: Value) -> tuple[State, Value]:
        if self.style == "loop":
            return super().steps(axis, step, *state)

        def body(carried: State, position: Value) -> State:
            self._positions[axis] = position
            return step(*carried)

        positions = gna.constant(np.arange(self.problem.sizes[axis], dtype=float), axis)
        last, history = gna.iterate(body, state, axis, positions)
        del self._positions[axis]
        return last, history[0]

    def _parameters_of(self, free: Free) -> list[gna.Parameter]:
        def make(name: str, start: Any, spread: Any, axes: Sequence[str]) -> gna.Parameter:
            sigma = spread if free.constrained else None
            return gna.Parameter(name, start, sigma=sigma, axes=list(axes))

        if self.style == "array" or not free.axes:
            return [make(free.name, free.start, free.spread, free.axes)]
        pairs = enumerate(zip(free.start, free.spread, strict=True))
        return [make(f"{free.name}_{k}", start, spread, ()) for k, (start, spread) in pairs]

    def statistic(self, formula: Formula) -> Value:
        constrained = [parameter for parameter in self.parameters if parameter.sigma is not None]
        return formula(self) + gna.pulls(constrained) if constrained else formula(self)

    def constant(self, values: NDArray[Any], axes: Sequence[str]) -> Value:
        return gna.constant(values, list(axes))

    def parameter(self, free: Free) -> Value:
        return self._made[free][0]

    def singles(self, free: Free) -> Sequence[Value]:
        return self._made[free]

    def stack(self, values: Sequence[Value], axis: str) -> Value:
        return gna.stack(values, axis)

    def contract(self, *factors: Value, over: str) -> Value:
        return gna.contract(*factors, over=over)

    def multiply_along(self, x: Value, axis: str) -> Value:
        return gna.product(x, axis)

    def take(self, x: Value, axis: str, index: Table) -> Value:
        return gna.take(x, axis, self(index))

    def apply(self, function: str, x: Value) -> Value:
        return getattr(gna, function)(x)

    def poisson(self, name: str, mean: Value) -> Value:
        return gna.poisson(mean, self.observed(name))

    def gaussian(self, name: str, mean: Value, sigma: float) -> Value:
        return gna.chi2(mean, self.observed(name), sigma**2)

    def correlated(self, name: str, mean: Value, covariance: Value, sigma: float) -> Value:
        return gna.chi2(mean, self.observed(name), sigma**2, covariance=covariance, log_det=True)

    def squares(self, x: Value) -> Value:
        return (x**2).sum()


class Contestant:
    def __init__(self, problem: Problem, formula: Formula, style: str) -> None:
        graph = Graph(problem, style)
        self._statistic, self._parameters = graph.statistic(formula), graph.parameters

    def fit(self) -> None:
        self._result = gna.fit(self._statistic, self._parameters)

    def minimum(self) -> dict[str, Any]:
        return {
            "statistic": float(self._result.statistic),
            "values": np.hstack(list(self._result.values.values())).tolist(),
            "evaluations": int(self._result.evaluations),
            "status": str(self._result.status),
        }

    def errors(self) -> NDArray[np.float64]:
        return np.hstack(list(self._result.errors.values()))

    def gradient(self) -> Callable[[int], object]:
        outputs = [self._statistic, gna.gradient(self._statistic, self._parameters)]
        plan = gna.plan(outputs, vary=self._parameters)
        points = [{p: p.data + shift for p in self._parameters} for shift in (0, 1e-9)]
        return lambda repetition: plan(points[repetition % 2])
