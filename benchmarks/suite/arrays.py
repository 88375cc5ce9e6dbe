"""The adapter for NumPy, which JAX's extends. Names of axes cost nothing after JAX's tracing."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suite.problem import Adapter, Formula, Free, Problem, Table, Value


def library(*arrays: Any) -> Any:
    """What no parameter reaches stays in NumPy, and so JAX computes it only once, as gna does."""
    foreign = (x for x in arrays if not isinstance(x, np.ndarray | np.generic))
    return next((x.__array_namespace__() for x in foreign), np)


def elementwise(operation: Callable[[Any, Any], Any], swapped: bool = False) -> Any:
    def method(self: "Named", other: Any) -> "Named":
        if isinstance(other, Named):
            wide, narrow = sorted((self.axes, other.axes), key=len, reverse=True)
            axes = (*(axis for axis in narrow if axis not in wide), *wide)
            a, b = self.along(axes), other.along(axes)
        else:
            axes, a, b = self.axes, self.values, other
        return Named(operation(b, a) if swapped else operation(a, b), axes)

    return method


class Named:
    """An array that broadcasts by the names of its axes."""

    def __init__(self, values: Any, axes: Sequence[str]) -> None:
        self.values, self.axes = values, tuple(axes)

    def along(self, axes: Sequence[str]) -> Any:
        if not self.axes or self.axes == tuple(axes):
            return self.values
        ordered = self.values.transpose([self.axes.index(x) for x in axes if x in self.axes])
        return ordered[tuple(slice(None) if x in self.axes else None for x in axes)]

    def without(self, *axes: str) -> list[str]:
        return [axis for axis in self.axes if axis not in axes]

    def sum(self, *axes: str) -> "Named":
        axes = axes or self.axes
        return Named(self.values.sum(tuple(map(self.axes.index, axes))), self.without(*axes))

    def sel(self, **entries: Any) -> "Named":
        place = tuple(entries.get(axis, slice(None)) for axis in self.axes)
        return Named(self.values[place], self.without(*entries))

    @property
    def real(self) -> "Named":
        return Named(self.values.real, self.axes)

    @property
    def imag(self) -> "Named":
        return Named(self.values.imag, self.axes)

    def __neg__(self) -> "Named":
        return Named(-self.values, self.axes)

    __add__, __radd__ = elementwise(operator.add), elementwise(operator.add, True)
    __sub__, __rsub__ = elementwise(operator.sub), elementwise(operator.sub, True)
    __mul__, __rmul__ = elementwise(operator.mul), elementwise(operator.mul, True)
    __truediv__, __rtruediv__ = elementwise(operator.truediv), elementwise(operator.truediv, True)
    __pow__ = elementwise(operator.pow)


class Arrays(Adapter):
    """Evaluates at one point. `terms` gathers each prediction and its weight, for Gauss-Newton."""

    def __init__(self, problem: Problem, style: str, point: Any) -> None:
        super().__init__(problem, style)
        ends = np.cumsum([free.start.size for free in problem.parameters])[:-1]
        parts = library(point).split(point, ends)
        self._parts = dict(zip(problem.parameters, parts, strict=True))
        self._singles: dict[Free, list[Named]] = {}
        self.terms: list[tuple[Any, Any]] = []

    def statistic(self, formula: Formula) -> Any:
        pulls = (
            (((part - free.start) / free.spread) ** 2).sum()
            for free, part in self._parts.items()
            if free.constrained
        )
        return formula(self).values + sum(pulls)

    def constant(self, values: NDArray[Any], axes: Sequence[str]) -> Value:
        return Named(values, axes)

    def parameter(self, free: Free) -> Value:
        return Named(self._parts[free].reshape(free.start.shape), free.axes)

    def singles(self, free: Free) -> Sequence[Value]:
        if free not in self._singles:
            self._singles[free] = [Named(x, ()) for x in self._parts[free]]
        return self._singles[free]

    def stack(self, values: Sequence[Value], axis: str) -> Value:
        arrays = [x.along(values[0].axes) for x in values]
        return Named(library(*arrays).stack(arrays), (axis, *values[0].axes))

    def contract(self, *factors: Value, over: str) -> Value:
        axes = list(dict.fromkeys(axis for x in factors for axis in x.axes))
        kept = [axis for axis in axes if axis != over]
        operands = [y for x in factors for y in (x.values, list(map(axes.index, x.axes)))]
        einsum = library(*(x.values for x in factors)).einsum
        return Named(einsum(*operands, list(map(axes.index, kept))), kept)

    def multiply_along(self, x: Value, axis: str) -> Value:
        return Named(x.values.prod(x.axes.index(axis)), x.without(axis))

    def take(self, x: Value, axis: str, index: Table) -> Value:
        return Named(x.along([axis])[index.values], index.axes)

    def apply(self, function: str, x: Value) -> Value:
        return Named(getattr(library(x.values), function)(x.values), x.axes)

    def poisson(self, name: str, mean: Value) -> Value:
        mu, random = mean.values, self.problem.random
        seen = self.observed(name, lambda: Table(random.poisson(mu).astype(float), mean.axes))
        n = seen.along(mean.axes)
        self.terms.append((mu, 1 / mu))
        return Named(2 * (mu - n + n * library(mu).log(np.maximum(n, 1) / mu)).sum(), ())

    def gaussian(self, name: str, mean: Value, sigma: float) -> Value:
        random = self.problem.random
        seen = self.observed(name, lambda: Table(random.normal(mean.values, sigma), mean.axes))
        return self.squares((mean - seen) * (1 / sigma))

    def correlated(self, name: str, mean: Value, covariance: Value, sigma: float) -> Value:
        matrix = covariance.values + sigma**2 * np.eye(len(mean.values))
        xp = library(matrix)
        factor = xp.linalg.cholesky(matrix)

        def throw() -> Table:
            noise = self.problem.random.normal(size=len(matrix))
            return Table(mean.values + factor @ noise, mean.axes)

        white = self.solve_lower(factor, (mean - self.observed(name, throw)).values)
        return Named(white @ white + 2 * xp.log(xp.diagonal(factor)).sum(), ())

    def solve_lower(self, factor: Any, b: Any) -> Any:
        return np.linalg.solve(factor, b)

    def squares(self, x: Value) -> Value:
        self.terms.append((x.values, 1.0))
        return (x**2).sum()


def at_truth(problem: Problem, formula: Formula) -> Any:
    return formula(Arrays(problem, "array", problem.row("truth"))).values
