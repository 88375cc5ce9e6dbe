#pragma once

#include "core/shapes/gpu/kernel_text.hpp"

namespace gna {

/// For many sums that share their coefficients along the fastest axis, as the entries of a batch
/// do. A GPU block copies the coefficients into shared memory, and each thread uses one for several
/// entries. Null if that does not suit the loop.
std::unique_ptr<Call> prepare_blocked_sums(const Loop& loop, const Dimensions& dimensions);

}  // namespace gna
