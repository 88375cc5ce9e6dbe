"""Sums and products along axes, gathering, and normalising."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from gna import _core
from gna.base.errors import WiringError
from gna.base.runtime import precision
from gna.graph.axes import as_names
from gna.graph.open_axes import running_sum, taken
from gna.graph.output import Operand, Output, apply, operands
from gna.graph.sources import as_output


def contract(*operands: Operand, over: str | Iterable[str]) -> Output:
    """The product of the operands, summed over some axes, without storing the product.

    >>> import gna
    >>> x = gna.constant([3.0, 4.0], axes="i")
    >>> contract(x, x, over="i").data
    array(25.)
    """
    names = as_names(over)
    return multilinear(lambda *x: apply("Contract", *x, operands=len(x), over=names), *operands)


def multilinear(wire: Callable[..., Output], *factors: Operand, allowed: int = 1) -> Output:
    """A product of complex factors, from one that takes only so many complex ones."""
    places = [k for k, x in enumerate(factors) if isinstance(x, Output) and x._raw.is_complex]
    if len(places) <= allowed:
        return wire(*factors)
    z = as_output(factors[k := places[0]], "factor")
    real, imaginary = (
        multilinear(wire, *factors[:k], part, *factors[k + 1 :], allowed=allowed)
        for part in (z.real, z.imag)
    )
    return apply("Complex", real, imaginary)


def product(x: Output, over: str | Iterable[str]) -> Output:
    """The product along some axes. Its derivatives hold where factors are zero, too.

    >>> import gna
    >>> product(gna.constant([2.0, 3.0, 4.0], axes="i"), over="i").data
    array(24.)
    """
    return apply("Product", x, over=as_names(over))


def cumulative_sum(x: Output, over: str, *, reverse: bool = False) -> Output:
    """The sum up to and with each entry along an axis; with `reverse`, from that entry on."""
    if isinstance(x, Output) and x._is_open:
        return running_sum(x, over, reverse)
    return apply("CumulativeSum", x, over=over, reverse=bool(reverse))


def take(x: Output, over: str, index: Operand) -> Output:
    """x at the positions along an axis that `index` holds. The position -1 gives 0.

    The axes of the index take that axis's place, and align with those that x has too.
    """
    if any(isinstance(given, Output) and given._is_open for given in (x, index)):
        return taken(x, over, index)
    return apply("Take", x, index, over=over)


def in_precision_of(*values: Output) -> AbstractContextManager[Any]:
    """Positions stay float64 beside float32 values."""
    narrow = all(x._raw.dtype == "float32" for x in values) and not _core.placement()[1]
    return precision("float32") if narrow else nullcontext()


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
    summed = as_output(x, "array to normalise").axes if over is None else as_names(over)
    return apply("Normalize", x, over=summed, start=start, stop=stop)
