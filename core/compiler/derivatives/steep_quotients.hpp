#pragma once

#include "core/compiler/derivatives/choices.hpp"
#include "core/shapes/arrays/map.hpp"

namespace gna {

/// a * b or a / b, which plans do not regroup with other factors. Nor do they its derivatives.
class Ordered : public Map {
   public:
    explicit Ordered(Op op);

    std::optional<Outputs> tangent(const Linearization& node) const override;
    std::optional<Outputs> adjoint(const Linearization& node) const override;

   private:
    Op op_;
};

/// Whether an exponential or a power lies a few maps behind x.
bool holds_exponential(const Output& x);

/// For a node y = p / q^n with an exponential in q, such as a logistic curve: the same with the
/// rule dy = -n y (dq / q). The slope -y / q underflows once q passes 1e154, where dq is as large
/// as q.
std::optional<Differentiated> as_steep_quotient(const Node& node);

}  // namespace gna
