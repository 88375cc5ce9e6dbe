#pragma once

#include "core/compiler/passes/fold.hpp"

namespace gna {

/// The outputs after all the passes of a plan, as a graph that is ready to be scheduled. Detached
/// checks follow them as further outputs.
Outputs run_passes(Outputs outputs, const Outputs& vary, const FoldOptions& options);

}  // namespace gna
