#include "core/compiler/passes/long_sums.hpp"

#include <algorithm>

#include "core/compiler/rewrite.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

const Contract* as_sum_in_a_loop(Node& node) {
    const auto* sum = dynamic_cast<const Contract*>(node.transformation().get());
    return sum && !sum->over().empty() && !sum->is_gemm(node.signature()) ? sum : nullptr;
}

Outputs joined(Node& outer, const Outputs& inputs, std::size_t position) {
    Node& inner = inputs[position].node();
    const Contract* first = as_sum_in_a_loop(inner);
    if (!first || inner.precision() != outer.precision()) return {};
    Outputs factors = inner.inputs();
    Axes all = aligned_axes(inner.signature().inputs);
    Names unrolled = first->unrolled().value_or(Names());
    const Axes loop = without(all, unrolled);
    if (element_count(loop) < machine::gpu::lengthened_loop) return {};

    for (std::size_t k = 0; k < inputs.size(); ++k) {
        if (k == position) continue;
        if (without(inputs[k].axes(), first->over()).size() < inputs[k].axes().size()) return {};
        factors.push_back(inputs[k]);
        align(all, inputs[k].axes());
    }
    unrolled = names_of(without(all, names_of(loop)));
    Names over = as_sum_in_a_loop(outer)->over();
    const auto is_unrolled = [&](const std::string& name) { return contains(unrolled, name); };
    if (element_count(all) > machine::gpu::lengthened_work * element_count(loop) ||
        std::ranges::any_of(over, is_unrolled))
        return {};
    std::ranges::copy(first->over(), std::back_inserter(over));
    const PlacementScope scope(Placement{outer.device(), outer.precision()});
    return {apply<Contract>(factors, factors.size(), over, unrolled).named(outer.name())};
}

}  // namespace

Outputs lengthen_sums(const Outputs& outputs, const Outputs& vary) {
    const DependentSubgraph subgraph(outputs, vary);
    return rewrite(outputs, subgraph.nodes(), {}, [&](Node& node, const Outputs& inputs) {
        for (std::size_t k = 0; k < inputs.size() && as_sum_in_a_loop(node); ++k) {
            if (!subgraph.varies(node.inputs()[k])) continue;
            if (Outputs both = joined(node, inputs, k); !both.empty()) return both;
        }
        return Outputs();
    });
}

}  // namespace gna
