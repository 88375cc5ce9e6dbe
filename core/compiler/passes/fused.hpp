#pragma once

#include "core/graph/traversal.hpp"

namespace gna {

/// Maps, lookups and sums of products over one set of axes, to be run as one loop.
struct Group {
    std::vector<Node*> members = {};  ///< each after its inputs
    Outputs results = {};             ///< those of their outputs that reach memory

    /// The axes that the loop sums over. A member that sums over more is finished afterwards.
    Names summed;

    /// Short axes that only some sums have.
    Names unrolled = {};
};

/// Whether it is such a node, which looks nothing up along the axis and scatters nothing to it.
bool is_fused_along(const Transformation& transformation, const std::string& axis);

/// One node that gives the results. `current` holds what stands in for the members' inputs, and
/// receives what stands in for the results.
void wire_fused(const Group& group, const DependentSubgraph& subgraph, OutputMap& current);

}  // namespace gna
