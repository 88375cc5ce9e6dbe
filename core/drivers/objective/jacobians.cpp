#include "core/drivers/objective/jacobians.hpp"

#include <bitset>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/passes/chains.hpp"
#include "core/compiler/recurrences/recurrence.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

/// The variables that a node depends on. Beyond the width, they share their bits.
struct Reach {
    static constexpr std::size_t width = machine::derivatives::sweep_width;

    std::bitset<width> variables;
    bool recurs = false;  ///< through a recurrence, which carries a tangent for every element

    /// An array needs none along the axes that the node reads anyway.
    Index tangents(const Node& node, const Outputs& all) const {
        Names own;
        for (const Output& input : recurs ? Outputs() : operands(node))
            std::ranges::copy(names_of(input.axes()), std::back_inserter(own));
        Index count = 0;
        for (std::size_t k = 0; k < std::min(width, all.size()); ++k) {
            if (variables[k]) count += element_count(without(all[k].axes(), own));
        }
        return count;
    }
};

/// Whether one sweep back costs less than the sweeps forward. A node's adjoint has all the axes of
/// the prediction.
bool is_cheaper_in_reverse(const DependentSubgraph& subgraph, const Output& prediction,
                           const Outputs& variables) {
    std::unordered_map<const Node*, Reach> reached;
    for (std::size_t k = 0; k < variables.size(); ++k)
        reached[&variables[k].node()].variables.set(k % Reach::width);
    double forward = 0;
    double back = 0;
    double stored = 0;
    for (Node* node : subgraph.nodes()) {
        const TransformationPtr kind = operation(*node);
        const auto* loop = dynamic_cast<const Recurrence*>(kind.get());
        Reach& reach = reached[node];
        reach.recurs = loop != nullptr || dynamic_cast<const Chain*>(kind.get()) != nullptr;
        for (const Output& input : operands(*node)) {
            const Reach& before = reached[&input.node()];
            reach.variables |= before.variables;
            reach.recurs |= before.recurs;
        }
        if (kind->is_view()) continue;
        const auto copies = static_cast<double>(
            element_count(without(prediction.axes(), names_of(node->output().axes()))));
        const double flops = kind->flops(node->signature());
        forward += flops * static_cast<double>(reach.tangents(*node, variables));
        back += flops * copies;
        if (loop) stored += loop->stored_elements(node->outputs()) * copies;
    }
    return forward > machine::derivatives::adjoint_in_tangents * back &&
           stored <= machine::recurrences::reversed_history;
}

/// If the entries of the prediction are independent of each other, one sweep back gives all their
/// slopes.
Jacobian by_one_sweep_back(const Output& prediction, const Outputs& variables, Index elements) {
    const DependentSubgraph subgraph({prediction}, variables);
    if (!subgraph.is_batch(prediction.axes()) ||
        !is_cheaper_in_reverse(subgraph, prediction, variables))
        return {};
    const Axis all{"#stretch", elements};
    const Output found = assemble_gradient(adjoints(prediction, variables), variables, all);
    return {broadcast(found, prediction), {{all}, 0}};
}

}  // namespace

Jacobian jacobian_of(const Output& prediction, const Outputs& variables) {
    const FlatVariables flat(variables);
    if (Jacobian reverse = by_one_sweep_back(prediction, variables, flat.size()); reverse.output)
        return reverse;
    const auto nodes = upstream({prediction});
    const std::unordered_set<const Node*> behind(nodes.begin(), nodes.end());
    Outputs pieces;
    std::vector<Block> blocks;
    Index end = 0;
    for (const Sweep& sweep :
         flat.sweeps([&](const Output& variable) { return behind.contains(&variable.node()); })) {
        const Slopes piece = slopes({prediction}, sweep);
        if (!piece.outputs[0]) continue;
        pieces.push_back(piece.outputs[0]);
        blocks.push_back({{piece.directions, sweep.offset}});
        end = sweep.offset + element_count(piece.directions);
    }
    if (pieces.empty()) return {};
    if (pieces.size() == 1) return {pieces[0], blocks[0][0]};
    const Index begin = blocks[0][0].offset;
    for (Block& block : blocks) block[0].offset -= begin;
    const Axes stretch = {{"#stretch", end - begin}};
    return {assemble(pieces, blocks, stretch), {stretch, begin}};
}

}  // namespace gna
