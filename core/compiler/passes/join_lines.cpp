#include "core/compiler/passes/join_lines.hpp"

#include <algorithm>

#include "core/compiler/rewrite.hpp"
#include "core/shapes/lines/lines.hpp"

namespace gna {
namespace {

const Lines* as_lines(const Node& node) {
    return node.frozen() ? nullptr : dynamic_cast<const Lines*>(node.transformation().get());
}

/// As the node of a transformation that expands is.
bool only_hands_on(const Node& node) {
    const auto* alias = dynamic_cast<const Alias*>(node.transformation().get());
    return alias && !alias->precision() && !node.frozen();
}

/// For a part of another node, the name of that.
std::string short_name(const Node& node) {
    const std::string name = node.name();
    return name.substr(0, name.find('/'));
}

}  // namespace

Outputs join_lines(const Outputs& outputs, const Outputs& vary) {
    const auto all = upstream(outputs);
    const auto has_columns = [](Node* node) {
        return std::ranges::any_of(node->signature().outputs, &Type::is_column);
    };
    if (std::ranges::none_of(all, [](const Node* node) { return as_lines(*node); }) ||
        std::ranges::any_of(all, has_columns))
        return outputs;

    const DependentSubgraph subgraph(outputs, vary);
    const auto behind = [&](Output x) {
        while (!subgraph.is_source(x) && only_hands_on(x.node())) x = x.node().inputs()[x.index()];
        return x;
    };
    std::unordered_map<Output, int> readers;
    for (const Output& output : outputs) ++readers[behind(output)];
    for (const Node* node : subgraph.nodes()) {
        if (only_hands_on(*node)) continue;
        for (const Output& input : operands(*node)) ++readers[behind(input)];
    }
    return rewrite(outputs, subgraph.nodes(), {},
                   [&](Node& node, const Outputs& inputs) -> Outputs {
                       if (!as_lines(node)) return {};
                       const Output original = behind(node.inputs()[0]);
                       const Node& first = behind(inputs[0]).node();
                       if (!subgraph.varies(original) || subgraph.is_source(original) ||
                           readers[original] > 1 || !as_lines(first) ||
                           first.device() != node.device() || first.precision() != node.precision())
                           return {};
                       const auto both = as_lines(first)->then(*as_lines(node));
                       if (!both) return {};
                       Outputs joined = first.inputs();
                       joined.insert(joined.end(), inputs.begin() + 1, inputs.end());
                       return apply_all(both, joined, short_name(first) + " + " + short_name(node));
                   });
}

}  // namespace gna
