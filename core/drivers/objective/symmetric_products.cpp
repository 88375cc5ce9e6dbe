#include "core/drivers/objective/symmetric_products.hpp"

#include <algorithm>

#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/machine.hpp"
#include "core/shapes/matrices/gram.hpp"

namespace gna {
namespace {

Names in_a_row(Names first, const Names& second, const Names& third = {}) {
    for (const Names* more : {&second, &third})
        first.insert(first.end(), more->begin(), more->end());
    return first;
}

/// The sum over `over` of w times x, times x with its axes `own` renamed to `mirrored`.
class Gram : public Transformation {
   public:
    Gram(Names over, Names own, Axes mirrored)
        : Transformation("Gram", {"x", "w"}),
          over_(std::move(over)),
          own_(std::move(own)),
          mirrored_(std::move(mirrored)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        Axes axes = without(inputs[0].axes, over_);
        const Names batch = names_of(without(axes, own_));
        align(axes, mirrored_);
        return {{inputs[0].as(precision).with_inner(in_a_row(batch, own_, over_)),
                 inputs[1].as(precision).with_inner(in_a_row(batch, over_))},
                {Type(precision, axes).with_inner(in_a_row(batch, names_of(mirrored_), own_))}};
    }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& /*function*/) const override {
        struct Product : Call {
            Index rows, n, count;

            void run(const void* const* inputs, void* const* outputs) override {
                for (Index k = 0; k < count; ++k) {
                    weighted_gram(rows, n, static_cast<const double*>(inputs[0]) + k * rows * n,
                                  static_cast<const double*>(inputs[1]) + k * rows,
                                  static_cast<double*>(outputs[0]) + k * n * n);
                }
            }
        };
        auto product = std::make_unique<Product>();
        product->n = element_count(mirrored_);
        product->count = signature.outputs[0].size() / (product->n * product->n);
        product->rows = signature.inputs[1].size() / product->count;
        return product;
    }

    std::optional<DType> precision() const override { return DType::float64; }
    double flops(const Signature& signature) const override {
        return static_cast<double>(signature.inputs[0].size() * element_count(mirrored_));
    }

   private:
    Names over_;
    Names own_;
    Axes mirrored_;
};

Output before_renaming(Output x) {
    while (dynamic_cast<const Rename*>(x.node().transformation().get())) x = x.node().inputs()[0];
    return x;
}

/// `x` and `y` are the same memory. Null unless they differ only in the names of axes that are
/// kept.
Output gram_of(const Output& x, const Output& y, const Output& weight, const Names& over) {
    Names own;
    Names summed;
    Axes mirrored;
    Axes shared;
    for (const std::string& name : x.type().memory_order()) {
        const Axis& axis = x.type().axis(name);
        const auto twin = std::ranges::find_if(y.axes(), [&](const Axis& other) {
            return other.size == axis.size &&
                   y.type().stride(other.name) == x.type().stride(name) &&
                   !find(mirrored, other.name) && (other.name == name || !x.type().has(other.name));
        });
        if (twin == y.axes().end() || y.type().has(name) != (twin->name == name)) return {};
        (twin->name == name ? shared : mirrored).push_back(*twin);
        if (twin->name != name) own.push_back(name);
        if (twin->name == name && contains(over, name)) summed.push_back(name);
    }
    const Index rows = element_count(shared) / element_count(without(shared, summed));
    if (summed.size() != over.size() || rows < machine::gemm::gram_rows / 4 ||
        element_count(mirrored) < machine::gemm::gram_columns ||
        (weight && !without(weight.axes(), names_of(shared)).empty()))
        return {};
    const Output ones = constant(std::vector<double>(element_count(shared), 1), shared);
    return apply<Gram>({x, weight ? broadcast(weight, ones) : ones}, summed, own, mirrored);
}

Outputs symmetric_product(Node& node, const Outputs& inputs) {
    const auto* product = dynamic_cast<const Contract*>(node.transformation().get());
    if (!product || !product->is_gemm(node.signature()) || node.precision() != DType::float64)
        return {};
    for (const int side : {0, 1}) {
        const Output& x = inputs[side];
        const Output& other = inputs[1 - side];
        const auto* scaling = dynamic_cast<const Contract*>(other.node().transformation().get());
        const Outputs factors = scaling && scaling->over().empty() && scaling->inputs().size() == 2
                                    ? other.node().inputs()
                                    : Outputs();
        for (std::size_t k = 0; k <= factors.size(); ++k) {
            const bool weighed = k < factors.size();
            const Output& y = weighed ? factors[k] : other;
            if (before_renaming(y) != before_renaming(x)) continue;
            if (const Output gram =
                    gram_of(x, y, weighed ? factors[1 - k] : Output(), product->over()))
                return {gram.named(node.name())};
        }
    }
    return {};
}

}  // namespace

Output with_symmetric_products(const Output& curvature, const Outputs& vary) {
    return rewrite({curvature}, DependentSubgraph({curvature}, vary).nodes(), {},
                   symmetric_product)[0];
}

}  // namespace gna
