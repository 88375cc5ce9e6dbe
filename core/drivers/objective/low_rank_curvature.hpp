#pragma once

#include "core/drivers/objective/terms.hpp"

namespace gna {

/// With the curvature as a `LowRank` matrix, if the statistic has far fewer bins than elements, and
/// most of those have constraints of their own.
std::optional<Expansion> expand_in_low_rank(const Output& statistic, const Outputs& variables,
                                            const Decomposition& parts, const Axis& axis);

}  // namespace gna
