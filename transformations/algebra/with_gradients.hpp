#pragma once

#include <functional>

#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"

namespace gna {

/// Its first input, as a scalar function of the others whose gradients are known in closed form.
class WithGradients : public Transformation {
   public:
    /// The factors of the gradient with respect to one input; none for a helper such as the factor.
    using Gradient = std::function<Outputs(const Outputs& inputs, std::size_t input)>;

    WithGradients(std::string kind, Names inputs, std::size_t helpers, Names rows,
                  Gradient gradient)
        : Transformation(std::move(kind), std::move(inputs)),
          helpers_(helpers),
          rows_(std::move(rows)),
          gradient_(std::move(gradient)) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0]}};
    }
    bool is_view() const override { return true; }
    bool passes(const std::string& axis) const override {
        return !contains(rows_, axis) && !contains(primed(rows_), axis);
    }
    bool differentiable(int input) const override { return input > static_cast<int>(helpers_); }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        Output total;
        for (std::size_t k = helpers_ + 1; k < node.inputs.size(); ++k) {
            if (!node.seeds[k]) continue;
            Outputs factors = gradient_(node.inputs, k);
            factors.push_back(node.seeds[k]);
            total =
                plus(total, contract(factors, names_of(without(node.inputs[k].axes(),
                                                               names_of(node.outputs[0].axes())))));
        }
        return Outputs{total};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        Outputs adjoints(node.inputs.size());
        for (std::size_t k = helpers_ + 1; k < node.inputs.size(); ++k) {
            if (!node.wanted[k]) continue;
            Outputs factors = gradient_(node.inputs, k);
            factors.push_back(node.seeds[0]);
            adjoints[k] = sum_to(factors, node.inputs[k], node.kept);
        }
        return adjoints;
    }

   private:
    std::size_t helpers_;
    Names rows_;
    Gradient gradient_;
};

}  // namespace gna
