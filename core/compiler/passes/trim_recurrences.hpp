#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// The same outputs, with one node for recurrences that run the same loop, and without the states,
/// histories and inputs that nothing reads. A body keeps the formulas of a fast or a careful plan.
Outputs trim_recurrences(const Outputs& outputs, const Outputs& vary, bool careful);

}  // namespace gna
