"""Polynomials in the usual bases, with the conventions of `numpy.polynomial`."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import add

from gna.base.errors import WiringError
from gna.base.integers import whole_number
from gna.base.spelling import advice
from gna.graph.axes import as_numbers, is_several
from gna.graph.output import Operand, Output, operands
from gna.ops.algebra import contract
from gna.ops.selection import stack, where

MAX_DEGREE = 200

# For each n, the (a, b, c) of P[n + 1] = (a x + b) P[n] - c P[n - 1]: table 18.9.1 of the DLMF.
RECURRENCES: dict[str, Callable[[int], tuple[float, float, float]]] = {
    "power": lambda n: (1, 0, 0),
    "chebyshev": lambda n: (2 if n else 1, 0, 1),
    "legendre": lambda n: ((2 * n + 1) / (n + 1), 0, n / (n + 1)),
    "hermite": lambda n: (2, 0, 2 * n),
    "laguerre": lambda n: (-1 / (n + 1), (2 * n + 1) / (n + 1), n / (n + 1)),
}
BASES = [*RECURRENCES, "bernstein"]

Domain = tuple[float, float] | None


def polynomial_basis(
    x: Operand, degree: int, basis: str = "power", *, domain: Domain = None, to: str = "degree"
) -> Output:
    """The degree + 1 polynomials of a basis at x, along the new last axis `to`.

    basis: "power", "chebyshev", "legendre", "hermite", "laguerre" or "bernstein".
    domain: the range of x that is mapped to (-1, 1), or to (0, 1) for the last two.

    >>> polynomial_basis(7.5, 2, "chebyshev", domain=(0, 10)).data
    array([ 1. ,  0.5, -0.5])
    """
    terms = _terms(x, degree, basis, domain)
    return stack(terms, to).transpose(*terms[0].axes)


def polynomial(
    x: Operand,
    coefficients: Operand | Sequence[Operand],
    basis: str = "power",
    *,
    domain: Domain = None,
    over: str | None = None,
) -> Output:
    """The sum of the coefficients times `polynomial_basis`, from degree 0 up.

    coefficients: a list of numbers and outputs, or one output. If that has several axes, `over`
        names that of the degree.

    >>> polynomial(2.0, [1.0, 0.0, 3.0]).value
    13.0
    """
    if isinstance(coefficients, Output):
        if over is None and coefficients.ndim != 1:
            raise WiringError(
                f"The coefficients have the axes {coefficients.axes}. Name that of the degree as"
                " `over`, or give a list."
            )
        axis = coefficients.axis(over or coefficients.axes[0])
        if not (isinstance(x, Output) and x._is_open):
            values = polynomial_basis(x, axis.size - 1, basis, domain=domain, to=axis.name)
            return contract(values, coefficients, over=axis.name)
        listed = [coefficients.sel(**{axis.name: k}) for k in axis.labels or range(axis.size)]
    elif is_several(coefficients):
        listed = list(coefficients)  # type: ignore[arg-type]
    else:
        raise WiringError(f"The coefficients must be a list or an output, not {coefficients!r}.")
    terms = _terms(x, len(listed) - 1, basis, domain)
    return reduce(add, (term * factor for term, factor in zip(terms, listed, strict=True)))


def _terms(given: Operand, degree: int, basis: str, domain: Domain) -> list[Output]:
    degree = whole_number("degree", degree, 0, MAX_DEGREE)
    if basis not in BASES:
        raise WiringError(f"There is no basis {basis!r}. {advice(str(basis), BASES)}")
    x = Output(operands(given)[0])
    if domain is not None:
        ends = as_numbers(domain, "The domain")
        if ends.shape != (2,) or not 0 < abs(width := ends[1] - ends[0]) < math.inf:
            raise WiringError(f"The domain must be two different finite numbers, not {domain!r}.")
        from_zero = basis in ("laguerre", "bernstein")
        x = (x - ends[0]) / width if from_zero else (x - ends.mean()) / (width / 2)
    terms = [where(abs(x), 1.0, 1.0)]
    if basis == "bernstein":
        rising, falling = (_terms(y, degree, "power", None) for y in (x, 1 - x))
        pairs = enumerate(zip(rising, reversed(falling), strict=True))
        return [float(math.comb(degree, k)) * up * down for k, (up, down) in pairs]
    for n in range(degree):
        a, b, c = RECURRENCES[basis](n)
        term = (a * x + b if b else a * x) * terms[-1]
        terms.append(term - c * terms[-2] if n and c else term)
    return terms
