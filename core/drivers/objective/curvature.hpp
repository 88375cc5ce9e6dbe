#pragma once

#include <optional>

#include "core/graph/output.hpp"
#include "core/shapes/matrices/low_rank.hpp"
#include "core/shapes/matrices/sparse_pattern.hpp"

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

    /// If there is one, the matrix is its values, along `entry_axis`.
    std::shared_ptr<const SparsePattern> pattern = {};
    double spared =
        0;           ///< the entries of the largest dense derivative that a sparse one stands for
    Index rows = 0;  ///< if any, the matrix is the values of a `LowRank` with so many
};

inline const std::string entry_axis = "#matrix entry";

/// With `sparse_for`, it uses the sparsity that it finds, where that pays for a search on this
/// device. With `apart`, the gradient in many elements does not need the Jacobians. With
/// `low_rank`, a CPU may take that form too.
Expansion expand_statistic(const Output& statistic, const Outputs& variables, Curvature curvature,
                           const std::string& name, std::optional<Device> sparse_for, bool apart,
                           bool low_rank);

}  // namespace gna
