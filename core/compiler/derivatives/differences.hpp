#pragma once

#include "core/graph/node.hpp"

/// Derivative rules by central differences, for a node that brings none.
namespace gna {

Outputs tangent_by_differences(const Node& node, const Linearization& linearization);
Outputs adjoint_by_differences(const Node& node, const Linearization& linearization);

}  // namespace gna
