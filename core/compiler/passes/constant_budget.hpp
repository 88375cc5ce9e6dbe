#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// The elements of the constants that a plan may make, if its largest fixed array has so many.
double room_for_constants(double largest);

/// The same outputs, within that budget for the constants from the nodes `first_id` on. Large ones
/// beyond it are computed in each run, from fixed arrays that are added to `reread`. Further passes
/// must take those as varying.
Outputs cap_constants(const Outputs& outputs, const Outputs& vary, Index first_id, Device device,
                      Outputs& reread);

}  // namespace gna
