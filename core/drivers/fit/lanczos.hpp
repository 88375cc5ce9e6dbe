#pragma once

#include "core/drivers/search/tasks.hpp"

namespace gna {

/// A perturbation confirms the matrix if its rise is right to this: a tenth of one element's least
/// share.
inline constexpr double confirming_rise = 1e-3;

/// Steps from a minimum that needs a check, in the elements that its report marks. Their size is
/// the report's `perturbation`, in errors.
struct Directions {
    std::vector<double> any;  ///< with a share in every direction; empty if it needs no look
    double rise;              ///< that the curvature predicts for it
    /// Along which the Hessian is negative, or far smaller than that curvature. Empty if none is.
    std::vector<double> softest = {};
};

/// Looks for negative curvature by the Lanczos method, with the objective's matrix as the metric.
/// A product with the Hessian is a difference of two gradients, and a few of them serve any number
/// of elements: the Hessian differs from that matrix only in the directions that matter here.
std::vector<Directions> find_directions(const Tasks& tasks, const Reports& reports,
                                        const std::vector<Index>& chosen, const Evaluate& evaluate);

}  // namespace gna
