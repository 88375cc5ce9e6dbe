#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// Poisson's deviance about prediction + x, plus x^T C^-1 x, at the shift x where that is least.
/// C spans the axes `rows` and need not have full rank. The sum is over `over`, which includes
/// them.
///
/// A chi-square whose variance follows the prediction is lowered by a larger prediction, and a
/// covariance lets a fit take it. Here the variance follows prediction + x, which the data hold.
/// For the same reason, a C that is a fixed fraction of the prediction is taken at the level of
/// the data, where `relative` is given and is 1.
Output profiled_poisson(const Output& prediction, const Output& counts, const Output& covariance,
                        const Names& rows, const Names& over, const Output& relative);

}  // namespace gna
