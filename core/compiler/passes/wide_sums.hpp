#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// A sum of many small arrays, added one after another, would keep their producers waiting in line.
/// This rewires it as a shallow tree of additions that no other pass looks into.
Outputs flatten_wide_sums(const Outputs& outputs, const Outputs& vary);

}  // namespace gna
