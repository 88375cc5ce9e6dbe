#include "core/compiler/derivatives/alternatives.hpp"

#include "core/compiler/rewrite.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

class Alternatives : public Transformation {
   public:
    Alternatives() : Transformation("Alternatives", {"fast", "careful"}) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0]}};
    }
    bool is_view() const override { return true; }
    bool passes(const std::string& /*axis*/) const override { return true; }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        return Outputs{alternatives(node.seeds[0], node.seeds[1])};
    }

    /// Each formula gets the adjoint in the plans that use it, and 0 in the others.
    std::optional<Outputs> adjoint(const Linearization& node) const override {
        const Output& seed = node.seeds[0];
        const Output zero = map(
            "Zero", [](Expr x) { return x.formula->number(0); }, seed);
        return Outputs{alternatives(seed, zero), alternatives(zero, seed)};
    }
};

}  // namespace

Output alternatives(const Output& fast, const Output& careful) {
    if (!fast || !careful) return fast;
    const PlacementScope scope(Placement{fast.node().device(), fast.type().dtype, true});
    return apply<Alternatives>({broadcast(fast, careful), broadcast(careful, fast)})
        .named(fast.node().given_name());
}

Outputs choose_alternatives(const Outputs& outputs, const Outputs& vary, bool careful) {
    const DependentSubgraph subgraph(outputs, vary);
    const auto nodes = upstream(outputs, [&](const Output& x) {
        return subgraph.is_source(x) ||
               (x.node().transformation()->definition() && !subgraph.varies(x));
    });
    return rewrite(outputs, nodes, {}, [&](const Node& node, const Outputs& inputs) {
        if (!dynamic_cast<const Alternatives*>(node.transformation().get())) return Outputs();
        return Outputs{careful ? arrange(inputs[1], inputs[0].type()) : inputs[0]};
    });
}

}  // namespace gna
