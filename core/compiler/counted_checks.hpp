#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// A check copies its array and stores the verdict on each element, which can cost more than the
/// formula behind it. For a large array among `vary`, this only counts the elements at fault. The
/// error then does not say which they are.
Outputs count_in_checks(const Outputs& outputs, const Outputs& vary);

}  // namespace gna
