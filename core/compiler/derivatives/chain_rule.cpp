#include "core/compiler/derivatives/chain_rule.hpp"

#include <algorithm>

#include "core/compiler/derivatives/differences.hpp"
#include "core/compiler/derivatives/tails.hpp"

namespace gna {

Outputs differentiate(const Node& node, const TransformationPtr& transformation,
                      const Linearization& linearization, bool forward, bool again) {
    const PlacementScope scope(derived_placement(node));
    const Index first_id = Node::next_id();

    std::optional<Outputs> results;
    try {
        results = forward ? transformation->tangent(linearization)
                          : transformation->adjoint(linearization);
        if (!results) {
            if (!again)
                warn(text("Node ", quote(node.name()),
                          " has no derivative rule, so it is differenced numerically."));
            results =
                (forward ? tangent_by_differences : adjoint_by_differences)(node, linearization);
        }
    } catch (const WiringError& error) {
        throw WiringError(text("Differentiating node ", quote(node.name()), ": ", error.what()));
    }
    Outputs made = *results;
    std::erase(made, Output());
    const std::string name = "derivative of " + node.name();
    for (Node* part :
         upstream(made, [&](const Output& output) { return output.node().id() < first_id; })) {
        part->set_name(name);
    }
    return *results;
}

Placement placement_for(const Outputs& outputs) {
    Placement placement{Device::cpu, DType::float64, true};
    for (const Output& output : outputs) {
        if (output && output.node().device() == Device::cuda) placement.device = Device::cuda;
    }
    return placement;
}

bool has_tails(const DependentSubgraph& subgraph) {
    return std::ranges::any_of(subgraph.nodes(), [&](const Node* node) {
        return as_function_of_tail(*node, subgraph).has_value();
    });
}

bool any_present(const Outputs& outputs) {
    return std::ranges::any_of(outputs,
                               [](const Output& output) { return static_cast<bool>(output); });
}

}  // namespace gna
