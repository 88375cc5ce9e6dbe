#pragma once

#include "core/shapes/gpu/kernel_text.hpp"
#include "cugna/kernel.hpp"

namespace gna {

/// A kernel that leaves `splits` partial sums for each unit, and a second that adds them up. Each
/// store that sums gets a scratch array with the axes (unit, split), and for a scatter its entry.
std::unique_ptr<Call> launch_with_partial_sums(Loop loop, const KernelText& code, LaunchShape shape,
                                               Index splits);

}  // namespace gna
