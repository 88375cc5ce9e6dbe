#include "core/compiler/derivatives/derivative_marks.hpp"

#include "core/graph/source.hpp"
#include "core/graph/traversal.hpp"

namespace gna {
namespace {

using Role = DerivativeMark::Role;

Output marked(Role role, Mode mode, const Outputs& inputs) {
    const Output& x = inputs[0];
    const PlacementScope scope(Placement{x.node().device(), x.type().dtype, true});
    return apply<DerivativeMark>(inputs, role, mode, inputs.size()).named(x.node().given_name());
}

}  // namespace

std::optional<Outputs> DerivativeMark::tangent(const Linearization& node) const {
    Outputs inputs = node.inputs;
    inputs[0] = node.seeds[0];
    return Outputs{marked(role_ == Role::seed ? role_ : Role::inner_result, mode_, inputs)};
}

std::optional<Outputs> DerivativeMark::adjoint(const Linearization& node) const {
    return Outputs{tangent(node).value()[0], {}};
}

Output marked_as_seed(const Output& seed, Mode mode) {
    return seed ? marked(Role::seed, mode, {seed}) : seed;
}

Outputs marked_as_results(Outputs results, const Outputs& variables, Mode mode) {
    // A derivative must not come to depend on a variable through its mark.
    Outputs present = results;
    std::erase(present, Output());
    const DependentSubgraph subgraph(present, variables);
    Outputs listed = subgraph.boundary();
    std::erase_if(listed, [&](const Output& x) { return !subgraph.is_source(x); });
    const PlacementScope scope(Placement{Device::cpu, DType::float64, true});
    listed.insert(listed.begin(), number(0));
    const Output list = apply<Variables>(listed, listed.size());
    for (Output& result : results) {
        if (!result) continue;
        result = marked(Role::result, mode,
                        subgraph.varies(result) ? Outputs{result, list} : Outputs{result});
    }
    return results;
}

}  // namespace gna
