#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// The same outputs, with each long run of like terms in a sum computed along an axis:
/// p0 * t0 + p1 * t1 + ... becomes the sum over k of p[k] * t[k].
Outputs reroll(const Outputs& outputs, const Outputs& vary);

}  // namespace gna
