#include "core/compiler/derivatives/derivatives.hpp"

#include <algorithm>

#include "core/compiler/derivatives/alternatives.hpp"
#include "core/compiler/derivatives/chain_rule.hpp"
#include "core/compiler/derivatives/choices.hpp"
#include "core/compiler/derivatives/derivative_marks.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

Output lookup(const OutputMap& known, const Output& output) {
    const auto found = known.find(output);
    return found == known.end() ? Output() : found->second;
}

/// `known` starts with the variables' tangents.
Outputs sweep_forward(const Outputs& outputs, const DependentSubgraph& subgraph, OutputMap known,
                      bool tails) {
    for (Node* node : subgraph.nodes()) {
        const auto [transformation, inputs] = as_differentiated(*node, subgraph, tails);
        Outputs changes(inputs.size());
        for (int k = 0; k < std::ssize(inputs); ++k) {
            if (transformation->differentiable(k)) changes[k] = lookup(known, inputs[k]);
        }
        if (!any_present(changes)) continue;
        const Outputs own = node->outputs();
        const Outputs results =
            differentiate(*node, transformation, {inputs, own, changes}, true, tails);
        for (std::size_t k = 0; k < own.size(); ++k) known.emplace(own[k], results[k]);
    }
    Outputs results;
    for (const Output& output : outputs) results.push_back(lookup(known, output));
    return results;
}

/// `known` starts with the outputs' adjoints.
Outputs sweep_back(OutputMap known, const Names& kept, const Outputs& variables,
                   const DependentSubgraph& subgraph, bool tails) {
    const OutputSet independent(variables.begin(), variables.end());
    for (auto position = subgraph.nodes().rbegin(); position != subgraph.nodes().rend();
         ++position) {
        Node& node = **position;
        const auto [transformation, inputs] = as_differentiated(node, subgraph, tails);
        const Outputs own = node.outputs();
        Outputs seeds;
        for (const Output& result : own)
            seeds.push_back(independent.contains(result) ? Output() : lookup(known, result));
        std::vector<bool> wanted;
        for (int k = 0; k < std::ssize(inputs); ++k) {
            wanted.push_back(subgraph.varies(inputs[k]) && transformation->differentiable(k));
        }
        if (!any_present(seeds) || std::ranges::count(wanted, true) == 0) continue;
        if (solves_a_system(*transformation)) {
            const PlacementScope place(Placement{node.device(), seeds[0].type().dtype, true});
            seeds[0] = apply<AdjointOf>({seeds[0], own[0]});
        }
        const Outputs results =
            differentiate(node, transformation, {inputs, own, seeds, wanted, kept}, false, tails);
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            if (!wanted[k]) continue;
            const PlacementScope place(Placement{node.device(), inputs[k].type().dtype, true});
            known[inputs[k]] = plus(lookup(known, inputs[k]), results[k]);
        }
    }
    Outputs results;
    for (const Output& variable : variables) results.push_back(lookup(known, variable));
    return results;
}

/// The rules for tails cost more exponentials, and so are left to careful plans.
Outputs with_rules_for_tails(const DependentSubgraph& subgraph,
                             const std::function<Outputs(bool tails)>& sweep) {
    Outputs results = sweep(false);
    if (!has_tails(subgraph)) return results;
    const Outputs careful = sweep(true);
    for (std::size_t k = 0; k < results.size(); ++k)
        results[k] = alternatives(results[k], careful[k]);
    return results;
}

}  // namespace

Outputs tangents(const Outputs& outputs, const Outputs& variables, const Outputs& seeds) {
    Outputs present = outputs;
    std::erase(present, Output());
    OutputMap known;
    Outputs seeded;
    for (std::size_t k = 0; k < variables.size(); ++k) {
        known.emplace(variables[k], marked_as_seed(seeds[k], Mode::forward));
        if (seeds[k]) seeded.push_back(variables[k]);
    }
    const DependentSubgraph subgraph(present, variables);
    const auto sweep = [&](bool tails) { return sweep_forward(outputs, subgraph, known, tails); };
    return marked_as_results(with_rules_for_tails(subgraph, sweep), seeded, Mode::forward);
}

Outputs adjoints(const Output& output, const Outputs& variables) {
    const PlacementScope scope(placement_for({output}));
    const DependentSubgraph subgraph({output}, variables);
    const auto sweep = [&](bool tails) {
        const Output seed = broadcast(marked_as_seed(number(1), Mode::reverse), output);
        return sweep_back({{output, seed}}, names_of(output.axes()), variables, subgraph, tails);
    };
    return marked_as_results(with_rules_for_tails(subgraph, sweep), variables, Mode::reverse);
}

Outputs tangents_within(const Outputs& outputs, const Outputs& variables, const Outputs& seeds) {
    OutputMap known;
    for (std::size_t k = 0; k < variables.size(); ++k) known.emplace(variables[k], seeds[k]);
    const DependentSubgraph subgraph(outputs, variables);
    return with_rules_for_tails(
        subgraph, [&](bool tails) { return sweep_forward(outputs, subgraph, known, tails); });
}

Outputs adjoints_within(const Outputs& outputs, const Outputs& seeds, const Outputs& variables,
                        const Names& kept) {
    OutputMap known;
    for (std::size_t k = 0; k < outputs.size(); ++k)
        known[outputs[k]] = plus(known[outputs[k]], seeds[k]);
    const DependentSubgraph subgraph(outputs, variables);
    return with_rules_for_tails(
        subgraph, [&](bool tails) { return sweep_back(known, kept, variables, subgraph, tails); });
}

Slopes slopes(const Outputs& outputs, const Sweep& sweep) {
    const PlacementScope scope(placement_for(outputs));
    const Outputs& variables = sweep.variables;
    const auto seeded = [&](Outputs seeds) {
        Outputs all = variables;
        all.insert(all.end(), sweep.held.begin(), sweep.held.end());
        seeds.resize(all.size());
        return tangents(outputs, all, seeds);
    };
    Outputs present = outputs;
    std::erase(present, Output());
    const std::vector<Node*> nodes = upstream(present);
    if (variables.size() > 1) {
        const Axis direction{fresh_name("#direction", nodes), std::ssize(variables)};
        const Output unit = identity({direction}, {"#variable"});
        Outputs seeds;
        for (Index k = 0; k < direction.size; ++k)
            seeds.push_back(gather(unit, "#variable", number(static_cast<double>(k))));
        return {seeded(seeds), {direction}};
    }
    const Output& variable = variables[0];
    Axes directions;
    for (const Axis& axis : variable.axes()) {
        directions.push_back(
            {fresh_name(text("#", directions.size(), axis.name), nodes), axis.size});
    }
    return {seeded({identity(variable.axes(), names_of(directions))}), directions};
}

FlatVariables::FlatVariables(const Outputs& variables) : variables_(variables), offsets_{0} {
    OutputSet seen;
    for (const Output& variable : variables) {
        if (!seen.insert(variable).second)
            throw WiringError(text(quote(variable.name()), " is listed twice."));
        offsets_.push_back(offsets_.back() + variable.type().size());
    }
}

std::vector<Sweep> FlatVariables::sweeps(const std::function<bool(const Output&)>& wanted) const {
    const auto single = [&](const Output& variable) {
        return variable.axes().empty() && (!wanted || wanted(variable));
    };
    const bool grouped =
        std::ranges::count_if(variables_, single) > machine::derivatives::separate_sweeps;
    Outputs computed = variables_;
    std::erase_if(computed, [](const Output& variable) { return variable.node().is_source(); });
    std::vector<Sweep> all;
    for (std::size_t k = 0; k < variables_.size(); ++k) {
        if (wanted && !wanted(variables_[k])) continue;
        const bool joins = grouped && k > 0 && single(variables_[k - 1]) && single(variables_[k]) &&
                           std::ssize(all.back().variables) < machine::derivatives::sweep_width;
        if (!joins) all.push_back({{}, offsets_[k], computed});
        all.back().variables.push_back(variables_[k]);
    }
    return all;
}

Axis FlatVariables::labelled(std::string name) const {
    Names labels;
    for (const Output& variable : variables_) {
        for (auto& label : element_names(variable.name(), variable.axes()))
            labels.push_back(std::move(label));
    }
    return {std::move(name), size(), std::make_shared<const Names>(std::move(labels))};
}

Output forward_jacobian(const Output& output, const Outputs& variables, const Axis& axis) {
    const PlacementScope scope(Placement{output.node().device(), output.type().dtype, true});
    const FlatVariables flat(variables);
    Outputs pieces;
    std::vector<Block> blocks;
    for (const Sweep& sweep : flat.sweeps()) {
        const Slopes piece = slopes({output}, sweep);
        pieces.push_back(piece.outputs[0]);
        blocks.push_back({{piece.directions, sweep.offset}});
    }
    return broadcast(assemble(pieces, blocks, {axis}), output);
}

Output assemble_gradient(const Outputs& adjoints, const Outputs& variables, const Axis& axis) {
    const PlacementScope scope(placement_for(adjoints));
    const FlatVariables flat(variables);
    std::vector<Block> blocks;
    for (std::size_t k = 0; k < variables.size(); ++k)
        blocks.push_back({{variables[k].axes(), flat.offset(k)}});
    return assemble(adjoints, blocks, {axis});
}

Output hessian(const Outputs& adjoints, const Outputs& variables, const Axis& axis) {
    // Of two mirrored blocks, only that whose tangent has the fewer directions is worked out.
    const PlacementScope scope(placement_for(adjoints));
    const FlatVariables flat(variables);
    const std::vector<Sweep> sweeps = flat.sweeps();
    std::vector<std::pair<Index, std::size_t>> ranks;  // of each variable's sweep
    for (std::size_t s = 0; s < sweeps.size(); ++s) {
        ranks.insert(ranks.end(), sweeps[s].variables.size(),
                     {FlatVariables(sweeps[s].variables).size(), s});
    }
    Outputs pieces;
    std::vector<Block> blocks;
    std::size_t column = 0;
    for (const Sweep& sweep : sweeps) {
        const auto rank = ranks[column];
        column += sweep.variables.size();
        Outputs rows = adjoints;
        for (std::size_t row = 0; row < rows.size(); ++row) {
            if (ranks[row] < rank) rows[row] = {};
        }
        if (!any_present(rows)) continue;
        const Slopes found = slopes(rows, sweep);
        for (std::size_t row = 0; row < rows.size(); ++row) {
            if (!found.outputs[row]) continue;
            pieces.push_back((ranks[row] == rank ? 0.5 : 1) * found.outputs[row]);
            blocks.push_back(
                {{variables[row].axes(), flat.offset(row)}, {found.directions, sweep.offset}});
        }
    }
    if (pieces.empty()) return {};
    const Axis other = axis.primed();
    const Output half = assemble(pieces, blocks, {axis, other});
    return half + rename(half, {axis.name, other.name}, {other.name, axis.name});
}

}  // namespace gna
