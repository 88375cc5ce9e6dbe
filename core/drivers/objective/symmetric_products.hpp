#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// A planned curvature on the CPU, with each matrix product of the form J^T diag(w) J as one step
/// that knows of its symmetry.
Output with_symmetric_products(const Output& curvature, const Outputs& vary);

}  // namespace gna
