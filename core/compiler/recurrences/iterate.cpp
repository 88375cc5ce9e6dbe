#include "core/compiler/recurrences/iterate.hpp"

#include <algorithm>

#include "core/compiler/recurrences/recurrence.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

/// It has an input only because a source is never run, and so could not refuse to be read.
class StandIn : public Transformation {
   public:
    explicit StandIn(Type type) : Transformation("StandIn", {"none"}), type_(std::move(type)) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {type_}};
    }
    std::unique_ptr<Call> prepare(const Signature& /*signature*/,
                                  const Function& /*function*/) const override {
        throw EvaluationError(
            "it stands for an argument of a function that is wired once for all its calls, and has "
            "no values. Use only what the function returns, and gna.where in place of `if`.");
    }

   private:
    Type type_;
};

Outputs chained(std::initializer_list<Outputs> lists) {
    Outputs all;
    for (const Outputs& list : lists) all.insert(all.end(), list.begin(), list.end());
    return all;
}

void list_steps_among(const std::vector<Node*>& nodes, Names& names) {
    for (const Node* node : nodes) {
        const auto* recurrence = dynamic_cast<const Recurrence*>(node->transformation().get());
        if (!recurrence) continue;
        names.push_back(recurrence->steps().axis.name);
        list_steps_among(recurrence->body()->nodes(), names);
    }
}

Axes visible_axes(const Output& x) { return without(x.axes(), {complex_axis}); }

void check_next_state(const Output& state, const Output& next, const Axis& axis) {
    const std::string name = quote(state.name());
    if (state.type().has(axis.name) || next.type().has(axis.name)) {
        throw WiringError(text(name, " would have the axis of the steps, ", quote(axis.name),
                               ". To read one entry of an array in each step, give that array "
                               "after the axis, and take the entry as an argument."));
    }
    Axes both = state.axes();
    try {
        align(both, next.axes());
    } catch (const WiringError& error) {
        throw WiringError(text("the step changes ", name, ": ", error.what()));
    }
    if (!visible_axes(next).empty() &&
        !without(visible_axes(state), names_of(next.axes())).empty()) {
        throw WiringError(text("the step gets ", name, " with the axes ",
                               to_string(visible_axes(state)), ", but returns it with ",
                               to_string(visible_axes(next)),
                               ". A state keeps its axes: rename the new ones back."));
    }
    if (is_complex(next.type()) != is_complex(state.type())) {
        throw WiringError(text(name, " must be complex both before and after a step, or neither."));
    }
    if (next.type().dtype < state.type().dtype && !next.node().adopts_precision()) {
        throw WiringError(text("the step gets ", name, " in ", to_string(state.type().dtype),
                               ", but returns it in ", to_string(next.type().dtype),
                               ". Cast the initial state or the result with astype."));
    }
}

Outputs wire_steps(const TracedStep& traced, const Outputs& closure, bool history) {
    const Axis& given = traced.axis;
    const Axis axis = axis_of_steps(given, traced.next, chained({traced.states, traced.entries}));
    OpenStep step{traced.states, traced.next};
    for (const Output& x : closure) step.outside[x] = x;
    for (std::size_t k = 0; k < traced.sliced.size(); ++k) {
        Axes both = {given};
        align(both, {traced.sliced[k].type().axis(given.name)});
        step.outside[traced.entries[k]] =
            apply<Rename>({traced.sliced[k]}, std::vector<Rename::Change>{{given.name, axis}});
    }
    Outputs initial;
    std::vector<History> histories;
    for (std::size_t k = 0; k < traced.states.size(); ++k) {
        check_next_state(traced.states[k], traced.next[k], given);
        initial.push_back(repeated_along(traced.initial[k], traced.states[k].axes()));
        if (history) histories.push_back({k});
    }
    Outputs results = wire_recurrence(step, initial, {axis}, histories);
    if (!history) return results;
    results.erase(results.begin(), results.begin() + std::ssize(initial));
    for (Output& result : results)
        result = apply<Rename>({result}, std::vector<Rename::Change>{{axis.name, given}});
    return results;
}

}  // namespace

Output stand_in(const Type& type, std::string name) {
    const PlacementScope scope(Placement{current_placement().device, type.dtype});
    return apply<StandIn>({number(0)}, Type(type.dtype, type.axes)).named(std::move(name));
}

Outputs closure_of(const Outputs& results, const Outputs& stand_ins) {
    const DependentSubgraph subgraph(results, stand_ins);
    Outputs closure;
    OutputSet seen;
    const auto add = [&](const Outputs& read) {
        for (const Output& x : read) {
            if (!subgraph.varies(x) && !as_number(x) && seen.insert(x).second) closure.push_back(x);
        }
    };
    for (const Node* node : subgraph.nodes()) {
        if (!node->owner() && !node->derived()) add(node->ports());
    }
    add(results);
    return closure;
}

Axis axis_of_steps(const Axis& given, const Outputs& results, const Outputs& stand_ins) {
    Names taken;
    list_steps_among(DependentSubgraph(results, stand_ins).nodes(), taken);
    Axis axis{"#step of " + given.name, given.size};
    while (contains(taken, axis.name)) axis.name = "#outer " + axis.name.substr(1);
    return axis;
}

Output repeated_along(const Output& x, const Axes& axes) {
    Outputs inputs = {x};
    for (const Axis& axis : without(axes, names_of(x.axes()))) inputs.push_back(positions(axis));
    return inputs.size() == 1 ? x : repeat_first(inputs);
}

Outputs iterate(const TracedStep& step, bool history) {
    const GraphLock lock;
    if (step.states.empty() || step.next.size() != step.states.size()) {
        throw WiringError(text("A step must return its state, of one array or more. It got ",
                               step.states.size(), " and returned ", step.next.size(), "."));
    }
    if (step.axis.open) throw WiringError("The steps of a loop cannot run along an open axis.");
    const Outputs closure = closure_of(step.next, chained({step.states, step.entries}));
    Names ports = numbered("initial", step.initial.size());
    std::ranges::copy(numbered("sliced", step.sliced.size()), std::back_inserter(ports));
    std::ranges::copy(numbered("x", closure.size()), std::back_inserter(ports));

    Placement placement = current_placement();
    placement.precision = step.states[0].type().dtype;
    const PlacementScope scope(placement);
    // A node expands once, when it is wired, so this may refer to the arguments.
    const auto expand = [&](const Outputs& /*inputs*/) {
        return wire_steps(step, closure, history);
    };
    const Names outputs = numbered(history ? "history" : "last", step.states.size());
    return apply_all(composite("Iterate", ports, outputs, ComplexRule::own(), expand),
                     chained({step.initial, step.sliced, closure}));
}

Iterated iterate(const std::function<Outputs(const Outputs& state, const Outputs& entries)>& step,
                 const Outputs& initial, const Axis& axis, const Outputs& sliced) {
    const auto is_narrow = [](const Output& x) { return x.type().dtype == DType::float32; };
    const DType precision = current_placement().precision.value_or(
        std::ranges::any_of(initial, is_narrow) ? DType::float32 : DType::float64);
    TracedStep traced{axis, initial, sliced, {}, {}, {}};
    for (const Output& x : initial)
        traced.states.push_back(stand_in(x.type().as(precision), x.name()));
    for (const Output& x : sliced)
        traced.entries.push_back(stand_in(entry_type(x.type(), axis.name), x.name()));
    traced.next = step(traced.states, traced.entries);
    return {iterate(traced, false), iterate(traced, true)};
}

}  // namespace gna
