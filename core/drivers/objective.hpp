#pragma once

#include "core/drivers/feeder.hpp"
#include "core/drivers/shortcuts.hpp"

namespace gna {

enum class Curvature : std::uint8_t {
    /// J^T W J for the statistic's terms, and the exact Hessian for whatever else it holds.
    gauss_newton,
    exact,
};

/// A statistic with its gradient and curvature, compiled for some slots, a problem in each.
///
/// The inputs are the points, (slot, element), and for each batch axis of the statistic the entry
/// that each slot works on. If there is a feeder, each slot's place in its stretch follows, and
/// then its arrays. The results are the values (slot), gradients (slot, element) and matrices
/// (slot, element, element). All are float64 with the last axis running fastest.
/// A point that a check in the graph refuses gives NaN.
struct Objective {
    std::shared_ptr<const Schedule> schedule;
    std::shared_ptr<Feeder> feeder;
    std::optional<Shortcuts> shortcuts;
};

Objective compile_objective(const Output& statistic, const Outputs& variables, Curvature curvature,
                            Index slots, const FoldOptions& options);

}  // namespace gna
