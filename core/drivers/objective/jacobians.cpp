#include "core/drivers/objective/jacobians.hpp"

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/recurrences/recurrence.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

/// A recurrence carries a tangent for each element of the variables. But if the entries of the
/// prediction are independent of each other, one sweep back gives all their slopes.
Jacobian by_one_sweep_back(const Output& prediction, const Outputs& variables, Index elements) {
    if (elements < machine::recurrences::reversed_elements) return {};
    const DependentSubgraph subgraph({prediction}, variables);
    double stored = 0;
    for (Node* node : subgraph.nodes()) {
        if (const auto* loop = dynamic_cast<const Recurrence*>(node->transformation().get()))
            stored += loop->stored_elements(node->outputs());
    }
    if (stored == 0 || stored > machine::recurrences::reversed_history ||
        !subgraph.is_batch(prediction.axes()))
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
