"""Elementary functions, sums of products, and selections."""

from collections.abc import Iterable

from gna._axes import as_names
from gna._output import Operand, Output, apply


def exp(x: Operand) -> Output:
    return apply("Exp", x)


def log(x: Operand) -> Output:
    return apply("Log", x)


def sqrt(x: Operand) -> Output:
    return apply("Sqrt", x)


def sin(x: Operand) -> Output:
    return apply("Sin", x)


def cos(x: Operand) -> Output:
    return apply("Cos", x)


def contract(*operands: Operand, over: str | Iterable[str]) -> Output:
    """The product of the operands, summed over some axes, without storing the product.

    >>> import gna
    >>> x = gna.constant([3.0, 4.0], axes="i")
    >>> contract(x, x, over="i").data
    array(25.)
    """
    return apply("Contract", *operands, operands=len(operands), over=as_names(over))


def product(x: Output, over: str | Iterable[str]) -> Output:
    """The product along some axes. Its derivatives hold where factors are zero, too.

    >>> import gna
    >>> product(gna.constant([2.0, 3.0, 4.0], axes="i"), over="i").data
    array(24.)
    """
    return apply("Product", x, over=as_names(over))


def cumulative_sum(x: Output, over: str, *, reverse: bool = False) -> Output:
    """The sum up to and with each entry along an axis; with `reverse`, from that entry on."""
    return apply("CumulativeSum", x, over=over, reverse=bool(reverse))


def matvec(matrix: Output, x: Operand, over: str | Iterable[str]) -> Output:
    """A matrix applied along an axis of x. Its rows are that axis, and its columns the prime."""
    return apply("MatVec", matrix, x, over=as_names(over))


def take(x: Output, over: str, index: Operand) -> Output:
    """x at the positions along an axis that `index` holds. The position -1 gives 0.

    The axes of the index take that axis's place, and align with those that x has too.
    """
    return apply("Take", x, index, over=over)


def normalize(x: Output, over: str | Iterable[str]) -> Output:
    """x divided by its sum over some axes, or 0 where that is 0."""
    return apply("Normalize", x, over=as_names(over))


def renormalize_diagonal(matrix: Output, scale: Operand, over: str) -> Output:
    """Scale the elements off the diagonal, then normalise each column that is not all zero."""
    return apply("RenormalizeDiag", matrix, scale, over=over)
