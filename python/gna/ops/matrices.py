"""Square matrices. Their rows run over one axis or several, and their columns over the primes."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.graph.axes import Axis, as_array, as_names
from gna.graph.labels import by_label, is_data_array
from gna.graph.output import Operand, Output, apply, operands
from gna.graph.services import services
from gna.graph.sources import along, as_output, constant
from gna.ops.algebra import contract, in_precision_of, multilinear, take
from gna.ops.selection import stack, where


def matvec(matrix: Output, x: Operand, over: str | Iterable[str]) -> Output:
    """A matrix applied along an axis of x. Its rows are that axis, and its columns the prime."""
    wire = partial(apply, "MatVec", over=as_names(over))
    return multilinear(wire, *map(Output, operands(matrix, x)), allowed=0)


def matmul(a: Output, b: Output, over: str | Iterable[str]) -> Output:
    """The product of two square matrices. For rectangular ones, see `contract`."""
    wire = partial(apply, "MatMul", over=as_names(over))
    return multilinear(wire, *map(Output, operands(a, b)), allowed=0)


def square_axes(x: Output) -> list[str]:
    """Those whose primes it has too."""
    return [name for name in x.axes if f"{name}'" in x.axes]


def inner_product(left: Operand, right: Operand) -> Output:
    """`left @ right`: the product of square matrices, or the sum over the one shared axis."""
    a = left if isinstance(left, Output) else _factor(left, as_output(right, "factor"), 0)
    b = right if isinstance(right, Output) else _factor(right, a, -1)
    if (rows := square_axes(a)) and set(rows) <= set(b.axes):
        return (matmul if set(rows) <= set(square_axes(b)) else matvec)(a, b, rows)
    if (rows := square_axes(b)) and set(rows) <= set(a.axes):
        return contract(a, b, over=rows).rename({f"{name}'": name for name in rows})
    if len(shared := [name for name in a.axes if name in b.axes]) != 1:
        raise WiringError(
            f"@ sums over the one axis that both sides have, but they have {a.axes} and {b.axes}."
            " Rename an axis, or name those to sum over in gna.contract."
        )
    return contract(a, b, over=shared)


def _factor(values: Any, other: Output, side: int) -> Output:
    """A bare vector or square matrix, along the other factor's first or last axis."""
    if is_data_array(values):
        return constant(values)
    shape = np.shape(values)
    if other.axes:
        axis = other.axis((square_axes(other) or other.axes)[side])
        if shape in ((axis.size,), (axis.size, axis.size)):
            axes = [axis, axis.primed][: len(shape)]
            return along(values, axes, other)
    raise WiringError(
        f"The axes of an array of shape {shape} do not follow from {other.axes}. Name them with"
        " gna.constant(values, axes=...)."
    )


def diag(x: Output, over: str | Iterable[str] | None = None) -> Output:
    """The square matrix with x on its diagonal, or the diagonal if x is a square matrix.

    over: the axes of the rows. By default those of the square matrix, or else all.

    >>> diag(constant([1.0, 2.0], "i")).data
    array([[1., 0.],
           [0., 2.]])
    """
    square = square_axes(x := as_output(x, "array"))
    if over is None and not square and x.ndim != 1:
        raise WiringError(
            f'"{x.name}" has the axes {x.axes}, and a square matrix has two like i and i\'. Rename'
            " one to get the diagonal, or give those of the rows as `over` to get a matrix."
        )
    rows = (square or list(x.axes)) if over is None else as_names(over)
    is_matrix = set(rows) <= set(square)
    for axis in map(x.axis, rows):
        row, column = (constant(np.arange(axis.size), own) for own in (axis, axis.primed))
        if is_matrix:
            if (columns := x.axis(axis.primed.name).size) != axis.size:
                raise WiringError(f'"{x.name}" has {axis.size} rows, but {columns} columns.')
            with in_precision_of(x):
                x = take(x, axis.primed.name, row)
        else:
            unit = apply("Equal", row, column).astype(x._raw.dtype)
            x = where(unit, x, 0.0).transpose(*x.axes)
    return x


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
        read only that triangle. A singular matrix is an error. A complex one is "positive" if it
        is Hermitian and positive definite.

    >>> solve(constant([[0.0, 2.0], [4.0, 0.0]], ["i", "i'"]), [6.0, 4.0], over="i").data
    array([1., 3.])
    """
    rows, matrix = as_names(over), as_output(matrix, "matrix")
    if not isinstance(b, Output) and not is_data_array(b):
        values = as_array(b, what := "The right-hand side")
        axes = [matrix.axis(name) for name in rows]
        axes += [axis.primed for axis in axes if values.ndim > len(rows)]
        dtype = np.promote_types(matrix.dtype, np.complex64 if np.iscomplexobj(values) else "f4")
        b = constant(by_label(b, axes, what), axes, dtype=dtype)
    matrix, b = map(Output, operands(matrix, b))
    if matrix._raw.is_complex:
        return _solve_complex(matrix, b, rows, form)
    return multilinear(partial(apply, "Solve", over=rows, form=form), matrix, b, allowed=0)


def _solve_complex(matrix: Output, b: Output, rows: list[str], form: str) -> Output:
    """As the real system of twice the size, in which A + iB is [[A, -B], [B, A]]."""
    if form in ("lower", "upper"):
        axes = [matrix.axis(name) for name in rows]
        shape = [axis.size for axis in axes]
        kept = (np.tril if form == "lower" else np.triu)(np.ones([math.prod(shape)] * 2))
        mask = along(kept.reshape(shape * 2), axes + [x.primed for x in axes], matrix.real)
        matrix, form = where(mask, matrix, 0.0), "general"
    part, real, imaginary = Axis("complex part", 2), matrix.real, matrix.imag
    halves = [stack(row, part.primed) for row in ([real, -imaginary], [imaginary, real])]
    x = solve(stack(halves, part), stack([b.real, b.imag], part), [*rows, part.name], form)
    return apply("Complex", *(x.sel(**{part.name: k}) for k in range(2)))


def renormalize_diagonal(
    matrix: Output, scale: Operand, over: str, *, diagonals: int = 1, scaled: str = "rest"
) -> Output:
    """Scale some elements, then normalise each column that is not all zero.

    diagonals: the central ones are those with |row - column| < diagonals. So 1 is the main
        diagonal alone, and 2 adds its neighbour on each side.
    scaled: those "diagonals", or the "rest".
    """
    return apply("RenormalizeDiag", matrix, scale, over=over, diagonals=diagonals, scaled=scaled)


services.matmul = inner_product
