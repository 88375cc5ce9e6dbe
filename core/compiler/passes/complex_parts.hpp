#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// The same outputs, with each complex array that varies as two real ones. Folding then sees the
/// sums of products in complex arithmetic, and derivatives have no axis for the parts. A graph
/// stays as it is if one of its outputs or nodes needs a complex array whole.
Outputs split_complex(const Outputs& outputs, const Outputs& vary);

}  // namespace gna
