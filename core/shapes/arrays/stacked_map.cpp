#include "core/shapes/arrays/stacked_map.hpp"

#include <algorithm>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/stages.hpp"

namespace gna {
namespace {

class StackedMap : public Transformation {
   public:
    StackedMap(const std::string& kind, std::size_t inputs, Axes entries,
               const Map::Definition& definition)
        : Transformation(kind, numbered("x", inputs)),
          entries_(std::move(entries)),
          map_(kind, numbered("x", inputs), numbered("y", element_count(entries_)), definition) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        const Signature apart = map_.infer(inputs, precision);
        const Type& entry = apart.outputs[0];
        Axes axes = entry.axes;
        for (const Axis& axis : entries_) {
            if (entry.has(axis.name)) {
                throw WiringError(text("it makes the axis ", quote(axis.name),
                                       ", which an input has already. Rename that one."));
            }
            axes.push_back(axis);
        }
        return {apart.inputs, {Type(precision, axes)}};
    }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        const Type& whole = signature.outputs[0];
        Type entry = whole;
        entry.axes.resize(whole.axes.size() - entries_.size());
        entry.strides.resize(entry.axes.size());
        Nest nest{whole.dtype, map_.formula(), signature.inputs};
        for (Index k = 0; k < std::ssize(map_.results()); ++k) {
            Index offset = 0;
            Index rest = k;
            for (std::size_t d = whole.axes.size(); d-- > entry.axes.size();) {
                offset += rest % whole.axes[d].size * whole.strides[d];
                rest /= whole.axes[d].size;
            }
            nest.results.push_back({map_.results()[k], 0, entry, offset});
        }
        return prepare_in_stages(nest, function.device);
    }

    bool passes(const std::string& axis) const override { return !find(entries_, axis); }

    double flops(const Signature& signature) const override {
        return map_.flops(signature) / static_cast<double>(element_count(entries_));
    }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        Output total;
        for (int k = 0; k < std::ssize(node.inputs); ++k) {
            if (node.seeds[k]) total = plus(total, partial(node.inputs, k) * node.seeds[k]);
        }
        return Outputs{total};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        Outputs adjoints(node.inputs.size());
        for (int k = 0; k < std::ssize(node.inputs); ++k) {
            if (!node.wanted[k]) continue;
            adjoints[k] =
                sum_to({node.seeds[0], partial(node.inputs, k)}, node.inputs[k], node.kept);
        }
        return adjoints;
    }

   private:
    Output partial(const Outputs& inputs, int input) const {
        return apply<StackedMap>(
            inputs, text("d", kind(), "/dx", input), inputs.size(), entries_, [&](const Exprs& x) {
                Formula& formula = *x[0].formula;
                Exprs slopes;
                for (const Expr value : formula.import(map_.formula(), map_.results())) {
                    const Expr slope = formula.derivative(value.id, input);
                    slopes.push_back(slope ? slope : formula.number(0));
                }
                return slopes;
            });
    }

    Axes entries_;
    Map map_;
};

}  // namespace

Output stacked_map(std::string kind, const Outputs& inputs, Axes entries,
                   const Map::Definition& definition) {
    // Plain numbers become part of the formula, but a node needs an input.
    Outputs arrays = inputs;
    std::erase_if(arrays, [](const Output& input) { return as_number(input).has_value(); });
    if (arrays.empty()) arrays.push_back(inputs[0]);
    return apply<StackedMap>(
        arrays, std::move(kind), arrays.size(), std::move(entries), [&](const Exprs& symbols) {
            Exprs operands;
            auto next = symbols.begin();
            for (const Output& input : inputs) {
                const auto value = as_number(input);
                operands.push_back(value ? symbols[0].formula->number(*value) : *next++);
            }
            return definition(operands);
        });
}

}  // namespace gna
