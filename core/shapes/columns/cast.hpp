#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// Any array or column in any dtype. A value that overflows float32, or that an integer type does
/// not hold exactly, is an error.
Output cast_column(const Output& x, DType dtype);

}  // namespace gna
