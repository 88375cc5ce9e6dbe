#include "core/compiler/passes/specialise.hpp"

#include "core/compiler/passes/as_written.hpp"
#include "core/compiler/rewrite.hpp"

namespace gna {

Outputs specialise(const Outputs& outputs, const Outputs& vary, const SpecialiseOptions& options) {
    const DependentSubgraph subgraph(outputs, vary);

    // Few nodes offer anything, so what their readers ask is worked out only when one does.
    std::optional<Demands> demands;
    const auto demand_on = [&](Node& node) {
        if (!demands) demands.emplace(outputs, subgraph.nodes());
        Demand demand;
        for (const Output& output : node.outputs()) demand |= demands->on(output);
        return demand;
    };
    return rewrite(outputs, subgraph.nodes(), {}, [&](Node& node, const Outputs& inputs) {
        Specialisation asked{.inputs = inputs,
                             .varies = {},
                             .accuracy = options.accuracy,
                             .runs = options.runs,
                             .assumptions = options.assumptions,
                             .before_derivatives = options.before_derivatives};
        for (const Output& input : node.inputs()) asked.varies.push_back(subgraph.varies(input));
        Outputs results = node.transformation()->specialise(asked);
        if (!results.empty() && asked.accuracy == Accuracy::relative) {
            const Demand demand = demand_on(node);
            if (demand.bits > 0 || demand.sign) asked.accuracy = Accuracy::as_written;
            asked.nan_shows = !demand.compared;
            if (asked.accuracy == Accuracy::as_written || !asked.nan_shows)
                results = node.transformation()->specialise(asked);
        }
        for (const Output& result : results) {
            if (result.node().derived()) result.named(node.name());
        }
        return results;
    });
}

}  // namespace gna
