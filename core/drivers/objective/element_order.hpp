#pragma once

#include "core/drivers/objective/curvature.hpp"

/// Rerolling joins variables that need not be neighbours, while a search keeps the order that was
/// given. `places` is as in `Rerolled`.
namespace gna {

/// From a row of the given elements along `axis` to that of the rerolled variables.
Output in_rerolled_order(const Output& row, const std::string& axis,
                         const std::vector<double>& places);

/// The other way, for derivatives along `axis` and its prime.
Expansion in_given_order(Expansion expansion, const std::string& axis,
                         const std::vector<double>& places);

}  // namespace gna
