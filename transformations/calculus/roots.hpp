#pragma once

#include <optional>

#include "core/graph/output.hpp"

namespace gna {

/// residual(unknown) = 0, from a function that has been called on a stand-in.
struct TracedEquation {
    Output unknown;
    Output residual;
    Outputs start;  ///< a guess, or the two ends of a bracket

    /// The axis of the unknowns and the equations of a system. Without one, each element is an
    /// equation of its own.
    std::optional<std::string> over = {};
    double tolerance = 0;  ///< absolute, beyond the rounding of the root
    Index iterations = 200;
};

/// The root, with the derivatives that the implicit function theorem gives. Reading it is an error
/// where none is found.
Output find_root(const TracedEquation& equation);

}  // namespace gna
