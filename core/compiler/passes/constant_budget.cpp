#include "core/compiler/passes/constant_budget.hpp"

#include <algorithm>

#include "core/compiler/rewrite.hpp"
#include "core/shapes/machine.hpp"

namespace gna {

double room_for_constants(double largest) {
    return std::max(machine::folding::stored_elements, machine::folding::stored_arrays * largest);
}

Outputs cap_constants(const Outputs& outputs, const Outputs& vary, Index first_id, Device device,
                      Outputs& reread) {
    const DependentSubgraph subgraph(outputs, vary);
    const auto size = [](const Output& x) { return static_cast<double>(x.type().size()); };
    const auto is_made = [&](const Output& x) {
        return x.node().id() >= first_id && !x.node().is_source() && !subgraph.varies(x) &&
               x.type().size() >= machine::large_array;
    };
    const auto past_views = [&](Output x) {
        while (is_made(x) && x.node().transformation()->is_view())
            x = Output(x.node().inputs()[x.index()]);
        return x;
    };
    Outputs made = subgraph.boundary();
    std::erase_if(made, [&](const Output& x) { return !is_made(past_views(x)); });
    if (made.empty()) return outputs;
    double largest = 0;
    upstream(outputs, [&](const Output& x) {
        if (x.node().id() < first_id && !subgraph.varies(x)) largest = std::max(largest, size(x));
        return x.node().id() < first_id;
    });

    // The small ones first, since each spares the run a step.
    std::ranges::stable_sort(made, {}, size);
    double room = room_for_constants(largest);
    OutputSet stored;
    Outputs unstored;
    for (const Output& x : made) {
        if (stored.contains(past_views(x))) continue;
        room -= size(x);
        room >= 0 ? void(stored.insert(past_views(x))) : unstored.push_back(x);
    }
    if (unstored.empty()) return outputs;

    // An alias stands for each input, whose other readers then stay fixed.
    OutputMap aliases;
    const std::vector<Node*> nodes = upstream(unstored, [&](const Output& x) {
        if (is_made(x) && !stored.contains(x)) return false;
        if (aliases.contains(x)) return true;
        const PlacementScope scope(Placement{x.node().device(), x.type().dtype});
        reread.push_back(aliases[x] = apply<Alias>({x}, "Reread", Names{"x"}).named(x.name()));
        return true;
    });
    const Outputs steps = rewrite(unstored, nodes, aliases, [&](Node& node, const Outputs& inputs) {
        const PlacementScope scope(Placement{device, node.precision()});
        return reapply(node, inputs);
    });
    OutputMap replaced;
    for (std::size_t k = 0; k < steps.size(); ++k) replaced[unstored[k]] = steps[k];
    return rewrite(outputs, subgraph.nodes(), replaced);
}

}  // namespace gna
