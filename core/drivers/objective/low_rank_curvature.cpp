// An array is separable if each of its entries depends on one element of the variables at most. A
// term with such a prediction, like a pull, has a diagonal curvature. One sweep forward with the
// seed 1 gives every entry's slope in its own element, and one sweep back adds them up by element.

#include "core/drivers/objective/low_rank_curvature.hpp"

#include <algorithm>

#include "core/compiler/derivatives/chain_rule.hpp"
#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/derivatives/sparse_adjoints.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

/// As far as the kinds of the nodes show it.
OutputSet separable_arrays(const Outputs& outputs, const Outputs& variables) {
    OutputMap origins;  // Arrays with one origin depend on the same element in each place.
    for (const Output& variable : variables) origins[variable] = variable;
    const DependentSubgraph subgraph(outputs, variables);
    for (Node* node : subgraph.nodes()) {
        const TransformationPtr kind = operation(*node);
        const Outputs inputs = operands(*node);
        OutputSet read;
        for (int k = 0; k < std::ssize(inputs); ++k) {
            if (!kind->differentiable(k) || !subgraph.varies(inputs[k])) continue;
            read.insert(origins.contains(inputs[k]) ? origins[inputs[k]] : Output());
        }
        if (read.size() != 1 || read.contains(Output())) continue;
        const auto* product = dynamic_cast<const Contract*>(kind.get());
        const bool in_place = dynamic_cast<const Map*>(kind.get()) ||
                              dynamic_cast<const Alias*>(kind.get()) ||
                              (product && product->over().empty());
        const bool moves =
            kind->is_view() || dynamic_cast<const Gather*>(kind.get()) || extracts(*kind);
        for (const Output& output : node->outputs()) {
            if (in_place || moves) origins[output] = in_place ? *read.begin() : output;
        }
    }
    OutputSet found;
    for (const auto& [array, origin] : origins) found.insert(array);
    return found;
}

/// W for each entry of the term's prediction. Null if it mixes them, as a covariance does.
Output row_weights(const CurvatureTerm& term, const Names& batch) {
    const Axes rows = without(term.prediction.axes(), batch);
    const Output ones = broadcast(number(1), term.prediction);
    const Output weighed = term.weigh(ones);
    const DependentSubgraph weight({weighed}, {ones});
    if (!std::ranges::all_of(rows, [&](const Axis& x) { return weight.passes(x.name); })) return {};
    return sum_to({weighed, term.scale}, term.prediction, batch);
}

}  // namespace

std::optional<Expansion> expand_in_low_rank(const Output& statistic, const Outputs& variables,
                                            const Decomposition& parts, const Axis& axis) {
    if (axis.size < machine::fits::large_elements || !parts.only_terms()) return {};
    const Names batch = names_of(statistic.axes());
    const OutputSet separable = separable_arrays(parts.predictions, variables);
    Outputs constrained;
    Outputs binned;
    std::vector<Block> row_blocks;
    LowRank form{axis.size, 0};
    Index unconstrained = form.n;
    for (const Output& prediction : parts.predictions) {
        const Axes rows = without(prediction.axes(), batch);
        if (separable.contains(prediction)) {
            constrained.push_back(prediction);
            unconstrained = std::max<Index>(unconstrained - element_count(rows), 0);
        } else {
            binned.push_back(prediction);
            row_blocks.push_back({{rows, form.rows}});
            form.rows += element_count(rows);
        }
    }
    if (form.rows == 0 || (form.rows + unconstrained) * machine::fits::elements_a_row > form.n)
        return {};
    OutputMap weight_of;
    for (const CurvatureTerm& term : parts.terms) {
        const Output weight = row_weights(term, batch);
        if (!weight) return {};
        weight_of[term.prediction] = plus(weight_of[term.prediction], weight);
    }

    Outputs ones;
    for (const Output& variable : variables) ones.push_back(broadcast(number(1), variable));
    Outputs seeds = tangents_within(constrained, variables, ones);
    for (std::size_t k = 0; k < seeds.size(); ++k)
        seeds[k] = seeds[k] ? weight_of[constrained[k]] * seeds[k] : Output();
    const Outputs own = adjoints_within(constrained, seeds, variables, batch);
    const Axis row{"#row of J", form.rows};
    const Outputs slopes = sparse_adjoints(binned, variables, row, batch);
    if (!any_present(own) || !any_present(slopes)) return {};

    const Output d = assemble_gradient(own, variables, axis);
    const Output j = assemble_gradient(slopes, variables, axis);
    Outputs weights;
    for (const Output& prediction : binned) weights.push_back(weight_of[prediction]);
    const Output w = assemble(weights, row_blocks, {row});
    const Output matrix = assemble({d + contract({j, j, w}, {row.name}), d, w, j},
                                   {{{{axis}, 0}},
                                    {{{axis}, form.d()}},
                                    {{{row}, form.w()}},
                                    {{{row, axis}, form.jacobian()}}},
                                   {{entry_axis, form.size()}});

    Outputs cut = variables;
    cut.insert(cut.end(), binned.begin(), binned.end());
    Outputs direct = adjoints(statistic, cut);
    const Output pulls =
        assemble({direct.begin() + std::ssize(variables), direct.end()}, row_blocks, {row});
    direct.resize(variables.size());
    return Expansion{.gradient = plus(assemble_gradient(direct, variables, axis),
                                      contract({j, pulls}, {row.name})),
                     .matrix = matrix,
                     .exact = false,
                     .only_terms = true,
                     .rows = form.rows};
}

}  // namespace gna
