#include "core/compiler/passes/wide_sums.hpp"

#include <algorithm>
#include <numeric>

#include "core/compiler/rewrite.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

class WideSum : public Transformation {
   public:
    explicit WideSum(std::size_t terms)
        : Transformation("WideSum", numbered("x", terms)),
          map_("WideSum", inputs(), outputs(), [](const Exprs& x) {
              return Exprs{std::accumulate(x.begin() + 1, x.end(), x[0])};
          }) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        return map_.infer(inputs, precision);
    }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return map_.prepare(signature, function);
    }
    double flops(const Signature& signature) const override { return map_.flops(signature); }

   private:
    Map map_;
};

bool adds_two_small_arrays(Node& node) {
    const auto* map = dynamic_cast<const Map*>(node.transformation().get());
    if (!map || map->inputs().size() != 2 || map->results().size() != 1) return false;
    const Instruction& result = map->formula()[map->results()[0]];
    return result.op == Op::add && result.operands[0] == 0 && result.operands[1] == 1 &&
           node.signature().outputs[0].size() <= machine::large_array;
}

Output add_in_a_tree(Outputs terms) {
    while (terms.size() > 1) {
        Outputs sums;
        for (auto first = terms.begin(); first != terms.end();) {
            const Outputs some(
                first, first + std::min<Index>(machine::fusion::fan_in, terms.end() - first));
            sums.push_back(some.size() == 1 ? some[0] : apply<WideSum>(some, some.size()));
            first += std::ssize(some);
        }
        terms = std::move(sums);
    }
    return terms[0];
}

}  // namespace

Outputs flatten_wide_sums(const Outputs& outputs, const Outputs& vary) {
    const DependentSubgraph subgraph(outputs, vary);
    std::unordered_map<Output, int> uses;
    for (const Output& output : outputs) uses[output]++;
    for (Node* node : subgraph.nodes()) {
        for (const Output& input : operands(*node)) uses[input]++;
    }
    // The additions that only another addition reads, in the same precision. Of two such the second
    // stays a term, so that the terms are added in the order that was written.
    OutputSet sums;
    OutputSet inner;
    for (Node* node : subgraph.nodes()) {
        if (!adds_two_small_arrays(*node)) continue;
        sums.insert(node->output());
        for (const Output& input : node->inputs()) {
            if (sums.contains(input) && uses[input] == 1 &&
                input.node().precision() == node->precision()) {
                inner.insert(input);
                break;
            }
        }
    }

    OutputMap current;  // of the terms that were copied
    return rewrite(outputs, subgraph.nodes(), {}, [&](Node& node, const Outputs& inputs) {
        if (!sums.contains(node.output())) return Outputs();
        for (std::size_t k = 0; k < inputs.size(); ++k) current[node.inputs()[k]] = inputs[k];
        if (inner.contains(node.output())) return Outputs();
        Outputs terms;
        Output rest = node.output();
        do {
            const Outputs& two = rest.node().inputs();
            const int term = inner.contains(two[1]) ? 0 : 1;
            terms.push_back(current.at(two[term]));
            rest = two[1 - term];
        } while (inner.contains(rest));
        terms.push_back(current.at(rest));
        std::ranges::reverse(terms);
        return terms.size() < machine::fusion::wide_sum
                   ? Outputs()
                   : Outputs{add_in_a_tree(terms).named(node.name())};
    });
}

}  // namespace gna
