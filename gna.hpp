#pragma once

/// All that a plugin or a C++ program needs. docs/extending.md lists what later releases keep.

#include "core/compiler/recurrences/iterate.hpp"
#include "core/drivers/fit/minimiser.hpp"
#include "core/drivers/plans/plan.hpp"
#include "core/drivers/plans/rewrites.hpp"
#include "core/graph/registry.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "cugna/arithmetic.hpp"
#include "cugna/device.hpp"
#include "cugna/kernel.hpp"
#include "transformations/statistics/constraints.hpp"

namespace gna {

/// Classes change their layout between releases. This function's name holds the release's number,
/// so that code compiled against another release is refused when it is loaded.
int GNA_RELEASE();
inline const int release_checked = GNA_RELEASE();

}  // namespace gna
