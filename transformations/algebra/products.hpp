#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// The diagonal of a matrix whose rows are `rows` and whose columns are their primes.
Output diagonal(const Output& matrix, const Names& rows);

/// The sum over the primed axes of matrix(rows, rows') x(rows').
Output matvec(const Output& matrix, const Output& x, const Names& rows);

/// The sum over k of a(rows, k) b(k, rows').
Output matmul(const Output& a, const Output& b, const Names& rows);

/// The transposed matrix: its rows and columns swap their names.
Output flipped(const Output& matrix, const Names& rows);

/// The matrix, once found to be finite and symmetric.
Output require_symmetric(const Output& matrix, const Names& rows);

Axes axes_named(const Output& like, const Names& names);

/// 0, 1, 2, ... over these axes of `like`, with the last running fastest.
Output flat_positions(const Output& like, const Names& names);

/// The unit matrix over these axes of `like`.
Output unit_matrix(const Output& like, const Names& rows);

}  // namespace gna
