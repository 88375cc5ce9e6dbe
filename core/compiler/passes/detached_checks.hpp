#pragma once

#include "core/graph/transformation.hpp"

namespace gna {

/// Refuses an input that has a zero, without saying where. Its output holds nothing, and only keeps
/// it in the graph. Fusion puts it into any loop over the same axes.
class Assertion : public Transformation {
   public:
    Assertion() : Transformation("Assertion", {"valid"}) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override;
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override;
};

/// A check copies its array and stores the outcome for each element, which can cost more than the
/// formula behind it. This takes checks of ranges out of the way of the values, and gives the
/// outputs followed by an `Assertion` for each. If one fails, the original graph must name the
/// fault.
Outputs detach_checks(const Outputs& outputs, const Outputs& vary);

}  // namespace gna
