#pragma once

#include "cugna/types.hpp"

namespace gna {

/// out = A^T diag(w) A on the CPU, for a column-major A and all of the n x n result. It works out
/// one triangle, and skips the stretches of rows in which a column is negligible, as outside a
/// band. An entry (i, j) is thus accurate relative to the norms of the columns i and j.
void weighted_gram(Index rows, Index n, const double* a, const double* w, double* out);

}  // namespace gna
