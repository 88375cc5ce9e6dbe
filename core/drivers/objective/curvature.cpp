#include "core/drivers/objective/curvature.hpp"

#include <algorithm>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/drivers/objective/statistic.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

bool present(const Output& output) { return static_cast<bool>(output); }

Outputs joined(Outputs first, const Outputs& second) {
    for (const Output& output : second) {
        if (!std::ranges::count(first, output)) first.push_back(output);
    }
    return first;
}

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

/// The gradient and the curvature of a statistic as blocks of derived nodes.
class Derivatives {
   public:
    Derivatives(const Output& statistic, const Outputs& variables, Curvature curvature,
                const std::string& axis)
        : statistic_(statistic),
          variables_(variables),
          flat_(variables),
          axis_{axis, flat_.size()} {
        std::vector<Term> terms;
        Outputs slopes;
        if (curvature == Curvature::gauss_newton) terms = find_terms();
        while (!separate(terms, slopes)) {
        }
        exact_ = terms.empty();
        only_terms_ = std::ranges::none_of(slopes, present);
        add_block(hessian(slopes, variables, axis_), {{{axis_}, 0}, {{axis_.primed()}, 0}},
                  matrix_);

        // With the predictions' Jacobians at hand, the gradient needs no sweep back through the
        // model.
        Outputs predictions;
        for (const Term& term : terms) predictions = joined(predictions, {term.prediction});
        const Outputs cut = joined(variables, predictions);
        const Outputs pulls = adjoints(statistic, cut);
        for (std::size_t k = 0; k < cut.size(); ++k) {
            if (k < variables.size())
                add_block(pulls[k], {{variables[k].axes(), flat_.offset(k)}}, gradient_);
            if (!std::ranges::count(predictions, cut[k])) continue;
            const Jacobian jacobian = jacobian_of(cut[k]);
            if (!jacobian.output) continue;
            if (k >= variables.size() && pulls[k]) {
                const Names over = names_of(without(cut[k].axes(), names_of(statistic.axes())));
                add_block(contract({jacobian.output, pulls[k]}, over), {jacobian.run}, gradient_);
            }
            for (const Term& term : terms) {
                if (term.prediction == cut[k]) add_term(term, jacobian);
            }
        }
    }

    bool exact() const { return exact_; }
    bool only_terms() const { return only_terms_; }
    Output gradient() const { return assemble(gradient_.pieces, gradient_.blocks, {axis_}); }
    Output matrix() const {
        return assemble(matrix_.pieces, matrix_.blocks, {axis_, axis_.primed()});
    }

   private:
    struct Blocks {
        Outputs pieces;
        std::vector<Block> blocks;
    };
    struct Jacobian {
        Output output;
        Run run;  ///< where its directions lie among all the elements
    };

    /// A `StatisticTerm`, or the squares of an array, which is then the prediction.
    struct Term {
        Output value;
        Output prediction;
        const StatisticTerm* kind;
        Output scale = {};  ///< the statistic's slope in the value
    };

    static void add_block(const Output& piece, Block block, Blocks& to) {
        to.pieces.push_back(piece);
        to.blocks.push_back(std::move(block));
    }

    std::vector<Term> find_terms() const {
        std::vector<Term> terms;
        const DependentSubgraph subgraph({statistic_}, variables_);
        for (Node* node : subgraph.nodes()) {
            // A term whose prediction is fixed varies in some other way, which J^T W J does not
            // see.
            const auto* kind = dynamic_cast<const StatisticTerm*>(node->transformation().get());
            if (kind && subgraph.varies(node->inputs()[1]))
                terms.push_back({node->output(), node->inputs()[1], kind});
            const Output root = root_of_square(*node);
            if (root && !without(root.axes(), names_of(statistic_.axes())).empty())
                terms.push_back({node->output(), root, nullptr});
        }
        return terms;
    }

    /// Gives each term its scale, and `slopes` those of what the statistic holds besides. False if
    /// some terms had to go, because the statistic is no plain sum of them.
    bool separate(std::vector<Term>& terms, Outputs& slopes) const {
        Outputs cut = variables_;
        for (const Term& term : terms) cut.push_back(term.value);
        slopes = adjoints(statistic_, cut);
        const Outputs scales(slopes.begin() + std::ssize(variables_), slopes.end());
        slopes.resize(variables_.size());
        const Outputs changes = tangents(scales, variables_, variables_);
        std::vector<Term> kept;
        for (std::size_t k = 0; k < terms.size(); ++k) {
            terms[k].scale = scales[k];
            if (scales[k] && !changes[k]) kept.push_back(terms[k]);
        }
        terms = std::move(kept);
        return std::ranges::none_of(changes, present);
    }

    /// Over the shortest stretch of variables that holds all those that it depends on.
    Jacobian jacobian_of(const Output& prediction) const {
        const auto nodes = upstream({prediction});
        const std::unordered_set<const Node*> behind(nodes.begin(), nodes.end());
        Blocks found;
        Index end = 0;
        for (const Sweep& sweep : flat_.sweeps(
                 [&](const Output& variable) { return behind.contains(&variable.node()); })) {
            const Slopes piece = slopes({prediction}, sweep);
            if (!piece.outputs[0]) continue;
            add_block(piece.outputs[0], {{piece.directions, sweep.offset}}, found);
            end = sweep.offset + element_count(piece.directions);
        }
        if (found.pieces.empty()) return {};
        if (found.pieces.size() == 1) return {found.pieces[0], found.blocks[0][0]};
        const Index begin = found.blocks[0][0].offset;
        for (Block& block : found.blocks) block[0].offset -= begin;
        const Axes stretch = {{"#stretch", end - begin}};
        return {assemble(found.pieces, found.blocks, stretch), {stretch, begin}};
    }

    void add_term(const Term& term, const Jacobian& jacobian) {
        Run columns = jacobian.run;
        for (Axis& axis : columns.axes) axis.name += "#";
        const Output weighed = term.kind
                                   ? term.kind->weigh(term.value.node().inputs(), jacobian.output)
                                   : 2 * jacobian.output;
        Names over = term.kind ? term.kind->over() : Names();
        const Output& squared = term.kind ? term.value : term.prediction;
        for (const Axis& axis : without(squared.axes(), names_of(statistic_.axes())))
            over.push_back(axis.name);
        add_block(contract({jacobian.output,
                            rename(weighed, names_of(jacobian.run.axes), names_of(columns.axes)),
                            term.scale},
                           over),
                  {jacobian.run, columns}, matrix_);
    }

    Output statistic_;
    Outputs variables_;
    FlatVariables flat_;
    Axis axis_;
    Blocks gradient_;
    Blocks matrix_;
    bool exact_;
    bool only_terms_;
};

}  // namespace

Expansion expand_statistic(const Output& statistic, const Outputs& variables, Curvature curvature,
                           const std::string& axis) {
    const Derivatives derivatives(statistic, variables, curvature, axis);
    return {derivatives.gradient(), derivatives.matrix(), derivatives.exact(),
            derivatives.only_terms()};
}

}  // namespace gna
