#include "core/compiler/derivatives/steep_quotients.hpp"

#include <algorithm>

#include "core/shapes/arrays/contract.hpp"

namespace gna {
namespace {

constexpr int max_distance = 6;  // nodes between an exponential and the quotient

// Null stands for zero.
Output times(const Output& a, const Output& b) {
    return a && b ? apply<Ordered>({a, b}, Op::multiply) : Output();
}
Output over(const Output& a, const Output& b) { return a ? apply<Ordered>({a, b}, Op::divide) : a; }

/// A multiple of (an input + shift)^exponent.
struct Monomial {
    int slot;
    double shift = 0;
    double exponent = 1;
};

std::optional<Monomial> as_monomial(const Formula& formula, int id) {
    const auto& [op, operands, slot, number] = formula[id];
    if (op == Op::input) return Monomial{slot};
    const auto raised = [&](int base, double exponent) {
        std::optional<Monomial> found = as_monomial(formula, base);
        if (found) found->exponent *= exponent;
        return found;
    };
    const auto [a, b, none] = operands;
    const auto first = formula.as_number(a);
    const auto second = formula.as_number(b);
    if (op == Op::sqrt) return raised(a, 0.5);
    if (op == Op::power && second) return raised(a, *second);
    if (op == Op::divide && first) return raised(b, -1);
    if (op == Op::multiply && (first || second)) return raised(first ? b : a, 1);
    if (op == Op::add && second && formula[a].op == Op::input)
        return Monomial{formula[a].slot, *second};
    return {};
}

/// The derivatives of a monomial in its first input. A second is a numerator over the first.
class SteepQuotient : public Transformation {
   public:
    SteepQuotient(std::size_t inputs, Monomial monomial)
        : Transformation("Quotient", numbered("x", inputs)), monomial_(monomial) {}

    std::optional<Outputs> tangent(const Linearization& node) const override {
        const Output q = base(node);
        Output total = times(node.outputs[0], over(node.seeds[0], q));
        if (total) total = monomial_.exponent * total;
        if (node.inputs.size() > 1) total = plus(total, over(node.seeds[1], q));
        return Outputs{broadcast(total, node.outputs[0])};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        Outputs adjoints(node.inputs.size());
        for (std::size_t k = 0; k < adjoints.size(); ++k) {
            if (!node.wanted[k]) continue;
            const Output seed =
                k == 0 ? monomial_.exponent * times(node.outputs[0], node.seeds[0]) : node.seeds[0];
            adjoints[k] = sum_to({over(seed, base(node))}, node.inputs[k], node.kept);
        }
        return adjoints;
    }

   private:
    Output base(const Linearization& node) const {
        const auto shifted = [&](Expr x) { return x + monomial_.shift; };
        return monomial_.shift == 0 ? node.inputs[0] : map("Add", shifted, node.inputs[0]);
    }

    Monomial monomial_;
};

bool holds_exponential(const Output& x, int left) {
    if (left == 0 || x.node().frozen()) return false;
    const Transformation* transformation = x.node().transformation().get();
    const Outputs& inputs = x.node().inputs();
    if (transformation->is_view()) return holds_exponential(inputs[x.index()], left - 1);
    const auto* map = dynamic_cast<const Map*>(transformation);
    if (!map || inputs.size() > 2) return false;
    for (int id = 0; id < map->formula().size(); ++id) {
        const Op op = map->formula()[id].op;
        if (op == Op::exp || op == Op::expm1 || op == Op::power) return true;
    }
    return std::ranges::any_of(
        inputs, [&](const Output& input) { return holds_exponential(input, left - 1); });
}

}  // namespace

bool holds_exponential(const Output& x) { return holds_exponential(x, max_distance); }

Ordered::Ordered(Op op)
    : Map("Ordered", {"a", "b"}, {"result"},
          [op](const Exprs& x) { return Exprs{x[0].formula->apply(op, x[0], x[1])}; }),
      op_(op) {}

std::optional<Outputs> Ordered::tangent(const Linearization& node) const {
    const Outputs& x = node.inputs;
    if (op_ == Op::divide) {
        return SteepQuotient(2, {0, 0, -1})
            .tangent({{x[1], x[0]}, node.outputs, {node.seeds[1], node.seeds[0]}});
    }
    const Output total = plus(times(node.seeds[0], x[1]), times(x[0], node.seeds[1]));
    return Outputs{broadcast(total, node.outputs[0])};
}

std::optional<Outputs> Ordered::adjoint(const Linearization& node) const {
    const Outputs& x = node.inputs;
    const Output& seed = node.seeds[0];
    Outputs adjoints(2);
    for (const int k : {0, 1}) {
        if (!node.wanted[k]) continue;
        const Output spread = op_ == Op::multiply ? times(seed, x[1 - k])
                              : k == 0            ? over(seed, x[1])
                                                  : -1 * over(times(node.outputs[0], seed), x[1]);
        adjoints[k] = sum_to({spread}, x[k], node.kept);
    }
    return adjoints;
}

std::optional<Differentiated> as_steep_quotient(const Node& node) {
    const auto* map = dynamic_cast<const Map*>(node.transformation().get());
    if (!map || map->results().size() != 1) return {};
    const Formula& formula = map->formula();
    const Instruction& result = formula[map->results()[0]];
    const auto input = [&](int k) { return formula[result.operands[k]].slot; };
    const bool of_inputs = result.op == Op::divide && input(0) >= 0 && input(1) >= 0;
    const auto monomial =
        of_inputs ? Monomial{input(1), 0, -1} : as_monomial(formula, map->results()[0]);
    if (!monomial || !(monomial->exponent < 0)) return {};
    Outputs inputs = {node.inputs()[monomial->slot]};
    if (!holds_exponential(inputs[0])) return {};
    if (of_inputs) inputs.push_back(node.inputs()[input(0)]);
    return Differentiated{std::make_shared<SteepQuotient>(inputs.size(), *monomial), inputs};
}

}  // namespace gna
