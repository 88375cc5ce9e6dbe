#include "core/drivers/rewrites.hpp"

#include <algorithm>

#include "core/compiler/derivatives.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/drivers/chunks.hpp"
#include "core/drivers/trace.hpp"
#include "core/shapes/map.hpp"
#include "core/shapes/views.hpp"

namespace gna {
namespace {

class PlannedCall : public Call {
   public:
    PlannedCall(Output definition, Outputs vary, std::function<void()> on_nan, Device device)
        : definition_(std::move(definition)),
          vary_(std::move(vary)),
          on_nan_(std::move(on_nan)),
          device_(device) {}

    void run(const void* const* /*inputs*/, void* const* outputs) override {
        if (!revision_ || !revision_->current()) {
            plan_.emplace(Outputs{definition_}, vary_, FoldOptions{device_, 1});
            revision_.emplace(Outputs{definition_});
        }
        std::vector<const void*> inputs;
        for (const Output& input : vary_) inputs.push_back(input.read(device_));
        const bool finite = plan_->run(inputs, {outputs[0]});
        plan_->release();
        if (finite || !on_nan_) return;
        Finder finder(Finder::Kind::nan, definition_.type(), device_);
        finder.run(outputs[0]);
        if (finder.found()) on_nan_();
    }

   private:
    Output definition_;
    Outputs vary_;
    std::function<void()> on_nan_;
    Device device_;
    std::optional<ChunkedPlan> plan_;
    std::optional<Revision> revision_;
};

class Planned : public Transformation {
   public:
    Planned(std::string kind, std::size_t inputs, Output definition, Outputs vary,
            std::function<void()> on_nan)
        : Transformation(std::move(kind), numbered("x", inputs)),
          definition_(std::move(definition)),
          vary_(std::move(vary)),
          on_nan_(std::move(on_nan)) {}

    Output definition() const override { return definition_; }
    std::optional<DType> precision() const override { return definition_.type().dtype; }

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {definition_.type()}};
    }

    std::unique_ptr<Call> prepare(const Signature& /*signature*/,
                                  const Function& function) const override {
        return std::make_unique<PlannedCall>(definition_, vary_, on_nan_, function.device);
    }

   private:
    Output definition_;
    Outputs vary_;
    std::function<void()> on_nan_;
};

Output with_parameter_last(const Output& derivatives, const Output& output,
                           const Outputs& variables, const Axis& axis, std::string kind) {
    const PlacementScope scope(Placement{output.node().device(), output.type().dtype, true});
    Axes axes = output.axes();
    axes.push_back(axis);
    return planned(relabel(broadcast(derivatives, output), axes), std::move(kind), {},
                   [=] { refuse_undefined_derivative(output, variables); });
}

Axis parameter_axis(const Output& output, const Outputs& variables) {
    return Columns(variables).labelled(fresh_name("parameter", {&output.node()}));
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

Output planned(const Output& definition, std::string kind, Outputs vary,
               std::function<void()> on_nan) {
    const GraphLock lock;
    if (!definition.node().derived()) return definition;
    Outputs inputs;
    OutputSet seen;
    const auto nodes = upstream({definition}, [&](const Output& output) {
        const bool outside = !output.node().derived() || output.node().frozen();
        if (outside && seen.insert(output).second) inputs.push_back(output);
        return outside;
    });
    if (inputs.empty()) return definition;
    std::erase_if(vary, [&](const Output& output) { return !seen.contains(output); });
    const bool on_gpu = std::ranges::count(nodes, Device::cuda, &Node::device) > 0;
    const PlacementScope scope(Placement{on_gpu ? Device::cuda : Device::cpu});
    return apply<Planned>(inputs, std::move(kind), inputs.size(), definition,
                          vary.empty() ? inputs : vary, std::move(on_nan));
}

Disguise::Disguise(const Outputs& outputs,
                   const std::vector<std::pair<Output, Axes>>& replacements) {
    Outputs replaced;
    for (const auto& replacement : replacements) replaced.push_back(replacement.first);
    const Cone cone(outputs, replaced);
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
            Outputs arrays = cone.boundary();
            for (Node* node : cone.nodes()) arrays.push_back(node->output());
            for (const Output& array : arrays) {
                const Axis* other = find(array.axes(), axis.name);
                clashes |= other != nullptr;
                own |= other && other->size == axis.size && (axis.labels || axis.edges);
            }
            if (!clashes || own || contains(given, axis.name)) continue;
            given.push_back(axis.name);
            inner.push_back(fresh_name("#" + axis.name, cone.nodes()));
        }
    }
}

Axes Disguise::changed(Axes axes, const Names& from, const Names& to) {
    for (Axis& axis : axes) {
        if (const auto found = std::ranges::find(from, axis.name); found != from.end())
            axis.name = to[found - from.begin()];
    }
    return axes;
}

Outputs substitute(const Outputs& outputs, const Replacements& replacements, const Move& move) {
    const GraphLock lock;
    std::vector<std::pair<Output, Axes>> shapes;
    for (const auto& [old, replacement] : replacements)
        shapes.emplace_back(old, replacement.axes());
    const Disguise disguise(outputs, shapes);
    OutputMap replaced;
    Outputs vary;
    for (const auto& [old, replacement] : replacements) {
        const PlacementScope scope(
            Placement{replacement.node().device(), replacement.type().dtype});
        vary.push_back(replaced[old] =
                           standing_in(rename(replacement, names_of(replacement.axes()),
                                              names_of(disguise.put_on(replacement.axes()))),
                                       old));
    }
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
        result = planned(result, "Substitute", move.device || move.precision ? Outputs() : vary);
        result =
            rename(result, names_of(result.axes()), names_of(disguise.taken_off(result.axes())));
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
    const Output copy = rewrite({output}, Cone({output}, sources).nodes(), {}, move)[0];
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
    if (!Cone({output}, variables).is_batch(output.axes())) return jacobian(output, variables);
    const Axis axis = parameter_axis(output, variables);
    return with_parameter_last(assemble_gradient(adjoints(output, variables), variables, axis),
                               output, variables, axis, "Gradient");
}

}  // namespace gna
