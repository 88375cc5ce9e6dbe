#include "core/drivers/plans/rewrites.hpp"

#include <algorithm>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/rerolling/reroll.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/drivers/plans/chunks.hpp"
#include "core/drivers/plans/trace.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/sparse.hpp"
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

    /// If a rerolled derivative is part of it: makes the node again, as in `as_written`.
    std::function<Output(const Outputs& kept)> as_written = {};

    /// For a rerolled derivative: what stands for the output within it, while that is current.
    Output rerolled = {};
    std::optional<Revision> revision = {};
};

class PlannedCall : public Call {
   public:
    PlannedCall(Definition definition, Device device)
        : definition_(std::move(definition)),
          device_(device),
          magnitudes_(definition_.vary.size()) {}

    void run(const void* const* /*inputs*/, void* const* outputs) override {
        if (!revision_ || !revision_->current()) {
            compile();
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
    void compile() {
        const Outputs& vary = definition_.vary;
        Outputs outputs = {definition_.result};
        if (definition_.differentiated.empty()) {
            const Rerolled graph = reroll(outputs, vary, axes_to_cut(outputs, vary));
            outputs = graph.from_given(graph.outputs);
        }
        ChunkedPlan::AsWritten written;
        if (definition_.as_written) {
            written = [this] { return Outputs{definition_.as_written(definition_.vary)}; };
        } else if (outputs[0] != definition_.result) {
            written = [this] { return Outputs{definition_.result}; };
        }
        const Type& type = definition_.result.type();
        const PlacementScope scope(Placement{device_, type.dtype, true});
        plan_.emplace(Outputs{arrange(outputs[0], type)}, vary, FoldOptions{device_, 1}, written);
    }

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

    const Definition& details() const { return definition_; }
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

/// The nodes behind the outputs, as far back as `kept`, that have a rerolled derivative in them.
std::vector<std::pair<Output, const Definition*>> rerolled_behind(const Outputs& outputs,
                                                                  const Outputs& kept) {
    std::vector<std::pair<Output, const Definition*>> found;
    OutputSet seen(kept.begin(), kept.end());
    upstream(outputs, [&](const Output& x) {
        const auto* own = dynamic_cast<const Planned*>(x.node().transformation().get());
        if (!own || !own->details().as_written || x.node().frozen()) return seen.contains(x);
        if (seen.insert(x).second) found.emplace_back(x, &own->details());
        return true;
    });
    return found;
}

bool are_settable(const Outputs& outputs) {
    return std::ranges::all_of(outputs, [](const Output& x) {
        const auto* source = dynamic_cast<const Source*>(&x.node());
        return source && source->settable();
    });
}

/// With derivatives that read each of the outputs that are to be `changed`.
Outputs for_changing(const Outputs& outputs, const Outputs& changed) {
    return are_settable(changed) ? outputs : as_written(outputs, changed);
}

Outputs concatenated(Outputs first, const Outputs& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Axis parameter_axis(const Output& output, const Outputs& variables) {
    if (std::ranges::any_of(variables, [](const Output& x) { return is_complex(x.type()); }))
        throw WiringError("Derivatives are taken along real numbers. Build it as a + 1j * b.");
    return FlatVariables(variables).labelled(fresh_name("parameter", {&output.node()}));
}

/// By reverse mode or else forward, along the axis of the parameters, which comes last.
Output derivative(const Output& output, const Outputs& variables, bool reverse, bool rerolls) {
    const GraphLock lock;
    const Axis axis = parameter_axis(output, variables);
    const Output given = for_changing({output}, variables)[0];
    const Rerolled graph =
        rerolls ? reroll({given}, variables, reverse ? names_of(output.axes()) : Names())
                : Rerolled{{given}, {}, variables};
    const Outputs arrays = graph.changed ? graph.arrays() : variables;
    const std::vector<double> places = graph.changed ? graph.places() : std::vector<double>();
    const Axis own = places.empty() ? axis : Axis{"#rerolled order", axis.size};
    Output result = reverse ? assemble_gradient(adjoints(graph.outputs[0], arrays), arrays, own)
                            : forward_jacobian(graph.outputs[0], arrays, own);

    const PlacementScope scope(Placement{output.node().device(), output.type().dtype, true});
    if (!places.empty()) result = gather(result, own.name, constant(places, {axis}));
    Axes axes = output.axes();
    axes.push_back(axis);
    const Outputs results =
        graph.from_given({relabel(broadcast(result, graph.outputs[0]), axes), graph.outputs[0]});
    Definition definition{.result = results[0],
                          .vary = {},
                          .differentiated = concatenated({output}, variables),
                          .on_nan = [=] { refuse_undefined_derivative(output, variables); }};
    if (graph.changed || has_rerolled_derivatives({given})) {
        definition.as_written = [=](const Outputs& kept) {
            return derivative(as_written({output}, concatenated(kept, variables))[0], variables,
                              reverse, false);
        };
    }
    if (graph.changed && are_settable(variables)) {
        definition.rerolled = results[1];
        definition.revision.emplace(Outputs{output});
    }
    return planned_node(std::move(definition), reverse ? "Gradient" : "Jacobian");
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

bool has_rerolled_derivatives(const Outputs& outputs) {
    return !rerolled_behind(outputs, {}).empty();
}

Outputs as_written(const Outputs& outputs, const Outputs& kept) {
    OutputMap replaced;
    for (const auto& [output, definition] : rerolled_behind(outputs, kept))
        replaced[output] = definition->as_written(kept);
    if (replaced.empty()) return outputs;
    for (const Output& output : kept) replaced[output] = output;
    return replace(outputs, replaced);
}

Outputs for_planning(const Outputs& outputs, const Outputs& vary) {
    if (!are_settable(vary)) return as_written(outputs, vary);
    OutputMap replaced;
    for (const auto& [output, definition] : rerolled_behind(outputs, {})) {
        if (definition->revision && definition->revision->current())
            replaced.emplace(definition->differentiated[0], definition->rerolled);
    }
    return replaced.empty() ? outputs : replace(outputs, replaced);
}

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
        if (!own || own->details().differentiated.empty() || node->frozen()) continue;
        if (!replaced) {
            const Replacements given = replacements();
            replaced = stand_ins(given, renaming_of(outputs, given));
        }
        const Outputs there = replace(own->details().differentiated, *replaced);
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

Outputs substitute(const Outputs& given, Replacements replacements, const Move& move) {
    const GraphLock lock;
    Outputs keys;
    for (auto& [old, replacement] : replacements) {
        replacement = alike_in_parts(replacement, old);
        keys.push_back(old);
    }
    const Outputs outputs = for_changing(given, keys);
    const AxisRenaming renaming = renaming_of(outputs, replacements);
    const OutputMap replaced = stand_ins(replacements, renaming);
    Outputs vary;
    for (const auto& replacement : replacements) vary.push_back(replaced.at(replacement.first));
    const auto copied = [replaced, move](const Outputs& originals) {
        const auto moved = [&](const Node& node, const Outputs& inputs) {
            const DType precision = node.precision_is_pinned()
                                        ? node.precision()
                                        : move.precision.value_or(node.precision());
            const Device device = move.device.value_or(node.device());
            if (inputs.empty() || (device == node.device() && precision == node.precision()))
                return Outputs();
            const PlacementScope scope(
                Placement{device, precision, true, node.precision_is_pinned()});
            return reapply(node, inputs);
        };
        const auto is_replaced = [&](const Output& output) { return replaced.contains(output); };
        return rewrite(originals, upstream(originals, is_replaced), replaced, moved);
    };
    Outputs results = copied(outputs);
    for (std::size_t k = 0; k < results.size(); ++k) {
        Output& result = results[k];
        if (result == outputs[k]) {
            result = given[k];
            continue;
        }
        const PlacementScope scope(Placement{result.node().device(), result.type().dtype});
        const auto on_nan = [original = given[k], replacements] {
            refuse_undefined_derivatives({original}, [&] { return replacements; });
        };
        Definition definition{result, move.device || move.precision ? Outputs() : vary, {}, on_nan};
        if (has_rerolled_derivatives({outputs[k]})) {
            definition.as_written = [=, original = given[k]](const Outputs& kept) {
                return copied(as_written({original}, concatenated(kept, keys)))[0];
            };
        }
        result = planned_node(std::move(definition), "Substitute");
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
    if (copy == output) return output;
    Definition definition{copy, {}};
    if (has_rerolled_derivatives({output})) {
        definition.as_written = [=](const Outputs& kept) {
            return move_downstream(as_written({output}, kept)[0], sources, device);
        };
    }
    return planned_node(std::move(definition), "Substitute");
}

Output jacobian(const Output& output, const Outputs& variables) {
    return derivative(output, variables, false, true);
}

Output gradient(const Output& output, const Outputs& variables) {
    const GraphLock lock;
    // One reverse sweep serves all entries of an axis only if they are independent problems.
    return derivative(output, variables,
                      DependentSubgraph({output}, variables).is_batch(output.axes()), true);
}

}  // namespace gna
