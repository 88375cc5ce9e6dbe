"""Elementary functions, sums of products, and selections."""

from collections.abc import Iterable

import numpy as np

from gna._axes import as_names
from gna._errors import WiringError
from gna._output import Operand, Output, apply, operands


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


def weighted_sum(weights: Iterable[Operand], outputs: Iterable[Output]) -> Output:
    """The sum of each output times its weight. For a sum along an axis, see `contract`.

    >>> import gna
    >>> weighted_sum([2.0, 10.0], [gna.constant([1.0, 2.0], "i"), gna.constant(1.0)]).data
    array([12., 14.])
    """
    if isinstance(weights, Output) or isinstance(outputs, Output):
        raise WiringError("A weighted sum takes two lists. To sum along an axis, use gna.contract.")
    factors, terms = list(weights), list(outputs)
    if len(factors) != len(terms):
        raise WiringError(f"There are {len(factors)} weights for {len(terms)} outputs.")
    pairs = [operands(weight, term) for weight, term in zip(factors, terms, strict=True)]
    return apply("WeightedSum", *(Output(x) for pair in pairs for x in pair), terms=len(terms))


def normalize(
    x: Output, over: str | Iterable[str] | None = None, *, within: tuple[int, int] | None = None
) -> Output:
    """x divided by its sum over some axes or over all, or 0 where that sum is 0.

    within: (start, stop) along one axis. All of x is scaled so that these entries, up to and
        without `stop`, sum to 1.
    """
    if within is not None and np.shape(within) != (2,):
        raise WiringError(f"`within` must be a pair of positions, (start, stop), not {within!r}.")
    start, stop = (None, None) if within is None else within
    summed = x.axes if over is None else as_names(over)
    return apply("Normalize", x, over=summed, start=start, stop=stop)


def renormalize_diagonal(
    matrix: Output, scale: Operand, over: str, *, diagonals: int = 1, scaled: str = "rest"
) -> Output:
    """Scale some elements, then normalise each column that is not all zero.

    diagonals: the central ones are those with |row - column| < diagonals. So 1 is the main
        diagonal alone, and 2 adds its neighbour on each side.
    scaled: those "diagonals", or the "rest".
    """
    return apply("RenormalizeDiag", matrix, scale, over=over, diagonals=diagonals, scaled=scaled)
