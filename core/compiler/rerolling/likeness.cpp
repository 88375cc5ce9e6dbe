#include "core/compiler/rerolling/likeness.hpp"

#include <algorithm>
#include <bit>
#include <typeinfo>

#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna::rerolling {
namespace {

/// The formula of like maps, in which the numbers that differ are further inputs.
Outputs maps_along(const std::vector<Node*>& like, const Axes& axes, Outputs inputs) {
    const Map& first = *as_plain_map(*like[0]);
    const Formula& formula = first.formula();
    const std::vector<bool> needed = formula.needed(first.results());
    std::unordered_map<int, std::size_t> slots;
    for (int id = 0; id < formula.size(); ++id) {
        if (formula[id].op == Op::input) slots[id] = formula[id].slot;
        if (formula[id].op != Op::number || !needed[id]) continue;
        std::vector<double> numbers;
        for (const Node* node : like) numbers.push_back(as_plain_map(*node)->formula()[id].number);
        const Output along = numbers_along(numbers, axes);
        if (along.axes().empty()) continue;
        slots[id] = inputs.size();
        inputs.push_back(along);
    }
    if (inputs.size() == first.inputs().size()) return reapply(*like[0], inputs);
    const auto definition = [&](const Exprs& symbols) {
        return symbols[0].formula->import(formula, first.results(), [&](int id) {
            return slots.contains(id) ? symbols[slots.at(id)] : Expr{};
        });
    };
    return apply_all(std::make_shared<Map>(first.kind(), numbered("x", inputs.size()),
                                           first.outputs(), definition),
                     inputs, like[0]->name());
}

/// Entries that a loop has selected one after another are the axis itself.
Output gather_along(const Gather& lookup, const Axes& axes, const Output& x, const Output& index) {
    const Axis& entries = x.type().axis(lookup.indexed());
    const bool is_list = index.node().is_source() && index.node().steady() &&
                         index.axes().size() == 1 && index.type().has_any(axes) &&
                         !x.type().has_any(axes) && index.type().size() == entries.size;
    if (!is_list || index.values() != positions(entries).values())
        return gather(x, entries.name, index);
    return selected(x, {entries}, in_order(entries.size), index.axes());
}

}  // namespace

std::size_t Likeness::Hash::operator()(const Key& key) const {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(key.data()), key.size() * sizeof(Index)});
}

void Likeness::add(const Axes& axes, Key& key) {
    const auto mark = [&](const auto& entries, const auto& number_of) {
        if (!entries) return -1;
        const auto [known, added] = marks_.try_emplace(entries.get());
        if (!added) return known->second;
        Key all;
        for (const auto& entry : *entries) all.push_back(number_of(entry));
        return known->second = of(all);
    };
    key.push_back(std::ssize(axes));
    for (const Axis& axis : axes) {
        key.insert(key.end(),
                   {of(axis.name), axis.size,
                    mark(axis.labels, [&](const std::string& label) { return of(label); }),
                    mark(axis.edges, [](double edge) { return std::bit_cast<Index>(edge); })});
    }
}

int Likeness::of(const Type& type) {
    Key key = {static_cast<Index>(type.dtype)};
    add(type.axes, key);
    return of(key);
}

/// What the types of its inputs and outputs leave open.
bool Likeness::add_settings(Node& node, Key& key) {
    const Transformation& kind = *node.transformation();
    if (const Map* map = as_plain_map(node)) {
        for (int id = 0; id < map->formula().size(); ++id) {
            const auto& [op, operands, slot, number] = map->formula()[id];
            key.insert(key.end(), {static_cast<Index>(op), operands[0], operands[1], operands[2]});
        }
        key.insert(key.end(), map->results().begin(), map->results().end());
        return true;
    }
    if (const auto* lookup = dynamic_cast<const Lookup*>(&kind)) {
        key.push_back(of(lookup->indexed()));
        return true;
    }
    if (const auto* renaming = dynamic_cast<const Rename*>(&kind)) {
        for (const auto& [from, to] : renaming->changes())
            key.insert(key.end(), {of(from), of(to.name)});
        return true;
    }
    if (assembles(kind)) {
        add(divided_by(kind), key);
        for (const Block& block : blocks_of(kind)) {
            for (const auto& [axes, offset] : block) {
                add(axes, key);
                key.push_back(offset);
            }
        }
        return true;
    }
    if (kind.kind() == "Term" && kind.is_view()) {
        // Its weight is a function, which goes with its formula for a bin.
        Node* bin = &node.inputs()[0].node();
        if (dynamic_cast<const Contract*>(bin->transformation().get()))
            bin = &bin->inputs()[0].node();
        return bin->transformation()->kind() == "Bin" && add_settings(*bin, key);
    }
    // The graph as it was written gives the message of a check that fails.
    return typeid(kind) == typeid(Contract) || typeid(kind) == typeid(Require) ||
           kind.kind() == "SplitProduct";
}

int Likeness::of(Node& node) {
    Key key = {of(node.transformation()->kind()), static_cast<Index>(node.device()),
               std::ssize(node.inputs())};
    if (node.precision() != DType::float64 || !add_settings(node, key)) return unique();
    for (const Output& input : node.inputs()) add(input.axes(), key);
    for (const Type& type : node.signature().outputs) {
        if (type.dtype != DType::float64) return unique();
        add(type.axes, key);
    }
    return of(key);
}

Outputs apply_along(const std::vector<Node*>& like, const Axes& axes, Outputs inputs) {
    if (as_plain_map(*like[0])) return maps_along(like, axes, std::move(inputs));
    if (const auto* lookup = dynamic_cast<const Gather*>(like[0]->transformation().get()))
        return {gather_along(*lookup, axes, inputs[0], inputs[1])};
    return reapply(*like[0], inputs);
}

}  // namespace gna::rerolling
