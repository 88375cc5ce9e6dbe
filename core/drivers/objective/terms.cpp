#include "core/drivers/objective/terms.hpp"

#include <algorithm>

#include "core/compiler/derivatives/chain_rule.hpp"
#include "core/compiler/derivatives/derivative_marks.hpp"
#include "core/compiler/derivatives/derivatives.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"

namespace gna {
namespace {

/// x, if the node is x * x or a sum of that.
Output root_of_square(Node& node) {
    if (dynamic_cast<const Contract*>(node.transformation().get())) {
        const Outputs& factors = node.inputs();
        return factors.size() == 2 && factors[0] == factors[1] ? factors[0] : Output();
    }
    const auto* map = dynamic_cast<const Map*>(node.transformation().get());
    if (!map || map->results().size() != 1) return {};
    const Instruction& product = map->formula()[map->results()[0]];
    const auto operand = [&](int k) {
        const Instruction& instruction = map->formula()[product.operands[k]];
        return instruction.op == Op::input ? node.inputs()[instruction.slot] : Output();
    };
    const bool squares = product.op == Op::multiply && operand(0) && operand(0) == operand(1);
    return squares && operand(0).axes().size() == node.output().axes().size() ? operand(0)
                                                                              : Output();
}

/// Whether the variances have to tell the curvature of some variable. Those from linearised
/// nuisances only follow the prediction as a rule, and their slopes cost far more than its.
bool needs_dispersion(const Output& prediction, const Outputs& variances,
                      const Outputs& variables) {
    const DependentSubgraph behind(variances, variables);
    const auto is_derivative = [](const Node* node) {
        return dynamic_cast<const DerivativeMark*>(node->transformation().get()) != nullptr;
    };
    if (std::ranges::none_of(variances, [&](const Output& x) { return behind.varies(x); }))
        return false;
    if (std::ranges::none_of(behind.nodes(), is_derivative)) return true;
    const Outputs predicted = DependentSubgraph({prediction}, variables).boundary();
    return std::ranges::any_of(behind.boundary(), [&](const Output& x) {
        return behind.is_source(x) && std::ranges::count(predicted, x) == 0;
    });
}

/// None where its data vary, or nothing that J^T W J sees. It then gets its exact Hessian.
void add_parts(Node& node, const StatisticTerm& kind, const DependentSubgraph& subgraph,
               const Outputs& variables, std::vector<CurvatureTerm>& terms) {
    const Outputs& inputs = node.inputs();
    const auto& [counts, data, dispersion] = kind.traits();
    if (data >= 0 && subgraph.varies(inputs.at(data))) return;
    if (subgraph.varies(inputs[1]))
        terms.push_back({node.output(), inputs[1], &kind, &kind.weigh()});
    if (!dispersion) return;
    Outputs variances;
    for (const int k : dispersion->inputs) variances.push_back(inputs[k]);
    if (needs_dispersion(inputs[1], variances, variables))
        terms.push_back({node.output(), dispersion->prediction(inputs), &kind, &dispersion->weigh});
}

std::vector<CurvatureTerm> find_terms(const Output& statistic, const Outputs& variables) {
    std::vector<CurvatureTerm> terms;
    const DependentSubgraph subgraph({statistic}, variables);
    for (Node* node : subgraph.nodes()) {
        if (const auto* kind = dynamic_cast<const StatisticTerm*>(node->transformation().get()))
            add_parts(*node, *kind, subgraph, variables, terms);
        const Output root = root_of_square(*node);
        if (root && !without(root.axes(), names_of(statistic.axes())).empty())
            terms.push_back({node->output(), root, nullptr});
    }
    return terms;
}

/// Gives each term its scale, and `slopes` those of what the statistic holds besides. False if
/// some terms had to go, because the statistic is no plain sum of them.
bool separate(const Output& statistic, const Outputs& variables, std::vector<CurvatureTerm>& terms,
              Outputs& slopes) {
    Outputs cut = variables;
    for (const CurvatureTerm& term : terms) cut.push_back(term.value);
    slopes = adjoints(statistic, cut);
    const Outputs scales(slopes.begin() + std::ssize(variables), slopes.end());
    slopes.resize(variables.size());
    const Outputs changes = tangents(scales, variables, variables);
    std::vector<CurvatureTerm> kept;
    for (std::size_t k = 0; k < terms.size(); ++k) {
        terms[k].scale = scales[k];
        if (scales[k] && !changes[k]) kept.push_back(terms[k]);
    }
    terms = std::move(kept);
    return !any_present(changes);
}

}  // namespace

Output CurvatureTerm::weigh(const Output& change) const {
    return kind ? (*weight)(value.node().inputs(), change) : 2 * change;
}

Names CurvatureTerm::over(const Output& statistic) const {
    Names names = kind ? kind->over() : Names();
    for (const Axis& axis : without((kind ? value : prediction).axes(), names_of(statistic.axes())))
        names.push_back(axis.name);
    return names;
}

Decomposition::Decomposition(const Output& statistic, const Outputs& variables,
                             Curvature curvature) {
    if (curvature == Curvature::gauss_newton) terms = find_terms(statistic, variables);
    while (!separate(statistic, variables, terms, slopes)) {
    }
    OutputSet seen;
    for (const CurvatureTerm& term : terms) {
        if (seen.insert(term.prediction).second) predictions.push_back(term.prediction);
    }
}

Outputs Decomposition::slopes_of_rest(const Output& statistic, const Outputs& arrays) const {
    Outputs cut = arrays;
    for (const CurvatureTerm& term : terms) cut.push_back(term.value);
    Outputs found = adjoints(statistic, cut);
    found.resize(arrays.size());
    return found;
}

bool Decomposition::only_terms() const { return !any_present(slopes); }

}  // namespace gna
