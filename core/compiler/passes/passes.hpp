#pragma once

#include "core/compiler/passes/fold.hpp"

namespace gna {

/// The outputs after all the passes of a plan, as a graph that is ready to be scheduled. Detached
/// checks follow them as further outputs.
/// `reread` is as for `cap_constants`.
Outputs run_passes(Outputs outputs, const Outputs& vary, const FoldOptions& options,
                   Outputs& reread);

}  // namespace gna
