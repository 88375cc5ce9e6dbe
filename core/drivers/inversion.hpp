#pragma once

#include <vector>

#include "cugna/types.hpp"

namespace gna {

/// Twice the inverse of the n x n curvature of a chi-square, over the elements that are not fixed.
/// Fixed elements get zeros. Those that take part in a flat or falling direction get NaN.
void covariance_from_curvature(Index n, const double* curvature,
                               std::vector<bool>::const_iterator fixed, double* covariance);

}  // namespace gna
