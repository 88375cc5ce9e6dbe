#pragma once

#include "core/compiler/choices.hpp"
#include "core/shapes/map.hpp"

namespace gna {

/// a * b, which plans do not regroup with other factors. Nor do they regroup its derivatives.
class OrderedProduct : public Map {
   public:
    OrderedProduct();

    std::optional<Outputs> tangent(const Linearization& node) const override;
    std::optional<Outputs> adjoint(const Linearization& node) const override;
};

/// For a node y = p / q with an exponential in q, as in a logistic curve: the same with the rule
/// dy = -y (dq / q). The slope -y / q underflows once q passes 1e154, where dq is as large as q.
std::optional<Differentiated> as_steep_quotient(const Node& node, const Cone& cone);

}  // namespace gna
