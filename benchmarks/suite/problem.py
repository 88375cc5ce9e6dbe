"""What a model is written against: its inputs, and an adapter for a library and a style."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

STYLES = ("array", "loop")
TOLERANCE = 1e-6  # of the estimated distance to the minimum, as in gna

Value = Any  # an array with named axes, in the adapter's library
State = tuple[Value, ...]
Formula = Callable[["Adapter"], Value]


@dataclass(frozen=True, eq=False)
class Table:
    values: NDArray[Any]
    axes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Free:
    """One parameter, or one for each entry of an axis. The truth is about `spread` away."""

    name: str
    start: NDArray[np.float64]
    spread: NDArray[np.float64]
    truth: NDArray[np.float64]
    axes: tuple[str, ...]
    constrained: bool  # by a Gaussian of the width `spread` around the start


class Problem:
    """A model's parameters, constants and data, which are the same in every process."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(1)
        self.parameters: list[Free] = []
        self.sizes: dict[str, int] = {}
        self.data: dict[str, Table] = {}

    def table(self, values: ArrayLike, *axes: str) -> Table:
        self.sizes.update(zip(axes, np.shape(values), strict=True))
        return Table(np.asarray(values), axes)

    def free(
        self, name: str, start: ArrayLike, spread: ArrayLike, *axes: str, constrained: bool = False
    ) -> Free:
        first = self.table(np.asarray(start, float), *axes).values
        width = np.full(first.shape, spread, float)
        truth = np.asarray(self.random.normal(first, width))
        self.parameters.append(Free(name, first, width, truth, axes, constrained))
        return self.parameters[-1]

    def nuisances(self, name: str, axis: str, count: int) -> Free:
        return self.free(name, np.zeros(count), 1.0, axis, constrained=True)

    def row(self, field: str) -> NDArray[np.float64]:
        """The "start", "spread" or "truth" of all parameters."""
        return np.hstack([getattr(free, field) for free in self.parameters])


class Adapter(ABC):
    """`m(x)` is the value of a table or parameter. Within a loop, it is that of the present entry.

    `sum`, `product` and `steps` take a function for one entry of an axis. Loop style calls
    it for each entry, and array style once for the whole axis, where the library can.
    """

    def __init__(self, problem: Problem, style: str) -> None:
        self.problem, self.style = problem, style
        self.at: dict[str, Any] = {}
        self._known: dict[object, Value] = {}

    def __call__(self, given: Table | Free) -> Value:
        place = tuple(self.at.get(axis, ...) for axis in given.axes)
        if (given, place) not in self._known:
            self._known[given, place] = self._value(given)
        return self._known[given, place]

    def _value(self, given: Table | Free) -> Value:
        if isinstance(given, Table):
            place = tuple(self.at.get(axis, slice(None)) for axis in given.axes)
            return self.constant(given.values[place], [x for x in given.axes if x not in self.at])
        if not given.axes:
            return self.parameter(given)
        (axis,) = given.axes
        if self.style == "array":
            whole = self.parameter(given)
            return whole.sel(**{axis: self.at[axis]}) if axis in self.at else whole
        singles = self.singles(given)
        return singles[self.at[axis]] if axis in self.at else self.stack(singles, axis)

    def _entries(self, axis: str) -> Iterator[int]:
        for position in range(self.problem.sizes[axis]):
            self.at[axis] = position
            yield position
        del self.at[axis]

    def sum(self, axis: str, term: Callable[[], Value]) -> Value:
        """A term may be a tuple of factors, which array style contracts."""
        if self.style == "loop":
            terms = (term() for _ in self._entries(axis))
            return sum(reduce(operator.mul, x) if isinstance(x, tuple) else x for x in terms)
        whole = term()
        if isinstance(whole, tuple):
            return self.contract(*whole, over=axis)
        return whole.sum(axis) if axis in whole.axes else whole

    def product(self, axis: str, factor: Callable[[], Value]) -> Value:
        if self.style == "loop":
            return math.prod(factor() for _ in self._entries(axis))
        return self.multiply_along(factor(), axis)

    def steps(self, axis: str, step: Callable[..., State], *state: Value) -> tuple[State, Value]:
        """The last state, and the history of its first part."""
        history = []
        for _ in self._entries(axis):
            state = step(*state)
            history.append(state[0])
        return state, self.stack(history, axis)

    def observed(self, name: str, throw: Callable[[], Table] | None = None) -> Value:
        """The first evaluation, which is NumPy's at the truth, throws the data."""
        if name not in self.problem.data and throw:
            self.problem.data[name] = throw()
        return self(self.problem.data[name])

    @abstractmethod
    def constant(self, values: NDArray[Any], axes: Sequence[str]) -> Value: ...

    @abstractmethod
    def parameter(self, free: Free) -> Value: ...

    @abstractmethod
    def singles(self, free: Free) -> Sequence[Value]: ...

    @abstractmethod
    def stack(self, values: Sequence[Value], axis: str) -> Value: ...

    @abstractmethod
    def contract(self, *factors: Value, over: str) -> Value: ...

    @abstractmethod
    def multiply_along(self, x: Value, axis: str) -> Value: ...

    @abstractmethod
    def take(self, x: Value, axis: str, index: Table) -> Value: ...

    @abstractmethod
    def apply(self, function: str, x: Value) -> Value:
        """A function of each element, by its name in gna."""

    @abstractmethod
    def poisson(self, name: str, mean: Value) -> Value:
        """-2 ln L of the counts of this name. The other statistics are on the same scale."""

    @abstractmethod
    def gaussian(self, name: str, mean: Value, sigma: float) -> Value: ...

    @abstractmethod
    def correlated(self, name: str, mean: Value, covariance: Value, sigma: float) -> Value:
        """With the determinant, and with sigma^2 added to the diagonal."""

    @abstractmethod
    def squares(self, x: Value) -> Value: ...

    def exp(self, x: Value) -> Value:
        return self.apply("exp", x)

    def log(self, x: Value) -> Value:
        return self.apply("log", x)

    def sqrt(self, x: Value) -> Value:
        return self.apply("sqrt", x)

    def sin(self, x: Value) -> Value:
        return self.apply("sin", x)

    def cos(self, x: Value) -> Value:
        return self.apply("cos", x)

    def tanh(self, x: Value) -> Value:
        return self.apply("tanh", x)
