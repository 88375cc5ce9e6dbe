#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// One value by two formulas: a fast one, which may give an infinity or a NaN at the ends of the
/// range of numbers, and one for careful plans. If either is null, it is the fast one.
Output alternatives(const Output& fast, const Output& careful);

/// The outputs with one formula of each pair.
Outputs choose_alternatives(const Outputs& outputs, const Outputs& vary, bool careful);

}  // namespace gna
