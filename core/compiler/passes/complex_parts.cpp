#include "core/compiler/passes/complex_parts.hpp"

#include <algorithm>
#include <typeinfo>

#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

bool has_parts(const Output& x) { return is_complex(x.type()); }

/// Which part the node reads, if it does nothing else.
std::optional<int> part_taken(const Node& node) {
    const auto* lookup = dynamic_cast<const Gather*>(node.transformation().get());
    if (!lookup || lookup->indexed() != complex_axis) return {};
    const std::optional<double> part = as_number(node.inputs()[1]);
    return part == 0.0 || part == 1.0 ? std::optional(static_cast<int>(*part)) : std::nullopt;
}

bool can_split(Node& node) {
    const Outputs inputs = operands(node);
    if (std::ranges::none_of(inputs, has_parts))
        return std::ranges::none_of(node.outputs(), has_parts);
    const TransformationPtr held = operation(node);
    const Transformation& kind = *held;
    const bool is_simple = typeid(kind) == typeid(Map) || typeid(kind) == typeid(Contract) ||
                           typeid(kind) == typeid(Alias) || typeid(kind) == typeid(Rename) ||
                           dynamic_cast<const Lookup*>(&kind) || assembles(kind);
    const auto* renaming = dynamic_cast<const Rename*>(&kind);
    return part_taken(node) || (is_simple && kind.passes(complex_axis) &&
                                std::ranges::all_of(node.outputs(), has_parts) &&
                                !(renaming && renaming->orders(complex_axis)));
}

Output part_of_fixed(const Output& z, int part) {
    if (z.node().is_source() && z.node().steady() && z.axes().size() == 1)
        return number(z.values()[part]);
    const PlacementScope scope(
        Placement{z.node().device(), z.type().dtype, z.node().derived() && !z.node().is_source()});
    return gather(z, complex_axis, number(part)).named(z.name());
}

}  // namespace

Outputs split_complex(const Outputs& outputs, const Outputs& vary) {
    if (std::ranges::any_of(outputs, has_parts) || std::ranges::any_of(vary, has_parts))
        return outputs;
    const DependentSubgraph subgraph(outputs, vary);
    const auto is_complex_node = [](Node* node) { return has_parts(node->output()); };
    if (std::ranges::none_of(subgraph.nodes(), is_complex_node) ||
        !std::ranges::all_of(subgraph.nodes(), [](Node* node) { return can_split(*node); }))
        return outputs;

    const PartsScope on_parts;
    std::array<OutputMap, 2> parts;
    const auto part_of = [&](const Output& x, int part) {
        if (!has_parts(x)) return x;
        Output& known = parts[part][x];
        return known ? known : known = part_of_fixed(x, part);
    };
    return rewrite(outputs, subgraph.nodes(), {}, [&](Node& node, const Outputs& inputs) {
        if (const auto part = part_taken(node)) {
            const Output x = part_of(inputs[0], *part);
            return Outputs{x.type().dtype == node.precision() ? x
                                                              : arrange(x, node.output().type())};
        }
        if (!has_parts(node.output())) return Outputs();
        for (const int part : {0, 1}) {
            Outputs own;
            for (const Output& input : inputs) own.push_back(part_of(input, part));
            const auto* lookup = dynamic_cast<const Gather*>(node.transformation().get());
            const Outputs made = lookup ? Outputs{gather(own[0], lookup->indexed(), own[1])}
                                        : apply_absorbing_numbers(operation(node), own);
            made[0].named(node.name());
            for (int k = 0; k < std::ssize(made); ++k) parts[part][node.output(k)] = made[k];
        }
        return node.outputs();  // Its readers take the parts.
    });
}

}  // namespace gna
