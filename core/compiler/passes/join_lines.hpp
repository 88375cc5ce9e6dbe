#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// Makes one node of each run of `Lines` nodes along one axis that depend on `vary`, unless
/// something else reads what lies between them.
Outputs join_lines(const Outputs& outputs, const Outputs& vary);

}  // namespace gna
