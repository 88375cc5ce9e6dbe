#pragma once

#include <limits>

#include "core/shapes/arrays/map.hpp"

namespace gna::special {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A little more than the positive x, and without a slope: for a scale or a limit on which the
/// result does not depend. `steps` is the number of its values for each factor of e.
inline Expr rounded_up(Expr x, double steps) { return exp(floor(steps * log(x) + 1) / steps); }

}  // namespace gna::special
