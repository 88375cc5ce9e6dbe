#include "core/compiler/rewrite.hpp"

#include <algorithm>
#include <typeinfo>

#include "core/shapes/arrays/map.hpp"

namespace gna {

const Map* as_plain_map(const Node& node) {
    const Transformation& kind = *node.transformation();
    return typeid(kind) == typeid(Map) ? static_cast<const Map*>(&kind) : nullptr;
}

bool is_alias(const Node& node) {
    const Transformation& kind = *node.transformation();
    if (const Map* map = as_plain_map(node)) {
        return map->inputs().size() == 1 && map->results() == std::vector{0} &&
               node.precision() == node.inputs()[0].type().dtype;
    }
    return (typeid(kind) == typeid(Alias) && !kind.precision()) || kind.definition();
}

Outputs reapply(const Node& node, const Outputs& inputs) {
    Outputs outputs = apply_all(operation(node), inputs, node.name());
    Node& copy = outputs[0].node();
    const auto functions = copy.declared().functions();
    if (copy.device() == node.device() &&
        std::ranges::count(functions, node.function().name, &Function::name)) {
        copy.switch_function(node.function().name);
    }
    return outputs;
}

Outputs looked_up(Outputs outputs, const OutputMap& replaced) {
    for (Output& output : outputs) {
        if (const auto found = replaced.find(output); found != replaced.end())
            output = found->second;
    }
    return outputs;
}

namespace {

void rewrite_node(Node& node, OutputMap& replaced, const Rule& rule) {
    const Outputs before = operands(node);
    const Outputs inputs = looked_up(before, replaced);
    const PlacementScope scope(derived_placement(node));
    Outputs results = rule ? rule(node, inputs) : Outputs();
    if (results.empty() && inputs != before) results = reapply(node, inputs);
    for (int k = 0; k < std::ssize(results); ++k) replaced.emplace(node.output(k), results[k]);
}

}  // namespace

void copy_if_changed(Node& node, OutputMap& replaced) { rewrite_node(node, replaced, {}); }

Outputs rewrite(const Outputs& outputs, const std::vector<Node*>& nodes, OutputMap replaced,
                const Rule& rule) {
    for (Node* node : nodes) rewrite_node(*node, replaced, rule);
    return looked_up(outputs, replaced);
}

Outputs replace(const Outputs& outputs, const OutputMap& replacements) {
    return rewrite(
        outputs,
        upstream(outputs, [&](const Output& output) { return replacements.contains(output); }),
        replacements);
}

std::string fresh_name(std::string stem, const std::vector<Node*>& nodes) {
    const auto uses_stem = [&](Node* node) {
        return std::ranges::any_of(node->signature().outputs,
                                   [&](const Type& type) { return type.has(stem); });
    };
    while (std::ranges::any_of(nodes, uses_stem)) stem += "'";
    return stem;
}

}  // namespace gna
