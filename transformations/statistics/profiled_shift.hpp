#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// The shift x of a positive `mean` that makes Poisson `counts` likeliest, if x is Gaussian with
/// the covariance C. That is positive semi-definite, and given through the inverse of
/// C + diag(reference). The nearer the reference is to the mean, the fewer iterations it takes.
/// A search that fails gives NaN. The second output is an a with C a = x. Neither has derivatives.
Outputs profiled_shift(const Output& inverse, const Output& reference, const Output& mean,
                       const Output& counts, const Names& rows);

}  // namespace gna
