#include "core/compiler/derivatives/choices.hpp"

#include <algorithm>

#include "core/compiler/derivatives/steep_quotients.hpp"
#include "core/compiler/derivatives/tails.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

const std::string joined_kind = "Choice";

const Map* as_map(const Node& node) {
    return dynamic_cast<const Map*>(node.transformation().get());
}

/// The outputs of a composite are plain aliases of its parts'.
bool is_composite(const Node& node) { return &node.declared() != node.transformation().get(); }

bool only_chooses(const Map& map) {
    const Formula& formula = map.formula();
    bool chooses = false;
    for (int id = 0; id < formula.size(); ++id) {
        const Op op = formula[id].op;
        if (op == Op::input || op == Op::number || op == Op::equal) continue;
        if (op != Op::where && op != Op::minimum && op != Op::maximum) return false;
        chooses = true;
    }
    return chooses;
}

/// It chooses too, among branches that were fixed for the first derivative and may vary now.
bool is_slope_of_choice(const Map& map) { return map.kind().starts_with("d" + joined_kind + "/"); }

bool is_choice(const Node& node) {
    const Map* map = as_map(node);
    return map && (only_chooses(*map) || is_slope_of_choice(*map));
}

/// What the maps behind a choice read. Nothing if they hold too many further choices.
std::optional<Outputs> leaves_behind(const Node& node, const DependentSubgraph& subgraph,
                                     bool tails, bool through_choices) {
    std::vector<const Node*> joined = {&node};
    std::unordered_set<const Node*> members = {&node};
    Outputs leaves;
    OutputSet seen;
    int choices = 0;
    for (std::size_t k = 0; k < joined.size(); ++k) {
        for (const Output& input : joined[k]->inputs()) {
            const Node* behind = &input.node();
            const bool joins = subgraph.varies(input) && !subgraph.is_source(input) &&
                               (as_map(*behind) || is_composite(*behind)) &&
                               behind->precision() == node.precision() &&
                               (through_choices || !is_choice(*behind)) &&
                               !as_steep_quotient(*behind) &&
                               !(tails && as_function_of_tail(*behind, subgraph));
            if (joins && members.contains(behind)) continue;
            if (joins && joined.size() < machine::derivatives::joined_maps) {
                if (is_choice(*behind) && ++choices > machine::derivatives::joined_choices)
                    return {};
                joined.push_back(behind);
                members.insert(behind);
            } else if (seen.insert(input).second) {
                leaves.push_back(input);
            }
        }
    }
    return leaves;
}

}  // namespace

Differentiated as_differentiated(const Node& node, const DependentSubgraph& subgraph, bool tails) {
    if (auto quotient = as_steep_quotient(node); quotient && subgraph.varies(quotient->inputs[0]))
        return *std::move(quotient);
    if (auto tail = tails ? as_function_of_tail(node, subgraph) : std::nullopt)
        return *std::move(tail);
    if (!is_choice(node)) return {operation(node), operands(node)};

    const Map* choice = as_map(node);
    std::optional<Outputs> found = leaves_behind(node, subgraph, tails, true);
    if (!found) found = leaves_behind(node, subgraph, tails, false);
    const Outputs leaves = std::move(found).value_or(Outputs());
    const auto definition = [&](const Exprs& symbols) {
        std::unordered_map<Output, Expr> known;
        for (std::size_t k = 0; k < leaves.size(); ++k) known[leaves[k]] = symbols[k];
        const std::function<Expr(const Node&, int)> result_of = [&](const Node& part, int index) {
            const auto value = [&](const Output& x) {
                if (!known.contains(x)) known[x] = result_of(x.node(), x.index());
                return known[x];
            };
            const Map* map = as_map(part);
            if (!map) return value(part.inputs()[index]);
            Exprs given;
            for (const Output& input : part.inputs()) given.push_back(value(input));
            return symbols[0].formula->import(map->formula(), {map->results()[index]}, [&](int id) {
                return id < std::ssize(given) ? given[id] : Expr{};
            })[0];
        };
        Exprs results;
        for (int k = 0; k < std::ssize(choice->results()); ++k)
            results.push_back(result_of(node, k));
        return results;
    };
    return {std::make_shared<Map>(joined_kind, numbered("x", leaves.size()), choice->outputs(),
                                  definition),
            leaves};
}

}  // namespace gna
