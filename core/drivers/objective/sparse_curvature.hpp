#pragma once

#include "core/drivers/objective/terms.hpp"

namespace gna {

/// The same expansion from sparse Jacobians, if the graph has any and they save work. The matrix
/// is sparse too where that saves more.
std::optional<Expansion> expand_sparsely(const Output& statistic, const Outputs& variables,
                                         const Decomposition& parts, const Axis& axis,
                                         Device device);

}  // namespace gna
