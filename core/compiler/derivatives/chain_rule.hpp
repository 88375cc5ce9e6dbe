#pragma once

#include "core/compiler/rewrite.hpp"

/// What the dense and the sparse sweeps share.
namespace gna {

/// Applies one of the node's two rules, and names what it makes after the node. `again` says that
/// an earlier sweep has given any warning.
Outputs differentiate(const Node& node, const TransformationPtr& transformation,
                      const Linearization& linearization, bool forward, bool again);

/// Where the derivatives of these outputs go.
Placement placement_for(const Outputs& outputs);

/// Whether careful plans differentiate some node by another rule.
bool has_tails(const DependentSubgraph& subgraph);

/// Whether any is not null.
bool any_present(const Outputs& outputs);

}  // namespace gna
