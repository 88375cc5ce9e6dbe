"""Elementary functions. Angles are in radians, and outside its domain a function gives NaN."""

from gna.graph.output import Operand, Output, apply


def exp(x: Operand) -> Output:
    return apply("Exp", x)


def log(x: Operand) -> Output:
    """The natural logarithm."""
    return apply("Log", x)


def sqrt(x: Operand) -> Output:
    return apply("Sqrt", x)


def sin(x: Operand) -> Output:
    """Of an angle in radians."""
    return apply("Sin", x)


def cos(x: Operand) -> Output:
    """Of an angle in radians."""
    return apply("Cos", x)


def tan(x: Operand) -> Output:
    """Of an angle in radians."""
    return apply("Tan", x)


def asin(x: Operand) -> Output:
    """In radians, from -pi/2 to pi/2."""
    return apply("Asin", x)


def acos(x: Operand) -> Output:
    """In radians, from 0 to pi."""
    return apply("Acos", x)


def atan(x: Operand) -> Output:
    """In radians, from -pi/2 to pi/2."""
    return apply("Atan", x)


def sinh(x: Operand) -> Output:
    return apply("Sinh", x)


def cosh(x: Operand) -> Output:
    return apply("Cosh", x)


def tanh(x: Operand) -> Output:
    return apply("Tanh", x)


def asinh(x: Operand) -> Output:
    return apply("Asinh", x)


def acosh(x: Operand) -> Output:
    return apply("Acosh", x)


def atanh(x: Operand) -> Output:
    return apply("Atanh", x)


def sign(x: Operand) -> Output:
    """-1, 0 or 1."""
    return apply("Sign", x)


def log10(x: Operand) -> Output:
    return apply("Log10", x)


def log1p(x: Operand) -> Output:
    """ln(1 + x), accurate for small x."""
    return apply("Log1p", x)


def expm1(x: Operand) -> Output:
    """exp(x) - 1, accurate for small x."""
    return apply("Expm1", x)


def floor(x: Operand) -> Output:
    return apply("Floor", x)


def erf(x: Operand) -> Output:
    return apply("Erf", x)


def erfc(x: Operand) -> Output:
    """1 - erf(x), accurate for large x."""
    return apply("Erfc", x)


def atan2(y: Operand, x: Operand) -> Output:
    """The angle of the point (x, y), from -pi to pi."""
    return apply("Atan2", y, x)


def minimum(a: Operand, b: Operand) -> Output:
    """Element by element."""
    return apply("Minimum", a, b)


def maximum(a: Operand, b: Operand) -> Output:
    """Element by element."""
    return apply("Maximum", a, b)


def self_power(x: Operand, scale: Operand = 1.0, *, inverse: bool = False) -> Output:
    """(x / scale)^(x / scale), or with `inverse` its reciprocal. A negative base is an error.

    At x = 0 it is 1, and its derivatives are 0: exactly so in the scale, and by convention in x.

    >>> round(self_power(6.0, 3.0).value, 12)
    4.0
    """
    return apply("SelfPower", x, scale, inverse=bool(inverse))
