#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// Reverse mode for all entries of some outputs at once. Those entries lie along `row`, output
/// after output. Gives their derivatives in each variable, along `row` and the variable's axes.
/// It is for ordinary plans, and not for careful ones.
Outputs sparse_adjoints(const Outputs& outputs, const Outputs& variables, const Axis& row,
                        const Names& batch);

}  // namespace gna
