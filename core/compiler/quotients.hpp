#pragma once

#include <set>

#include "core/graph/traversal.hpp"

namespace gna {

/// Instructions of maps, by node.
using Instructions = std::set<std::pair<const Node*, int>>;

/// The divisions shortly before a floor, a comparison or a search. 49 * (1 / 49) is less than 1, so
/// there a reciprocal would cost a whole unit or a bin, not a rounding.
Instructions quotients_before_steps(const std::vector<Node*>& nodes);

}  // namespace gna
