#include "core/compiler/steep_quotients.hpp"

#include <algorithm>

#include "core/shapes/contract.hpp"

namespace gna {
namespace {

constexpr int reach = 6;  // nodes between an exponential and the quotient

Output times(const Output& a, const Output& b) {
    return a && b ? apply<OrderedProduct>({a, b}) : Output();
}

/// The derivatives of p / (q + shift). Its inputs are q, and p unless that is a number.
class SteepQuotient : public Transformation {
   public:
    SteepQuotient(std::size_t inputs, double shift)
        : Transformation("Quotient", numbered("x", inputs)), shift_(shift) {}

    std::optional<Outputs> tangent(const Linearization& node) const override {
        const Output inverse = inverse_of(node);
        Output total = times(node.outputs[0], times(inverse, node.seeds[0]));
        if (total) total = -1 * total;
        if (node.inputs.size() > 1) total = plus(total, times(inverse, node.seeds[1]));
        return Outputs{broadcast(total, node.outputs[0])};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        const Output inverse = inverse_of(node);
        Outputs adjoints(node.inputs.size());
        for (std::size_t k = 0; k < adjoints.size(); ++k) {
            if (!node.wanted[k]) continue;
            const Output seed = k == 0 ? -1 * times(node.outputs[0], node.seeds[0]) : node.seeds[0];
            adjoints[k] = sum_to({times(inverse, seed)}, node.inputs[k], node.kept);
        }
        return adjoints;
    }

   private:
    Output inverse_of(const Linearization& node) const {
        return map(
            "dQuotient/dp", [&](Expr q) { return 1 / (q + shift_); }, node.inputs[0]);
    }

    double shift_;
};

bool holds_exponential(const Output& x, const Cone& cone, int left) {
    if (left == 0 || !cone.varies(x) || cone.is_source(x)) return false;
    const Transformation* transformation = x.node().transformation().get();
    const Outputs& inputs = x.node().inputs();
    if (transformation->is_view()) return holds_exponential(inputs[x.index()], cone, left - 1);
    const auto* map = dynamic_cast<const Map*>(transformation);
    if (!map || inputs.size() > 2) return false;
    for (int id = 0; id < map->formula().size(); ++id) {
        const Op op = map->formula()[id].op;
        if (op == Op::exp || op == Op::expm1 || op == Op::power) return true;
    }
    return std::ranges::any_of(
        inputs, [&](const Output& input) { return holds_exponential(input, cone, left - 1); });
}

}  // namespace

OrderedProduct::OrderedProduct()
    : Map("OrderedProduct", {"a", "b"}, {"result"},
          [](const Exprs& x) { return Exprs{x[0] * x[1]}; }) {}

std::optional<Outputs> OrderedProduct::tangent(const Linearization& node) const {
    const Output total =
        plus(times(node.seeds[0], node.inputs[1]), times(node.inputs[0], node.seeds[1]));
    return Outputs{broadcast(total, node.outputs[0])};
}

std::optional<Outputs> OrderedProduct::adjoint(const Linearization& node) const {
    Outputs adjoints(2);
    for (const int k : {0, 1}) {
        if (!node.wanted[k]) continue;
        adjoints[k] = sum_to({times(node.seeds[0], node.inputs[1 - k])}, node.inputs[k], node.kept);
    }
    return adjoints;
}

std::optional<Differentiated> as_steep_quotient(const Node& node, const Cone& cone) {
    const auto* map = dynamic_cast<const Map*>(node.transformation().get());
    if (!map || map->results().size() != 1) return {};
    const Formula& formula = map->formula();
    const Instruction& result = formula[map->results()[0]];
    if (result.op != Op::divide) return {};
    const Instruction& p = formula[result.operands[0]];
    const Instruction* q = &formula[result.operands[1]];
    double shift = 0;
    if (const auto number = formula.as_number(q->operands[1]); number && q->op == Op::add) {
        shift = *number;
        q = &formula[q->operands[0]];
    }
    if (q->op != Op::input || (p.op != Op::input && p.op != Op::number)) return {};
    Outputs inputs = {node.inputs()[q->slot]};
    if (!holds_exponential(inputs[0], cone, reach)) return {};
    if (p.op == Op::input) inputs.push_back(node.inputs()[p.slot]);
    return Differentiated{std::make_shared<SteepQuotient>(inputs.size(), shift), inputs};
}

}  // namespace gna
