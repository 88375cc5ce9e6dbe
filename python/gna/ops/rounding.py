"""Covariance matrices as they are published: of low rank, and rounded to a few digits.

Rounding scatters the eigenvalues that should be 0 to both sides of it. They are put back.
"""

from __future__ import annotations

import math

import numpy as np

from gna import _core
from gna.graph.axes import Array, Axis
from gna.graph.output import Output
from gna.graph.rewrites import substitute
from gna.graph.sources import constant
from gna.graph.traversal import producers, reach

# The relative error of four digits, which is assumed of a matrix whose digits do not show.
FOUR_DIGITS = 5e-4
# An eigenvalue of the correlation matrix this far under 0 is the computer's own rounding.
ARITHMETIC = 1e-11
# Numbers with fewer digits are taken as exact, and those with more as not rounded.
DIGITS = range(3, 11)
# In standard deviations of an eigenvalue's rounding error.
WITHIN = 4.0
# Added to the diagonal, relatively, for a Cholesky factor of a matrix of low rank.
RIDGE = 1e-9


def as_meant(matrix: Output, alone: bool = False) -> Output:
    """Without the eigenvalues that are 0 to within rounding, if it is or holds a constant matrix.

    alone: no variance is added, so that positive ones matter too.
    """
    behind = reach([matrix._raw.node])
    if not any(map(_can_change, behind.values())):
        return _cleaned(matrix, alone)

    def plain(node: _core.Node) -> list[_core.Node]:
        return producers(node) if node.kind in ("Add", "Multiply") and not node.frozen else []

    parts = [Output(node.outputs()[0]) for node in reach([matrix._raw.node], plain).values()]
    tables = [x for x in parts if x.node.kind == "Constant" and x.dtype == np.float64]
    changed = {x: new for x in tables if (new := _cleaned(x, False)) is not x}
    return substitute(matrix, changed) if changed else matrix


def with_full_rank(matrix: Output, like: Output) -> Output:
    """With enough more on its diagonal for a Cholesky factor. `like` has typical values of it."""
    rows, ridge = _rows(matrix), RIDGE
    if (values := _square(like)) is not None:
        scale = np.sqrt(np.where(values.diagonal() > 0, values.diagonal(), 1))
        correlation = values / np.outer(scale, scale)
        if not _is_definite(correlation, -RIDGE / 2):
            lowest = np.linalg.eigvalsh(correlation)[0]
            if -lowest <= FOUR_DIGITS * abs(correlation).sum(1).max():
                ridge -= 2 * lowest
    shape = [row.size for row in rows]
    unit = constant(np.eye(math.prod(shape)).reshape(shape * 2), rows + [x.primed for x in rows])
    return matrix + unit * (ridge * matrix + 1e-200)


def drawable(matrix: Output) -> Output:
    """A constant matrix of low rank gets a Cholesky factor. Any other is left as it is."""
    if any(map(_can_change, reach([matrix._raw.node]).values())):
        return matrix
    meant = _cleaned(matrix, False)
    if (values := _square(meant)) is None or _is_definite(values, ARITHMETIC * values.diagonal()):
        return meant
    return with_full_rank(meant, meant)


def _can_change(node: _core.Node) -> bool:
    is_open = any(port is None for port in node.ports)
    return is_open or node.frozen or node.kind in ("Parameter", "Variable", "Column")


def _rows(matrix: Output) -> list[Axis]:
    return [matrix.axis(name) for name in matrix.axes if f"{name}'" in matrix.axes]


def _square(matrix: Output) -> Array | None:
    """None for a batch, and for what the graph will refuse anyway."""
    rows = _rows(matrix)
    names = [row.name for row in rows] + [row.primed.name for row in rows]
    size = math.prod(row.size for row in rows)
    if len(names) < len(matrix.axes) or size < 2 or size**2 != matrix.size:
        return None
    given = matrix.data.transpose([matrix.axes.index(name) for name in names])
    if np.iscomplexobj(given):
        return None
    values: Array = given.reshape(size, size).astype(np.float64)
    if not (np.isfinite(values).all() and values.diagonal().min() >= 0):
        return None
    sigmas = np.sqrt(values.diagonal())
    return values if np.all(abs(values - values.T) <= 1e-6 * np.outer(sigmas, sigmas)) else None


def _is_definite(values: Array, less: Array | float) -> bool:
    try:
        np.linalg.cholesky(values - less * np.eye(len(values)))
    except np.linalg.LinAlgError:
        return False
    return True


def _cleaned(matrix: Output, alone: bool) -> Output:
    if (values := _square(matrix)) is None or (found := _without_noise(values, alone)) is None:
        return matrix
    rows = _rows(matrix)
    shaped = found.reshape([row.size for row in rows] * 2)
    name = "" if matrix.name.startswith(f"{matrix.node.kind}#") else matrix.name
    return constant(shaped, rows + [row.primed for row in rows], name)


def _without_noise(values: Array, alone: bool) -> Array | None:
    sigmas = np.sqrt(np.where(values.diagonal() > 0, values.diagonal(), 1))
    correlation = values / np.outer(sigmas, sigmas)
    indefinite = not _is_definite(correlation, -ARITHMETIC)
    if not (indefinite or alone):
        return None
    errors = _rounding_errors(values)
    if errors is None and (errors := _rounding_errors(correlation)) is not None:
        errors = errors * np.outer(sigmas, sigmas)
    if errors is None:
        if not indefinite:
            return None
        errors, bounds = np.zeros_like(values), FOUR_DIGITS * abs(values)
    else:
        # In these units all entries have about the same error, also with a fixed count of decimals.
        sigmas = np.sqrt(np.where(errors.diagonal() > 0, errors.diagonal(), errors.max()))
        bounds = errors
    units = np.outer(sigmas, sigmas)
    eigenvalues, vectors = np.linalg.eigh(values / units)
    if -eigenvalues[0] > (bounds / units).sum(1).max():
        return None
    weights = vectors**2
    scatter = np.sqrt(2 / 3 * np.sum(weights * ((errors / units) ** 2 @ weights), 0))
    kept = eigenvalues > np.maximum(WITHIN * scatter, -1.5 * eigenvalues[0])
    if kept.all():
        return None
    factor = vectors[:, kept] * np.sqrt(eigenvalues[kept])
    cleaned: Array = factor @ factor.T * units
    return cleaned


def _rounding_errors(values: Array) -> Array | None:
    """Half a unit of each entry's last place, if most of the entries reach down to theirs."""
    distinct = np.unique(abs(values[values != 0]))
    if distinct.size < 2:
        return None

    def whole(places: Array | float) -> Array:
        return np.asarray(abs(distinct / places - np.round(distinct / places)) < 1e-4)

    def leading(x: Array) -> Array:
        found: Array = 10.0 ** np.floor(np.log10(x) + 1e-12)
        return found

    first, top = leading(distinct), leading(distinct[-1:])
    digits = next((k for k in range(1, DIGITS.stop) if whole(first / 10 ** (k - 1)).all()), 0)
    if digits not in DIGITS:
        is_float32 = not digits and np.array_equal(values, values.astype(np.float32))
        return abs(values) * 2.0**-24 if is_float32 else None
    steps = (float(top[0]) / 10**k for k in range(digits - 1, DIGITS.stop))
    decimal = next((x for x in steps if distinct[0] > x / 2 and whole(x).all()), 0.0)
    if np.mean(whole(100 * np.maximum(first / 10 ** (digits - 1), decimal))) > 1 / 3:
        return None
    own = np.where(values == 0, 0, leading(np.where(values == 0, 1, abs(values))))
    errors: Array = np.maximum(own / 10 ** (digits - 1), decimal) / 2
    return errors
