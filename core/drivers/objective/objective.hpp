#pragma once

#include "core/drivers/objective/batch_loader.hpp"
#include "core/drivers/objective/curvature.hpp"

namespace gna {

enum class Form : std::uint8_t {
    plain,
    /// With -e ln(mu + e / 10^6) added for each predicted count mu. The one extra is e.
    barrier,
    /// In its place, how far the predicted counts that are not positive lie under a tenth, squared.
    shortfall,
    /// In coordinates z, with x = x0 + B (z - z0). The extras are the columns of B, x0, z0, and the
    /// lower and upper bounds of x. No product is reordered.
    whitened,
    /// With one point, (element), for all slots.
    shared_point,
};

/// A statistic with its gradient and curvature, compiled for some slots, a problem in each.
///
/// The inputs are the points, (slot, element), and for each batch axis of the statistic the entry
/// that each slot works on. If there is a loader, each slot's place in its stretch follows. Then
/// come the extras, (slot, extra), if the form has any, and the loader's arrays. The results are
/// the values (slot), gradients (slot, element) and matrices (slot, element, element). All are
/// float64 with the last axis running fastest. A point that a check in the graph refuses gives NaN.
struct Objective {
    std::shared_ptr<const Schedule> schedule;
    std::shared_ptr<BatchLoader> loader;
    Assumptions assumptions;  ///< once they fail, it must be compiled again
    int extras;
    bool exact;  ///< whether the matrices are Hessians
    // As in `Expansion`. With a pattern or rows, the matrices are (slot, entry).
    bool only_terms;
    std::shared_ptr<const SparsePattern> pattern;
    double spared;
    Index rows;
};

Objective compile_objective(const Output& statistic, const Outputs& variables, Curvature curvature,
                            Index slots, const FoldOptions& options, Form form = Form::plain);

}  // namespace gna
