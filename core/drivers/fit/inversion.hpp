#pragma once

#include "core/drivers/search/tasks.hpp"

namespace gna {

enum class Freedom : std::uint8_t { free, fixed, on_bound };

/// Of each element at the task's start. One is `on_bound` if its slope holds it there.
std::vector<Freedom> freedoms(const Tasks& tasks, Index task, const double* gradient,
                              const double* curvature);

/// Twice the inverse of the curvature of a chi-square, over the elements that are free. Those that
/// take part in a flat or falling direction get NaN, and fixed ones zeros. One on a bound counts as
/// fixed for the others, and gets the variance that it would have without any bounds.
void covariance_from_curvature(const double* curvature, const std::vector<Freedom>& freedom,
                               double* covariance);

/// The diagonal of the same, for a sparse curvature.
std::vector<double> sparse_variances(const SparsePattern& pattern, const double* curvature,
                                     const std::vector<Freedom>& freedom);

/// Fills the element's row and column with NaN.
void mark_undetermined(Index n, Index element, double* covariance);

}  // namespace gna
