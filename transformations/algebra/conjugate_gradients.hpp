#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// V^-1 b for V = S + diag(diagonal), given the inverse of S + diag(reference), with S positive
/// semi-definite. Where the two diagonals differ by no more than the fraction `slack` in the root
/// mean square, the inverse serves as it is, and is right to about that fraction. A V that is not
/// positive definite gives NaN.
Output conjugate_gradients(const Output& inverse, const Output& reference, const Output& diagonal,
                           const Output& b, const Names& rows, double slack);

}  // namespace gna
