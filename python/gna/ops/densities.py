"""Shapes of unbinned distributions. Each is normalised over the range in which it is used."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from gna.base.errors import WiringError
from gna.base.runtime import precision
from gna.graph.axes import Axis, as_numbers, is_several
from gna.graph.output import Operand, Output
from gna.graph.sources import constant
from gna.ops.data_terms import live
from gna.ops.elementary import asinh, erfc, exp, expm1, log1p, maximum, minimum, sinh, sqrt
from gna.ops.polynomials import polynomial
from gna.ops.quadrature import Quadrature
from gna.ops.selection import where
from gna.ops.special import voigt_profile

# A numerical integral has Gauss-Legendre rules of this order in up to so many cells.
ORDER, MOST_CELLS = 16, 1024
# Its relative error: the aim, and the most that is accepted. A step in the shape misses the aim.
AIM, ACCEPTED = 1e-9, 1e-4

Range = Axis | tuple[float, float]


@dataclass(frozen=True)
class Normalised:
    """A density within a range. error: of its normalisation, relatively, if that is numerical."""

    value: Output
    error: Output | None


class Density:
    """Any shape: a function of x that is written with gna's operations. It need not be normalised.

    peak, width: where the shape has a narrow peak, and about how wide that is. They may follow
        parameters. The integral and the toys then put their points there.

    >>> round(Density(lambda x: x**2).pdf(3.0, (0, 3)).value, 9)
    1.0
    """

    _peak: tuple[Output, Output] | None = None

    def __init__(
        self,
        function: Callable[[Output], Operand],
        *,
        peak: Operand | None = None,
        width: Operand | None = None,
    ) -> None:
        if not callable(function):
            raise WiringError(
                f"A shape is a gna.Gaussian or the like, or a function of x, not {function!r}."
            )
        if (peak is None) != (width is None):
            raise WiringError("Give a density both its `peak` and its `width`, or neither.")
        self._function = function
        if peak is not None and width is not None:
            self._peak = _number(peak, "peak"), _positive(width, "width")

    def pdf(self, x: Operand, range: Range) -> Output:
        """The density at x, with the integral 1 over the range and the value 0 outside it."""
        low, high = limits(range)
        at = x if isinstance(x, Output) else constant(x, "x" if np.ndim(x) else None)
        return where((at >= low) * (at <= high), self._normalised(at, low, high).value, 0.0)

    def _normalised(self, x: Output, low: float, high: float) -> Normalised:
        with precision("float64"):
            integral, error = self._integral(low, high)
            if not 0 < integral.value < math.inf:
                raise WiringError(
                    f"The integral of the {type(self).__name__} from {low:g} to {high:g} is"
                    f" {integral.value:g}. Start its parameters where the shape lies in this range."
                )
            return Normalised(self._shape(x, low, high) / integral, error)

    def _landmark(self, low: float, high: float) -> tuple[Output, Output] | None:
        """Where the shape changes fastest, and over what distance."""
        return self._peak

    def _shape(self, x: Output, low: float, high: float) -> Output:
        given = self._function(x)
        value = given if isinstance(given, Output) else _number(given, "value of a density")
        if extra := [name for name in value.axes if name not in x.axes]:
            raise WiringError(f'A density has the axis "{extra[0]}". Sum over it, or select one.')
        return value if x._raw.node.id in live(value) else value + 0 * x

    def _integral(self, low: float, high: float) -> tuple[Output, Output | None]:
        finest, cells = self._in_cells(low, high, 2 * MOST_CELLS), 16 if self._peak is None else 2
        while cells < MOST_CELLS // 2:
            if not abs(self._in_cells(low, high, cells).value - finest.value) > AIM * finest.value:
                break
            cells *= 2
        integral = self._in_cells(low, high, 2 * cells)  # Twice as many, for a fit to narrow it.
        error = abs(integral / finest - 1)
        require_accuracy(error, "at the present values")
        return integral, error

    def _in_cells(self, low: float, high: float, cells: int) -> Output:
        rule = Quadrature(Axis("density cell", edges=np.linspace(0, 1, cells + 1)), ORDER)
        if self._peak is None:
            heights = self._shape(low + (high - low) * rule.points, low, high) * (high - low)
        else:
            # With x = peak + width sinh(t), the points are dense in the peak and sparse in tails.
            peak, width = self._peak
            first, last = (asinh((end - peak) / width) for end in (low, high))
            z = sinh(first + (last - first) * rule.points)
            heights = self._shape(peak + width * z, low, high) * sqrt(1 + z * z)
            heights = heights * width * (last - first)
        return rule.integrate(heights).sum()


class Gaussian(Density):
    """exp(-(x - mean)^2 / (2 sigma^2)).

    >>> round(Gaussian(0.0, 1.0).pdf(0.0, (0, 40)).value, 6)
    0.797885
    """

    def __init__(self, mean: Operand, sigma: Operand) -> None:
        self._peak = self._mean, self._sigma = _number(mean, "mean"), _positive(sigma, "sigma")

    def _z(self, x: Operand) -> Output:
        return (x - self._mean) / self._sigma

    def _shape(self, x: Output, low: float, high: float) -> Output:
        return exp(-0.5 * self._z(x) ** 2)

    def _integral(self, low: float, high: float) -> tuple[Output, None]:
        return self._sigma * _gaussian_area(self._z(low), self._z(high)), None


class CrystalBall(Gaussian):
    """A Gaussian that goes over into a tail of the power -n, from alpha sigmas under its mean.

    A negative alpha puts the tail above the mean, as in ROOT. SciPy calls alpha and n beta and m.
    """

    def __init__(self, mean: Operand, sigma: Operand, alpha: Operand, n: Operand) -> None:
        super().__init__(mean, sigma)
        signed = _number(alpha, "alpha")
        with precision("float64"):
            self._side = where(signed < 0, -1.0, 1.0)
            self._alpha = _positive(self._side * signed, "size of alpha")
        self._n = _positive(n, "n")

    def _z(self, x: Operand) -> Output:
        return self._side * super()._z(x)

    def _depth(self, z: Output) -> Output:
        """u, where the tail is exp(-alpha^2 / 2 - n u). It is 0 outside the tail."""
        return log1p(self._alpha * maximum(-self._alpha - z, 0.0) / self._n)

    def _shape(self, x: Output, low: float, high: float) -> Output:
        z, alpha = self._z(x), self._alpha
        return exp(where(z > -alpha, -0.5 * z * z, -0.5 * alpha**2 - self._n * self._depth(z)))

    def _integral(self, low: float, high: float) -> tuple[Output, None]:
        ends, alpha, n = (self._z(low), self._z(high)), self._alpha, self._n
        first, last = minimum(*ends), maximum(*ends)
        core = _gaussian_area(maximum(first, -alpha), maximum(last, -alpha))
        # In the tail dz = -(n / alpha) exp(u) du.
        near = self._depth(last)
        span = self._depth(first) - near
        tail = n / alpha * exp((1 - n) * near - 0.5 * alpha**2) * span * _mean_decay((n - 1) * span)
        return self._sigma * (core + tail), None


class Voigt(Density):
    """A Breit-Wigner peak of the half width gamma, seen with the Gaussian resolution sigma."""

    def __init__(self, mean: Operand, sigma: Operand, gamma: Operand) -> None:
        centre = _number(mean, "mean")
        widths = _positive(sigma, "sigma", or_zero=True), _positive(gamma, "gamma", or_zero=True)
        with precision("float64"):
            width = _positive(widths[0] + widths[1], "sum of sigma and gamma")
        super().__init__(lambda x: voigt_profile(x - centre, *widths), peak=centre, width=width)


class Exponential(Density):
    """exp(-rate x). The rate is the inverse of a lifetime, and may also be 0 or negative."""

    def __init__(self, rate: Operand) -> None:
        self._rate = _number(rate, "rate")

    def _top(self, low: float, high: float) -> Output:
        return where(self._rate < 0, high, low)

    def _landmark(self, low: float, high: float) -> tuple[Output, Output]:
        return self._top(low, high), 1 / (abs(self._rate) + 1 / (high - low))

    def _shape(self, x: Output, low: float, high: float) -> Output:
        return exp(self._rate * (self._top(low, high) - x))  # at most 1, so it cannot overflow

    def _integral(self, low: float, high: float) -> tuple[Output, None]:
        steepness = where(self._rate < 0, -self._rate, self._rate)
        return (high - low) * _mean_decay(steepness * (high - low)), None


class Polynomial(Density):
    """1 + c1 x + c2 x^2 + ..., for a list of coefficients or an array of them. With none, flat."""

    def __init__(self, coefficients: Iterable[Operand] | Output = ()) -> None:
        if isinstance(coefficients, Output) and len(coefficients.axes) == 1:
            (name,), array = coefficients.axes, coefficients
            coefficients = [array.sel(**{name: k}) for k in range(array.size)]
        listed = [coefficients] if isinstance(coefficients, Output) else coefficients
        if not is_several(listed):
            raise WiringError(f"The coefficients must be a list, not {listed!r}.")
        self._coefficients: list[Operand] = [1.0, *(_number(c, "coefficient") for c in listed)]

    def _shape(self, x: Output, low: float, high: float) -> Output:
        return polynomial(x, self._coefficients) + 0 * x

    def _integral(self, low: float, high: float) -> tuple[Output, None]:
        exact = Quadrature((low, high), (len(self._coefficients) + 1) // 2, over="density point")
        return exact.integrate(self._shape(exact.points, low, high)), None


class Chebyshev(Polynomial):
    """1 + c1 T1(u) + c2 T2(u) + ..., where u runs from -1 to 1 over the range.

    Its coefficients are far less correlated than those of a `Polynomial`.
    """

    def _shape(self, x: Output, low: float, high: float) -> Output:
        return polynomial(x, self._coefficients, "chebyshev", domain=(low, high)) + 0 * x


def limits(given: Range) -> tuple[float, float]:
    ends = given.edges if isinstance(given, Axis) else as_numbers(given, "The range")
    is_pair = ends is not None and (isinstance(given, Axis) or ends.shape == (2,))
    if ends is None or not (is_pair and np.isfinite(ends).all() and ends[0] < ends[-1]):
        raise WiringError(
            f"A range is two finite numbers, (low, high), or a gna.Axis with edges, not {given!r}."
        )
    return float(ends[0]), float(ends[-1])


def require_accuracy(error: Output, when: str) -> None:
    if error.value > ACCEPTED:
        raise WiringError(
            f"A density is too narrow to be normalised {when}: its integral is off by"
            f" {error.value:.1g}. Say where its peak is, with gna.Density(function, peak=, width=),"
            " and give each peak a component of its own."
        )


def _number(given: Operand, role: str) -> Output:
    if not isinstance(given, Output) and np.ndim(given) == 0:
        given = constant(given)
    if not isinstance(given, Output) or given.axes:
        raise WiringError(f"The {role} of a shape must be one number, not {given!r}.")
    return given


def _positive(given: Operand, role: str, or_zero: bool = False) -> Output:
    """NaN where it is not, so that a fit steps back from there."""
    x = _number(given, role)
    with precision("float64"):
        if not (valid := x >= 0 if or_zero else x > 0).value:
            needed = "0 or more" if or_zero else "positive"
            raise WiringError(f"The {role} of a shape must be {needed}, but is {x.value:g}.")
        return where(valid, x, math.nan)


def _gaussian_area(first: Output, last: Output) -> Output:
    """Of exp(-z^2 / 2). It is taken from the nearer tail, where erfc keeps its digits."""
    side = where(first + last < 0, -1.0, 1.0)
    tails = [erfc(side * z / math.sqrt(2)) for z in (first, last)]
    return math.sqrt(math.pi / 2) * side * (tails[0] - tails[1])


def _mean_decay(a: Output) -> Output:
    """The mean of exp(-t) from 0 to a. Near 0 it is a series, whose derivatives stay exact."""
    is_small = abs(a) < 0.01
    series = 1 - a / 2 * (1 - a / 3 * (1 - a / 4 * (1 - a / 5 * (1 - a / 6 * (1 - a / 7)))))
    large = where(is_small, 1.0, a)
    return where(is_small, series, -expm1(-large) / large)
