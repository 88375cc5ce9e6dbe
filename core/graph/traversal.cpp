#include "core/graph/traversal.hpp"

#include <algorithm>
#include <atomic>
#include <memory_resource>

namespace gna {
namespace {

void refuse_columns(const Outputs& outputs) {
    for (const Output& output : outputs) {
        if (!output || !output.type().is_column()) continue;
        throw WiringError(text(
            quote(output.name()), " is a column of a table, ", to_string(output.type().dtype), " ",
            to_string(output.axes()),
            ", which substitutions, derivatives, plans and fits cannot go through. Make a constant "
            "of its .data, or use gna.stream."));
    }
}

}  // namespace

Outputs operands(const Node& node) {
    if (node.frozen()) return {};
    const Output definition = node.transformation()->definition();
    return definition ? Outputs{definition} : node.inputs();
}

TransformationPtr operation(const Node& node) {
    if (!node.transformation()->definition()) return node.transformation();
    return std::make_shared<Alias>(node.declared().kind(), node.declared().outputs());
}

std::vector<Node*> upstream(const Outputs& outputs,
                            const std::function<bool(const Output&)>& stop) {
    struct Visit {
        Node* node;
        const Outputs* inputs;
        Output definition = {};  ///< stands for the inputs, if it has one
        std::size_t next = 0;
    };
    for (const Output& output : outputs) output.node().signature();
    std::vector<Node*> order;
    std::pmr::monotonic_buffer_resource arena;
    std::pmr::unordered_set<const Node*> seen(&arena);
    for (std::vector<Visit> path = {{nullptr, &outputs}}; !path.empty();) {
        Visit& visit = path.back();
        const std::size_t count = visit.definition ? 1 : visit.inputs ? visit.inputs->size() : 0;
        if (visit.next == count) {
            if (visit.node) order.push_back(visit.node);
            path.pop_back();
            continue;
        }
        const Output& operand = visit.definition ? visit.definition : (*visit.inputs)[visit.next];
        ++visit.next;
        if ((stop && stop(operand)) || !seen.insert(&operand.node()).second) continue;
        // As `operands` has it, but without copies, which would take half the time.
        Node& node = operand.node();
        path.push_back(node.frozen()
                           ? Visit{&node, nullptr}
                           : Visit{&node, &node.inputs(), node.transformation()->definition()});
    }
    return order;
}

DependentSubgraph::DependentSubgraph(const Outputs& outputs, const Outputs& sources)
    : sources_(sources.begin(), sources.end()) {
    refuse_columns(outputs);
    refuse_columns(sources);
    const std::vector<Node*> all =
        upstream(outputs, [&](const Output& output) { return sources_.contains(output); });
    members_.reserve(all.size());
    for (Node* node : all) {
        const Output definition = node->transformation()->definition();
        const auto follows = [&](const Output& input) { return varies(input); };
        if (node->frozen() ||
            !(definition ? varies(definition) : std::ranges::any_of(node->inputs(), follows)))
            continue;
        refuse_columns(node->inputs());
        if (std::ranges::any_of(node->signature().outputs, &Type::is_column))
            refuse_columns(node->outputs());
        nodes_.push_back(node);
        members_.insert(node);
    }
}

bool DependentSubgraph::passes(const std::string& axis) const {
    const auto has = [&](const Output& output) { return output.type().has(axis); };
    return std::ranges::all_of(nodes_, [&](Node* node) {
        const bool takes = std::ranges::any_of(operands(*node), has);
        return takes ? operation(*node)->passes(axis) : std::ranges::none_of(node->outputs(), has);
    });
}

bool DependentSubgraph::has_float32() const {
    return std::ranges::count(nodes_, DType::float32, &Node::precision) > 0;
}

bool DependentSubgraph::is_batch(const Axes& axes) const {
    return std::ranges::all_of(axes, [&](const Axis& axis) {
        return passes(axis.name) && std::ranges::none_of(sources_, [&](const Output& source) {
                   return source.type().has(axis.name);
               });
    });
}

Outputs DependentSubgraph::boundary() const {
    Outputs result;
    OutputSet seen;
    for (const Node* node : nodes_) {
        for (const Output& input : operands(*node)) {
            const bool outside = sources_.contains(input) || !members_.contains(&input.node());
            if (outside && seen.insert(input).second) result.push_back(input);
        }
    }
    return result;
}

struct Revision::Watched {
    Outputs outputs;
    std::vector<Node*> nodes = upstream(outputs);
    std::atomic<Index> checked_at = Node::revisions();  ///< when it was last found current
    Index freezes = count(&Node::freezes);
    Index switches = count(&Node::switches);

    Index count(Index (Node::*events)() const) const {
        Index total = 0;
        for (const Node* node : nodes) total += (node->*events)();
        return total;
    }
};

Revision::Revision(const Outputs& outputs) : watched_(new Watched{outputs}) {}

bool Revision::same_values() const {
    return watched_->checked_at == Node::revisions() ||
           watched_->count(&Node::freezes) == watched_->freezes;
}

bool Revision::current() const {
    const Index now = Node::revisions();
    if (watched_->checked_at == now) return true;
    if (!same_values() || watched_->count(&Node::switches) != watched_->switches) return false;
    watched_->checked_at = now;
    return true;
}

Outputs one_of_each_graph(const Outputs& outputs) {
    const GraphLock lock;
    Outputs found;
    std::unordered_set<const Component*> seen = {nullptr};
    for (const Output& x : outputs) {
        x.node().signature();
        if (seen.insert(Component::root(x.node().component())).second) found.push_back(x);
    }
    return found;
}

}  // namespace gna
