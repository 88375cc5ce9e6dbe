#include "core/compiler/recurrences/closing.hpp"

#include <algorithm>
#include <ranges>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

namespace limits = machine::recurrences;

using NodeSet = std::unordered_set<const Node*>;

Placement inside_a_body() {
    Placement placement = current_placement();
    placement.derived = true;
    return placement;
}

double size_of_results(Node& node) {
    if (operation(node)->is_view()) return 0;
    double size = 0;
    for (const Type& type : node.signature().outputs) size += static_cast<double>(type.size());
    return size;
}

/// Whether it can be part of a step that is one formula.
bool is_plain(const Transformation& kind) {
    return kind.is_view() || dynamic_cast<const Map*>(&kind) ||
           dynamic_cast<const Contract*>(&kind) || dynamic_cast<const Gather*>(&kind) ||
           assembles(kind) || kind.kind() == "Extract";
}

class Closing {
   public:
    Closing(const OpenStep& step, const Axis& steps)
        : step_(step),
          steps_(steps),
          precision_(current_placement().precision.value()),
          outer_(step.outside) {
        for (const Output& state : step.states) {
            inner_[state] = new_argument(state.type().as(precision_), state.name());
            inside_.insert(&state.node());
            state_size_ = std::max(state_size_, static_cast<double>(state.type().size()));
            for (const Axis& axis : state.axes())
                if (axis.size > longest_.size) longest_ = axis;
        }
        const std::vector<Node*> nodes = upstream(
            step.next, [&](const Output& x) { return inner_.contains(x) || outer_.contains(x); });
        for (Node* node : nodes) classify(*node);
        if (!choose_hoisted(nodes, false, limits::hoisted_elements) &&
            !choose_hoisted(nodes, true, limits::hoisted_small_elements))
            hoisted_.clear();
        for (Node* node : nodes) place(*node);
        for (const Output& next : step.next) results_.push_back(inner(next));
    }

    ClosedStep result() const {
        return {std::make_shared<Body>(arguments_, results_, precision_), inputs_};
    }

   private:
    bool reads_inside(const Node& node) const {
        return std::ranges::any_of(operands(node),
                                   [&](const Output& x) { return inside_.contains(&x.node()); });
    }

    void classify(Node& node) {
        // A placeholder that stands for nothing is there for its axes.
        if (reads_inside(node) || node.declared().kind() == "Placeholder") {
            inside_.insert(&node);
            if (node.is_source()) inner_[node.output()] = node.output();
            return;
        }
        for (const Output& x : operands(node)) {
            const auto leaf = step_.outside.find(x);
            const bool is_leaf = leaf != step_.outside.end();
            if (is_leaf ? leaf->second.type().has(steps_.name) : sliced_.contains(&x.node()))
                sliced_.insert(&node);
            if (is_leaf ? !step_.fixed || !step_.fixed->contains(x) : varying_.contains(&x.node()))
                varying_.insert(&node);
        }
    }

    /// The body would compute it again for each entry of the states' longest axis.
    bool is_small(Node& node) const {
        return longest_.size >= limits::vector_elements && size_of_results(node) <= state_size_ &&
               !node.output().type().has(longest_.name);
    }

    /// Arithmetic is cheaper in the body than an array that is written and read. Slow functions
    /// stay there until a plan is made, since outside their tangents would be such arrays.
    bool repays_hoisting(Node& node) const {
        const TransformationPtr kind = operation(node);
        if (is_small(node) || !is_plain(*kind)) return true;
        const bool slow = !kind->is_view() && kind->flops(node.signature()) >=
                                                  limits::hoisted_flops * size_of_results(node);
        if (!step_.fixed) return slow && !dynamic_cast<const Map*>(kind.get());
        return slow || !varying_.contains(&node) || longest_.size < limits::vector_elements;
    }

    /// False if those that repay it, with the nodes behind them, would have too many elements.
    bool choose_hoisted(const std::vector<Node*>& nodes, bool only_small, double budget) {
        hoisted_.clear();
        double elements = 0;
        for (Node* node : nodes | std::views::reverse) {
            if (!sliced_.contains(node)) continue;
            if (!hoisted_.contains(node) &&
                !(only_small ? is_small(*node) : repays_hoisting(*node)))
                continue;
            hoisted_.insert(node);
            for (const Output& x : operands(*node)) hoisted_.insert(&x.node());
            elements += size_of_results(*node) * static_cast<double>(steps_.size);
        }
        return elements <= budget;
    }

    void place(Node& node) {
        Outputs inputs = operands(node);
        if (inputs.empty()) return;
        const bool leaves =
            !sliced_.contains(&node) || hoisted_.contains(&node) || operation(node)->is_view();
        if (leaves && !reads_inside(node) && hoist(node)) return;
        inside_.insert(&node);
        for (Output& input : inputs) input = inner(input);
        const PlacementScope scope(inside_a_body());
        note_results(inner_, node, copied(node, inputs));
    }

    /// False for a node that takes no further axis on one of its inputs.
    bool hoist(Node& node) {
        try {
            note_results(outer_, node, copied(node, looked_up(outer_, operands(node))));
            return true;
        } catch (const WiringError&) {
            if (!sliced_.contains(&node)) throw;
            return false;
        }
    }

    /// Indices and the like stay in the body, where their values can choose its instructions.
    bool stays_inside(const Output& x) const {
        const auto* source = dynamic_cast<const Source*>(&x.node());
        return as_number(x) || (source && source->role() == Source::Role::Constant &&
                                !outer_.contains(x) && x.type().size() <= limits::most_entries);
    }

    Output inner(const Output& x) {
        if (const auto found = inner_.find(x); found != inner_.end()) return found->second;
        if (stays_inside(x)) return x;
        const Output whole = looked_up(outer_, {x})[0];
        Output& argument = arguments_by_input_[whole];
        if (!argument) {
            argument = new_argument(entry_type(whole.type(), steps_.name), whole.name());
            inputs_.push_back(whole);
        }
        return argument;
    }

    Output new_argument(const Type& type, std::string name) {
        const PlacementScope scope(inside_a_body());
        return arguments_.emplace_back(placeholder(Type(type.dtype, type.axes), std::move(name)));
    }

    const OpenStep& step_;
    Axis steps_;
    DType precision_;
    double state_size_ = 0;
    Axis longest_;     ///< of the states
    OutputMap outer_;  ///< from the open step to the graph around the recurrence
    OutputMap inner_;  ///< and to the body
    OutputMap arguments_by_input_;
    NodeSet inside_;
    NodeSet sliced_;   ///< they differ from step to step, but follow from no state
    NodeSet varying_;  ///< between the runs of a plan
    NodeSet hoisted_;  ///< among the sliced ones
    Outputs arguments_;
    Outputs results_;
    Outputs inputs_;
};

}  // namespace

ClosedStep close_step(const OpenStep& step, const Axis& steps) {
    return Closing(step, steps).result();
}

}  // namespace gna
