#include "core/drivers/objective/structure.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/compiler/recurrences/recurrence.hpp"
#include "core/drivers/objective/statistic.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/smooth_map.hpp"
#include "core/shapes/arrays/sparse.hpp"

namespace gna {
namespace {

constexpr int beyond = 3;  // the degree of all that is not at most quadratic

const StatisticTerm* as_term(const Node& node) {
    return dynamic_cast<const StatisticTerm*>(node.transformation().get());
}

int degree_of(const Map& map, const std::vector<int>& inputs) {
    const Formula& formula = map.formula();
    std::vector<int> degrees(formula.size());
    for (int id = 0; id < formula.size(); ++id) {
        const Instruction& x = formula[id];
        const auto of = [&](int k) { return x.operands[k] < 0 ? 0 : degrees[x.operands[k]]; };
        const int highest = std::max({of(0), of(1), of(2)});
        const bool keeps = x.op == Op::add || x.op == Op::subtract || x.op == Op::negate ||
                           (x.op == Op::divide && of(1) == 0) || (x.op == Op::where && of(0) == 0);
        degrees[id] = x.op == Op::input       ? inputs[x.slot]
                      : x.op == Op::multiply  ? std::min(of(0) + of(1), beyond)
                      : keeps || highest == 0 ? highest
                                              : beyond;
    }
    int most = 0;
    for (const int result : map.results()) most = std::max(most, degrees[result]);
    return most;
}

/// Of the node's outputs as polynomials, given those of its operands.
int degree_of(const Node& node, const std::vector<int>& inputs) {
    const TransformationPtr kind = operation(node);
    if (const auto* map = dynamic_cast<const Map*>(kind.get())) return degree_of(*map, inputs);
    if (dynamic_cast<const Contract*>(kind.get()))
        return std::min(std::reduce(inputs.begin(), inputs.end()), beyond);
    if (dynamic_cast<const Require*>(kind.get())) return inputs[0];
    if (dynamic_cast<const Lookup*>(kind.get()) && kind->differentiable(0) && inputs[1] == 0)
        return inputs[0];
    if (assembles(*kind)) return std::ranges::max(inputs);
    return kind->is_view() && kind->differentiable(0) ? std::ranges::max(inputs) : beyond;
}

/// A term counts as quadratic if it varies only through a linear prediction.
bool is_convex(const Output& statistic, const DependentSubgraph& subgraph) {
    std::unordered_map<const Node*, int> degrees;
    const auto degree = [&](const Output& x) {
        return subgraph.is_source(x) ? 1 : subgraph.varies(x) ? degrees.at(&x.node()) : 0;
    };
    for (const Node* node : subgraph.nodes()) {
        const Outputs inputs = operands(*node);
        if (as_term(*node)) {
            const auto is_leaf = [&](const Output& x) {
                return x == inputs[1] || !subgraph.varies(x);
            };
            const bool alone =
                std::ranges::none_of(upstream({inputs[0]}, is_leaf), &Node::is_source);
            degrees[node] = alone && degree(inputs[1]) == 1 ? 2 : beyond;
            continue;
        }
        std::vector<int> given;
        std::ranges::transform(inputs, back_inserter(given), degree);
        degrees[node] = degree_of(*node, given);
    }
    return degree(statistic) < beyond;
}

enum class Use : std::uint8_t { none, jumps, slope };

std::vector<Use> uses_of(const Map& map) {
    const Formula& formula = map.formula();
    std::vector<Use> uses(formula.size());
    for (const int result : map.results()) uses[result] = Use::slope;
    for (int id = formula.size() - 1; id >= 0; --id) {
        const auto [op, operands, slot, number] = formula[id];
        const bool flat =
            op == Op::floor || op == Op::less || op == Op::less_equal || op == Op::equal;
        for (int k = 0; k < 3 && operands[k] >= 0; ++k) {
            const Use passed = flat || (op == Op::where && k == 0) ? Use::jumps : Use::slope;
            uses[operands[k]] = std::max(uses[operands[k]], std::min(uses[id], passed));
        }
    }
    uses.resize(map.inputs().size());  // instruction k is input k
    return uses;
}

/// How a node's outputs follow each of its operands.
std::vector<Use> uses_of(const Node& node) {
    const TransformationPtr kind = operation(node);
    if (const auto* map = dynamic_cast<const Map*>(kind.get())) return uses_of(*map);
    const bool passes_on = as_term(node) || dynamic_cast<const Require*>(kind.get());
    std::vector<Use> uses;
    for (int k = 0; k < std::ssize(operands(node)); ++k)
        uses.push_back(kind->differentiable(k) ? Use::slope : passes_on ? Use::none : Use::jumps);
    return uses;
}

struct Path {
    Use use = Use::none;
    const Node* jump = nullptr;  ///< where the slope is lost
};

/// The best path from each node behind `output` to it.
std::unordered_map<Node*, Path> paths_to(const Output& output, const DependentSubgraph& subgraph) {
    std::unordered_map<Node*, Path> paths = {{&output.node(), {Use::slope}}};
    const auto nodes = upstream({output}, [&](const Output& x) { return !subgraph.varies(x); });
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
        const Path after = paths[*node];
        const Outputs inputs = operands(**node);
        const std::vector<Use> uses = inputs.empty() ? std::vector<Use>() : uses_of(**node);
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            if (!subgraph.varies(inputs[k])) continue;
            Path& path = paths[&inputs[k].node()];
            if (const Use use = std::min(after.use, uses[k]); use > path.use)
                path = {use, uses[k] == Use::jumps ? *node : after.jump};
        }
    }
    return paths;
}

/// What the statistic is a weighted sum of.
Outputs summands(const Output& statistic, const DependentSubgraph& subgraph) {
    Outputs found;
    OutputSet seen = {statistic};
    for (Outputs open = {statistic}; !open.empty();) {
        const Output output = open.back();
        open.pop_back();
        Outputs inputs = operands(output.node());
        std::vector<int> degrees;
        for (const Output& input : inputs) degrees.push_back(subgraph.varies(input) ? 1 : 0);
        if (inputs.empty() || as_term(output.node()) || degree_of(output.node(), degrees) > 1) {
            found.push_back(output);
            continue;
        }
        const std::vector<Use> uses = uses_of(output.node());
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            if (degrees[k] > 0 && uses[k] != Use::none && seen.insert(inputs[k]).second)
                open.push_back(inputs[k]);
        }
    }
    return found;
}

bool has_jumps(const DependentSubgraph& subgraph) {
    return std::ranges::any_of(subgraph.nodes(), [&](const Node* node) {
        const Outputs inputs = operands(*node);
        const std::vector<Use> uses = uses_of(*node);
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            if (uses[k] == Use::jumps && subgraph.varies(inputs[k])) return true;
        }
        return false;
    });
}

std::string users_name(const Node* node) {
    while (node->owner()) node = node->owner().get();
    return node->name();
}

/// A pull gives a variable a slope, but does not help to fit it. On the other hand, a jump that
/// reads no data, such as a wall around a region, does no harm beside terms that have slopes.
Names find_staircases(const Output& statistic, const Outputs& variables,
                      const DependentSubgraph& subgraph) {
    Names of_data(variables.size());
    Names of_any(variables.size());
    std::vector<bool> sloped(variables.size());
    for (const Output& summand : has_jumps(subgraph) ? summands(statistic, subgraph) : Outputs()) {
        auto paths = paths_to(summand, subgraph);
        for (std::size_t k = 0; k < variables.size(); ++k) {
            const auto found = paths.find(&variables[k].node());
            const Path path = found == paths.end() ? Path() : found->second;
            sloped[k] = sloped[k] || path.use == Use::slope;
            if (path.use != Use::jumps) continue;
            of_any[k] = users_name(path.jump);
            const Names known = names_of(variables[k].axes());
            const auto reads_data = [&](const auto& entry) {
                const Axes axes = without(entry.first->signature().outputs[0].axes, known);
                return as_term(*entry.first) || !without(axes, names_of(statistic.axes())).empty();
            };
            if (std::ranges::any_of(paths, reads_data)) of_data[k] = of_any[k];
        }
    }
    for (std::size_t k = 0; k < variables.size(); ++k) {
        if (!sloped[k]) of_data[k] = of_any[k];
    }
    return of_data;
}

bool chooses(const Node& node) {
    if (const auto* loop = dynamic_cast<const Recurrence*>(node.transformation().get()))
        return std::ranges::any_of(loop->body()->nodes(),
                                   [](const Node* x) { return chooses(*x); });
    // Nothing is known of a function that the user gives.
    if (dynamic_cast<const Search*>(node.transformation().get()) ||
        node.transformation()->needs_calling_thread()) {
        return true;
    }
    if (dynamic_cast<const SmoothMap*>(node.transformation().get())) return false;
    const auto* map = dynamic_cast<const Map*>(node.transformation().get());
    for (int id = 0; map && id < map->formula().size(); ++id) {
        const Op op = map->formula()[id].op;
        if (op == Op::abs || op == Op::minimum || op == Op::maximum || op == Op::less ||
            op == Op::less_equal || op == Op::floor) {
            return true;
        }
    }
    return false;
}

bool is_modelled(const StatisticTerm& term, std::size_t input) {
    const auto& [counts, data, dispersion] = term.traits();
    const auto k = static_cast<int>(input);
    return k == 1 || k == data || (dispersion && std::ranges::count(dispersion->inputs, k) > 0);
}

/// The nodes of the model, each after those that read it. What a term does with its prediction
/// does not count, nor do checks.
std::vector<const Node*> model_of(const Output& statistic, const DependentSubgraph& subgraph) {
    std::unordered_set<const Node*> reached = {&statistic.node()};
    std::vector<const Node*> model;
    for (const Node* node : subgraph.nodes() | std::views::reverse) {
        if (!reached.contains(node)) continue;
        if (!as_term(*node)) model.push_back(node);
        const Outputs inputs = operands(*node);
        const std::vector<Use> uses = uses_of(*node);
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            if (as_term(*node) ? is_modelled(*as_term(*node), k) : uses[k] != Use::none)
                reached.insert(&inputs[k].node());
        }
    }
    return model;
}

/// The nodes that some function reads which is no polynomial.
std::unordered_set<const Node*> behind_functions(const std::vector<const Node*>& model) {
    std::unordered_set<const Node*> found;
    for (const Node* node : model) {
        const Outputs inputs = operands(*node);
        std::vector<int> degrees(inputs.size());
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            degrees[k] = 1;
            if (found.contains(node) || degree_of(*node, degrees) == beyond)
                found.insert(&inputs[k].node());
            degrees[k] = 0;
        }
    }
    return found;
}

}  // namespace

Structure::Structure(const Output& statistic, const Outputs& variables) {
    const DependentSubgraph subgraph({statistic}, variables);
    convex = is_convex(statistic, subgraph);
    const std::vector<const Node*> model = model_of(statistic, subgraph);
    kinks = std::ranges::any_of(model, [](const Node* node) { return chooses(*node); });
    staircases = find_staircases(statistic, variables, subgraph);
    const Outputs boundary = subgraph.boundary();
    const OutputSet read(boundary.begin(), boundary.end());
    const auto inside = behind_functions(model);
    for (const Output& variable : variables) {
        const auto size = static_cast<std::size_t>(variable.type().size());
        used.insert(used.end(), size, read.contains(variable) || variable == statistic);
        nonlinear.insert(nonlinear.end(), size, inside.contains(&variable.node()));
    }
    for (const Node* node : subgraph.nodes()) {
        if (as_term(*node) && as_term(*node)->traits().counts && subgraph.varies(node->inputs()[1]))
            counts.push_back(node->inputs()[1]);
    }
}

}  // namespace gna
