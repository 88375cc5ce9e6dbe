#pragma once

#include <functional>

#include "core/graph/transformation.hpp"

namespace gna {

/// Marks a value as a term of a statistic, a sum over some axes of a prediction, so that a fit can
/// use J^T W J for its curvature. Its inputs are the value, the prediction, and what W needs.
class StatisticTerm : public Transformation {
   public:
    /// W times a change of the prediction: about the term's second derivative, and never negative.
    using Weigh = std::function<Output(const Outputs& inputs, const Output& change)>;

    /// `counts`: whether the prediction is of counts, so that the term is infinite below 0.
    StatisticTerm(std::size_t inputs, Names over, Weigh weigh, bool counts = false)
        : Transformation("Term", numbered("x", inputs)),
          over_(std::move(over)),
          weigh_(std::move(weigh)),
          counts_(counts) {}

    const Names& over() const { return over_; }
    bool counts() const { return counts_; }
    Output weigh(const Outputs& inputs, const Output& change) const {
        return weigh_(inputs, change);
    }

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0]}};
    }
    bool is_view() const override { return true; }
    bool passes(const std::string& axis) const override { return !contains(over_, axis); }
    bool differentiable(int input) const override { return input == 0; }
    std::optional<Outputs> tangent(const Linearization& node) const override {
        return Outputs{node.seeds[0]};
    }
    std::optional<Outputs> adjoint(const Linearization& node) const override { return node.seeds; }

   private:
    Names over_;
    Weigh weigh_;
    bool counts_;
};

}  // namespace gna
