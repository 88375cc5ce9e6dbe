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

    /// What a likelihood's variances add to the curvature, where they are fitted too. It has the
    /// same form, with an array of its own for the prediction.
    struct Dispersion {
        std::vector<int> inputs;  ///< the variances
        std::function<Output(const Outputs& inputs)> prediction;
        Weigh weigh;
    };

    /// What else there is to know of a term.
    struct Traits {
        bool counts = false;  ///< whether the prediction is of counts: it is infinite below 0
        int data = -1;        ///< the input that holds them, which J^T W J takes for fixed
        std::optional<Dispersion> dispersion = {};
    };

    StatisticTerm(std::size_t inputs, Names over, Weigh weigh, Traits traits)
        : Transformation("Term", numbered("x", inputs)),
          over_(std::move(over)),
          weigh_(std::move(weigh)),
          traits_(std::move(traits)) {}

    const Names& over() const { return over_; }
    const Weigh& weigh() const { return weigh_; }
    const Traits& traits() const { return traits_; }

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
    Traits traits_;
};

}  // namespace gna
