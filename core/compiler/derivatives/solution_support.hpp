#pragma once

#include "core/graph/transformation.hpp"

namespace gna {

/// 0 for the elements of the solution of a linear system that stay 0 nearby, and else 1.
/// `patterns` has a mask or null for each input: where the right side may be other than 0, and
/// where the matrix moves.
Output support_nearby(const Transformation& solve, const Outputs& inputs, const Output& solution,
                      const Outputs& patterns);

}  // namespace gna
