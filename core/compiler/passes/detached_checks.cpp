#include "core/compiler/passes/detached_checks.hpp"

#include <algorithm>

#include "core/compiler/rewrite.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/formula/loop.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

/// Whether it is safe to run on values that a check is about to refuse.
bool takes_any_values(const Transformation* transformation) {
    return dynamic_cast<const Map*>(transformation) ||
           dynamic_cast<const Contract*>(transformation) ||
           dynamic_cast<const Lookup*>(transformation);
}

}  // namespace

Signature Assertion::infer(const std::vector<Type>& inputs, DType precision) const {
    return {readable(inputs, precision), {Type(precision, {})}};
}

std::unique_ptr<Call> Assertion::prepare(const Signature& signature,
                                         const Function& function) const {
    Nest nest{.dtype = signature.outputs[0].dtype, .inputs = signature.inputs};
    nest.fault = equal(nest.formula.input(0), 0).id;
    nest.results.push_back({nest.fault, 0, signature.outputs[0]});
    return gna::prepare(nest, function.device);
}

Outputs detach_checks(const Outputs& outputs, const Outputs& vary) {
    const DependentSubgraph subgraph(outputs, vary);
    OutputSet guarded;
    for (const Node* node : subgraph.nodes()) {
        const TransformationPtr transformation = operation(*node);
        // A user's function must not be called on what follows from a refused value.
        if (transformation->needs_calling_thread()) return outputs;
        if (takes_any_values(transformation.get())) continue;
        for (const Output& input : operands(*node)) guarded.insert(input);
    }
    Outputs assertions;
    const auto detach = [&](Node& node, const Outputs& inputs) {
        if (!dynamic_cast<const Require*>(node.transformation().get()) ||
            guarded.contains(node.output()) || !subgraph.varies(node.inputs()[1]))
            return Outputs();
        const Output& x = inputs[0];
        const bool of_range = inputs[1].node().transformation()->kind() == "IsValid";
        if (!of_range && !(subgraph.is_source(x) && x.type().size() >= machine::large_array))
            return Outputs();
        const PlacementScope scope(inputs[1].type().dtype);
        assertions.push_back(apply<Assertion>({inputs[1]}).named(node.name()));
        return Outputs{x};
    };
    Outputs results = rewrite(outputs, subgraph.nodes(), {}, detach);
    results.insert(results.end(), assertions.begin(), assertions.end());
    return results;
}

}  // namespace gna
