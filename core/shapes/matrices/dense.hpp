#pragma once

#include "cugna/types.hpp"

/// Symmetric matrices on the host, column-major: the CPU's counterparts of `gna::library`.
namespace gna::dense {

/// In place, A = L L^T on the lower triangle. False if A is not positive definite.
bool cholesky(Index n, double* a);

/// The first row at which A stops being positive definite, or n.
Index first_indefinite_row(Index n, const double* a);

/// In place, B = (L L^T)^-1 B for B of n x columns.
void cholesky_solve(Index n, Index columns, const double* factor, double* b);

/// out = (L L^T)^-1, in a third of the time that solving for the unit matrix takes.
void cholesky_inverse(Index n, const double* factor, double* out);

/// out = A B for B of n x columns.
void multiply(Index n, Index columns, const double* a, const double* b, double* out);

}  // namespace gna::dense
