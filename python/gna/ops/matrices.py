"""Square matrices. Their rows run over one axis or several, and their columns over the primes."""

from collections.abc import Iterable

from gna.graph.axes import as_names, as_numbers
from gna.graph.labels import by_label, is_data_array
from gna.graph.output import Operand, Output, apply
from gna.graph.sources import as_output, constant


def matvec(matrix: Output, x: Operand, over: str | Iterable[str]) -> Output:
    """A matrix applied along an axis of x. Its rows are that axis, and its columns the prime."""
    return apply("MatVec", matrix, x, over=as_names(over))


def matmul(a: Output, b: Output, over: str | Iterable[str]) -> Output:
    """The product of two square matrices. For rectangular ones, see `contract`."""
    return apply("MatMul", a, b, over=as_names(over))


def cholesky(matrix: Output, over: str | Iterable[str]) -> Output:
    """The lower triangular L with L L^T = matrix, which must be symmetric and positive definite.

    >>> cholesky(constant([[4.0, 2.0], [2.0, 10.0]], ["i", "i'"]), over="i").data
    array([[2., 0.],
           [1., 3.]])
    """
    return apply("Cholesky", matrix, over=as_names(over))


def solve(matrix: Output, b: Operand, over: str | Iterable[str], form: str = "general") -> Output:
    """The x with matrix x = b. If b is a square matrix too, so is x.

    form: "general", "positive" for a symmetric positive definite matrix, or "lower" or "upper" to
        read only that triangle. A singular matrix is an error.

    >>> solve(constant([[0.0, 2.0], [4.0, 0.0]], ["i", "i'"]), [6.0, 4.0], over="i").data
    array([1., 3.])
    """
    rows, matrix = as_names(over), as_output(matrix, "matrix")
    if not isinstance(b, Output) and not is_data_array(b):
        values = as_numbers(b, what := "The right-hand side")
        axes = [matrix.axis(name) for name in rows]
        axes += [axis.primed for axis in axes if values.ndim > len(rows)]
        b = constant(by_label(b, axes, what), axes, dtype=matrix.dtype)
    return apply("Solve", matrix, b, over=rows, form=form)


def renormalize_diagonal(
    matrix: Output, scale: Operand, over: str, *, diagonals: int = 1, scaled: str = "rest"
) -> Output:
    """Scale some elements, then normalise each column that is not all zero.

    diagonals: the central ones are those with |row - column| < diagonals. So 1 is the main
        diagonal alone, and 2 adds its neighbour on each side.
    scaled: those "diagonals", or the "rest".
    """
    return apply("RenormalizeDiag", matrix, scale, over=over, diagonals=diagonals, scaled=scaled)
