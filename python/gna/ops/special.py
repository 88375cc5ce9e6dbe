"""Special functions, named as in SciPy or in `math`. Outside its domain a function gives NaN."""

from collections.abc import Iterable

from gna.graph.axes import as_names
from gna.graph.output import Operand, Output, apply
from gna.graph.sources import as_output


def lgamma(x: Operand) -> Output:
    """ln |Gamma(x)|, so that ln n! is lgamma(n + 1)."""
    return apply("LogGamma", x)


def digamma(x: Operand) -> Output:
    """The derivative of `lgamma`."""
    return apply("Digamma", x)


def gammainc(a: Operand, x: Operand) -> Output:
    """The lower incomplete gamma function, divided by Gamma(a). It has derivatives in a and in x.

    >>> round(gammainc(1.0, 2.0).value, 12)  # 1 - exp(-2)
    0.864664716763
    """
    return apply("GammaInc", a, x)


def gammaincc(a: Operand, x: Operand) -> Output:
    """1 - gammainc(a, x), accurate near 0. A p-value is gammaincc(ndof / 2, chi2 / 2)."""
    return apply("GammaIncC", a, x)


def erfinv(x: Operand) -> Output:
    """The y with erf(y) = x."""
    return apply("Erfinv", x)


def logsumexp(x: Output, over: str | Iterable[str] | None = None) -> Output:
    """ln of the sum of exp(x) over some axes or over all, without overflow.

    >>> import gna
    >>> round(logsumexp(gna.constant([1000.0, 1000.0], "i")).value, 6)
    1000.693147
    """
    axes = as_output(x, "array to sum").axes if over is None else as_names(over)
    return apply("LogSumExp", x, over=axes)


def voigt_profile(x: Operand, sigma: Operand, gamma: Operand) -> Output:
    """The density of a Gaussian of width sigma, convolved with a Lorentzian of half width gamma.

    Either width may be 0. The full width of a resonance is 2 gamma.

    >>> round(voigt_profile(0.0, 1.0, 0.0).value, 9)
    0.39894228
    """
    return apply("VoigtProfile", x, sigma, gamma)
