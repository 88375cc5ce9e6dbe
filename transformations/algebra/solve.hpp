#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// L with L L^T = matrix, zero above its diagonal. Unlike `cholesky`, it has derivatives.
Output lower_factor(const Output& matrix, const Names& rows);

}  // namespace gna
