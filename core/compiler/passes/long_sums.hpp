#pragma once

#include "core/graph/traversal.hpp"

namespace gna {

/// Joins a large sum of products with a small one that only sums it further.
///
/// Sums that share a loop go only as far as the one that goes least far. On a GPU, a few more
/// multiplications for that one cost less than the memory that the partial sums of all would take.
Outputs lengthen_sums(const Outputs& outputs, const Outputs& vary);

}  // namespace gna
