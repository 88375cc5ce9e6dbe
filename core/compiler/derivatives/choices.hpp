#pragma once

#include "core/graph/traversal.hpp"

namespace gna {

/// What a derivative takes a node to be.
struct Differentiated {
    TransformationPtr transformation;
    Outputs inputs;
};

/// Mostly the node's own operation and operands. But the plain chain rule would multiply the slope
/// of a branch that is not chosen by 0, which keeps a NaN and so calls for a careful plan. To spare
/// that, a map that only chooses among its inputs is joined with the maps behind it, within the
/// subgraph, into one formula.
/// With `tails` it also follows `as_function_of_tail`.
Differentiated as_differentiated(const Node& node, const DependentSubgraph& subgraph, bool tails);

}  // namespace gna
