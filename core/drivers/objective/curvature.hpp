#pragma once

#include "core/graph/output.hpp"

namespace gna {

enum class Curvature : std::uint8_t {
    /// J^T W J for the statistic's terms and its sums of squares, and the exact Hessian for
    /// whatever else it holds.
    gauss_newton,
    exact,
};

/// A statistic's gradient along an axis, and its curvature along that and its prime.
struct Expansion {
    Output gradient;
    Output matrix;
    bool exact;       ///< whether the matrix is the Hessian
    bool only_terms;  ///< whether the statistic holds nothing but terms and sums of squares
};

Expansion expand_statistic(const Output& statistic, const Outputs& variables, Curvature curvature,
                           const std::string& axis);

}  // namespace gna
