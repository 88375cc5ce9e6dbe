#include "core/drivers/plans/rewrites.hpp"

#include <algorithm>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/drivers/plans/chunks.hpp"
#include "core/drivers/plans/trace.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

/// What a node that is read through a plan stands for.
struct Definition {
    Output result;
    Outputs vary;

    /// For a derivative: the output, and then the variables.
    Outputs differentiated = {};

    /// Called when the result holds a NaN. It may throw.
    std::function<void()> on_nan = {};
};

class PlannedCall : public Call {
   public:
    PlannedCall(Definition definition, Device device)
        : definition_(std::move(definition)),
          device_(device),
          magnitudes_(definition_.vary.size()) {}

    void run(const void* const* /*inputs*/, void* const* outputs) override {
        if (!revision_ || !revision_->current()) {
            plan_.emplace(Outputs{definition_.result}, definition_.vary, FoldOptions{device_, 1});
            revision_.emplace(Outputs{definition_.result});
        }
        std::vector<const void*> inputs;
        for (const Output& input : definition_.vary) inputs.push_back(input.read(device_));
        const bool has_nan = plan_->run(inputs, {outputs[0]}, [&](std::size_t k) {
            return magnitudes_[k].of(definition_.vary[k], true);
        });
        plan_->release();
        if (has_nan && definition_.on_nan) definition_.on_nan();
    }

   private:
    Definition definition_;
    Device device_;
    std::vector<WatchedMagnitude> magnitudes_;
    std::optional<ChunkedPlan> plan_;
    std::optional<Revision> revision_;
};

class Planned : public Transformation {
   public:
    Planned(std::string kind, std::size_t inputs, Definition definition)
        : Transformation(std::move(kind), numbered("x", inputs)),
          definition_(std::move(definition)) {}

    const Outputs& differentiated() const { return definition_.differentiated; }
    ComplexRule complex_rule() const override { return ComplexRule::own(); }
    Output definition() const override { return definition_.result; }
    std::optional<DType> precision() const override { return definition().type().dtype; }

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {definition().type()}};
    }

    std::unique_ptr<Call> prepare(const Signature& /*signature*/,
                                  const Function& function) const override {
        return std::make_unique<PlannedCall>(definition_, function.device);
    }

   private:
    Definition definition_;
};

Output planned_node(Definition definition, std::string kind) {
    const GraphLock lock;
    if (!definition.result.node().derived()) return definition.result;
    Outputs inputs;
    OutputSet seen;
    const auto nodes = upstream({definition.result}, [&](const Output& output) {
        const bool outside = !output.node().derived() || output.node().frozen();
        if (outside && seen.insert(output).second) inputs.push_back(output);
        return outside;
    });
    if (inputs.empty()) return definition.result;
    std::erase_if(definition.vary, [&](const Output& output) { return !seen.contains(output); });
    if (definition.vary.empty()) definition.vary = inputs;
    const bool on_gpu = std::ranges::count(nodes, Device::cuda, &Node::device) > 0;
    const PlacementScope scope(Placement{on_gpu ? Device::cuda : Device::cpu});
    return apply<Planned>(inputs, std::move(kind), inputs.size(), std::move(definition));
}

Output with_parameter_last(const Output& derivatives, const Output& output,
                           const Outputs& variables, const Axis& axis, std::string kind) {
    const PlacementScope scope(Placement{output.node().device(), output.type().dtype, true});
    Axes axes = output.axes();
    axes.push_back(axis);
    Outputs differentiated = variables;
    differentiated.insert(differentiated.begin(), output);
    return planned_node({.result = relabel(broadcast(derivatives, output), axes),
                         .vary = {},
                         .differentiated = differentiated,
                         .on_nan = [=] { refuse_undefined_derivative(output, variables); }},
                        std::move(kind));
}

Axis parameter_axis(const Output& output, const Outputs& variables) {
    if (std::ranges::any_of(variables, [](const Output& x) { return is_complex(x.type()); }))
        throw WiringError("Derivatives are taken along real numbers. Build it as a + 1j * b.");
    return FlatVariables(variables).labelled(fresh_name("parameter", {&output.node()}));
}

AxisRenaming renaming_of(const Outputs& outputs, const Replacements& replacements) {
    std::vector<std::pair<Output, Axes>> shapes;
    for (const auto& [old, replacement] : replacements)
        shapes.emplace_back(old, replacement.axes());
    return {outputs, shapes};
}

OutputMap stand_ins(const Replacements& replacements, const AxisRenaming& renaming) {
    OutputMap replaced;
    for (const auto& [old, replacement] : replacements) {
        const PlacementScope scope(
            Placement{replacement.node().device(), replacement.type().dtype});
        replaced[old] = standing_in(rename(replacement, names_of(replacement.axes()),
                                           names_of(renaming.applied_to(replacement.axes()))),
                                    old);
    }
    return replaced;
}

}  // namespace

Output standing_in(const Output& replacement, const Output& old) {
    const Output whole = broadcast(replacement, old);
    Names order = names_of(whole.axes());
    auto next = old.axes().begin();
    for (auto& name : order) {
        if (old.type().has(name)) name = next++->name;
    }
    return order == names_of(whole.axes()) ? whole : transpose(whole, order);
}

Output planned(const Output& definition, std::string kind, Outputs vary) {
    return planned_node({definition, std::move(vary)}, std::move(kind));
}

void refuse_undefined_derivatives(const Outputs& outputs,
                                  const std::function<Replacements()>& replacements) {
    std::optional<OutputMap> replaced;
    for (const Node* node : upstream(outputs)) {
        const auto* own = dynamic_cast<const Planned*>(node->transformation().get());
        if (!own || own->differentiated().empty() || node->frozen()) continue;
        if (!replaced) {
            const Replacements given = replacements();
            replaced = stand_ins(given, renaming_of(outputs, given));
        }
        const Outputs there = replace(own->differentiated(), *replaced);
        refuse_undefined_derivative(there[0], {there.begin() + 1, there.end()});
    }
}

AxisRenaming::AxisRenaming(const Outputs& outputs,
                           const std::vector<std::pair<Output, Axes>>& replacements) {
    Outputs replaced;
    for (const auto& replacement : replacements) replaced.push_back(replacement.first);
    const DependentSubgraph subgraph(outputs, replaced);
    for (const auto& [old, axes] : replacements) {
        try {
            Axes all = old.axes();
            align(all, axes);
        } catch (const WiringError& error) {
            throw WiringError(text("Replacing ", quote(old.name()), " ", to_string(old.axes()),
                                   " by ", to_string(axes), ": ", error.what()));
        }
        for (const Axis& axis : without(axes, names_of(old.axes()))) {
            // An axis is the graph's own if a result has it, or if it has its size and labels or
            // edges.
            bool own = std::ranges::any_of(
                outputs, [&](const Output& output) { return output.type().has(axis.name); });
            bool clashes = false;
            Outputs arrays = subgraph.boundary();
            for (Node* node : subgraph.nodes()) arrays.push_back(node->output());
            for (const Output& array : arrays) {
                const Axis* other = find(array.axes(), axis.name);
                clashes |= other != nullptr;
                own |= other && other->size == axis.size && (axis.labels || axis.edges);
            }
            if (!clashes || own || contains(given, axis.name)) continue;
            given.push_back(axis.name);
            inner.push_back(fresh_name("#" + axis.name, subgraph.nodes()));
        }
    }
}

Axes AxisRenaming::changed(Axes axes, const Names& from, const Names& to) {
    for (Axis& axis : axes) {
        if (const auto found = std::ranges::find(from, axis.name); found != from.end())
            axis.name = to[found - from.begin()];
    }
    return axes;
}

Outputs substitute(const Outputs& outputs, Replacements replacements, const Move& move) {
    const GraphLock lock;
    for (auto& [old, replacement] : replacements) replacement = alike_in_parts(replacement, old);
    const AxisRenaming renaming = renaming_of(outputs, replacements);
    const OutputMap replaced = stand_ins(replacements, renaming);
    Outputs vary;
    for (const auto& replacement : replacements) vary.push_back(replaced.at(replacement.first));
    const auto nodes =
        upstream(outputs, [&](const Output& output) { return replaced.contains(output); });
    Outputs results =
        rewrite(outputs, nodes, replaced, [&](const Node& node, const Outputs& inputs) {
            const DType precision = node.precision_is_pinned()
                                        ? node.precision()
                                        : move.precision.value_or(node.precision());
            const Device device = move.device.value_or(node.device());
            if (inputs.empty() || (device == node.device() && precision == node.precision()))
                return Outputs();
            const PlacementScope scope(
                Placement{device, precision, true, node.precision_is_pinned()});
            return reapply(node, inputs);
        });
    for (std::size_t k = 0; k < results.size(); ++k) {
        Output& result = results[k];
        if (result == outputs[k]) continue;
        const PlacementScope scope(Placement{result.node().device(), result.type().dtype});
        const auto on_nan = [original = outputs[k], replacements] {
            refuse_undefined_derivatives({original}, [&] { return replacements; });
        };
        result = planned_node(
            {result, move.device || move.precision ? Outputs() : vary, {}, on_nan}, "Substitute");
        result =
            rename(result, names_of(result.axes()), names_of(renaming.undone_in(result.axes())));
    }
    return results;
}

Output move_downstream(const Output& output, const Outputs& sources, Device device) {
    const GraphLock lock;
    const auto move = [&](const Node& node, const Outputs& inputs) {
        if (node.device() == device) return Outputs();
        Placement placement = derived_placement(node);
        placement.device = device;
        const PlacementScope scope(placement);
        return reapply(node, inputs);
    };
    const Output copy =
        rewrite({output}, DependentSubgraph({output}, sources).nodes(), {}, move)[0];
    return copy == output ? output : planned(copy, "Substitute");
}

Output jacobian(const Output& output, const Outputs& variables) {
    const GraphLock lock;
    const Axis axis = parameter_axis(output, variables);
    return with_parameter_last(forward_jacobian(output, variables, axis), output, variables, axis,
                               "Jacobian");
}

Output gradient(const Output& output, const Outputs& variables) {
    const GraphLock lock;
    // One reverse sweep serves all entries of an axis only if they are independent problems.
    if (!DependentSubgraph({output}, variables).is_batch(output.axes()))
        return jacobian(output, variables);
    const Axis axis = parameter_axis(output, variables);
    return with_parameter_last(assemble_gradient(adjoints(output, variables), variables, axis),
                               output, variables, axis, "Gradient");
}

}  // namespace gna
