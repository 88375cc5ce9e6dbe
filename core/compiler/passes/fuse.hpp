#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// The same outputs from a graph in which maps that depend on `vary` run in one loop with each
/// other and with the sums that follow them, so that their values never reach memory.
Outputs fuse(const Outputs& outputs, const Outputs& vary);

}  // namespace gna
