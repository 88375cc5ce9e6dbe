#pragma once

#include "core/drivers/search/tasks.hpp"

namespace gna {

/// Tests each minimum for which its search has asked, and goes on from there if it is none.
///
/// It looks at a few points around: to both sides along a direction of negative curvature, to both
/// sides of a possible kink, and along a scan in ever longer steps for each element that has no
/// effect. Where the statistic is not as a minimum would have it, a search starts. A lower result
/// takes the report's place, and is tested in turn.
///
/// `used` marks the elements that the statistic depends on. With `several_starts`, a plateau that a
/// bound explains is left to the other starts.
void check_optimality(const Tasks& tasks, const Reports& reports, const std::vector<bool>& used,
                      bool several_starts, const SearchFunction& search, const Evaluate& evaluate);

}  // namespace gna
