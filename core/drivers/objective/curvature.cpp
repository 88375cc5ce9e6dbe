#include "core/drivers/objective/curvature.hpp"

#include <algorithm>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/drivers/objective/jacobians.hpp"
#include "core/drivers/objective/low_rank_curvature.hpp"
#include "core/drivers/objective/sparse_curvature.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

Outputs joined(Outputs first, const Outputs& second) {
    for (const Output& output : second) {
        if (!std::ranges::count(first, output)) first.push_back(output);
    }
    return first;
}

/// The gradient and the curvature of a statistic as blocks of derived nodes.
class Derivatives {
   public:
    Derivatives(const Output& statistic, const Outputs& variables, const Decomposition& parts,
                const Axis& axis, bool apart)
        : statistic_(statistic), flat_(variables), axis_(axis) {
        add_block(hessian(parts.slopes, variables, axis_), {{{axis_}, 0}, {{axis_.primed()}, 0}},
                  matrix_);

        // Unless it is to be `apart` from them, the gradient comes from the predictions' Jacobians,
        // and needs no sweep back through the model.
        const Outputs& predictions = parts.predictions;
        const Outputs cut = joined(variables, predictions);
        const Outputs pulls = adjoints(statistic, apart ? variables : cut);
        for (std::size_t k = 0; k < cut.size(); ++k) {
            if (k < variables.size())
                add_block(pulls[k], {{variables[k].axes(), flat_.offset(k)}}, gradient_);
            if (!std::ranges::count(predictions, cut[k])) continue;
            const Jacobian jacobian = jacobian_of(cut[k], variables);
            if (!jacobian.output) continue;
            if (k >= variables.size() && !apart && pulls[k]) {
                const Names over = names_of(without(cut[k].axes(), names_of(statistic.axes())));
                add_block(contract({jacobian.output, pulls[k]}, over), {jacobian.run}, gradient_);
            }
            for (const CurvatureTerm& term : parts.terms) {
                if (term.prediction == cut[k]) add_term(term, jacobian);
            }
        }
    }

    Output gradient() const { return assemble(gradient_.pieces, gradient_.blocks, {axis_}); }
    Output matrix() const {
        return assemble(matrix_.pieces, matrix_.blocks, {axis_, axis_.primed()});
    }

   private:
    struct Blocks {
        Outputs pieces;
        std::vector<Block> blocks;
    };

    static void add_block(const Output& piece, Block block, Blocks& to) {
        to.pieces.push_back(piece);
        to.blocks.push_back(std::move(block));
    }

    void add_term(const CurvatureTerm& term, const Jacobian& jacobian) {
        Run columns = jacobian.run;
        for (Axis& axis : columns.axes) axis.name += "#";
        add_block(contract({jacobian.output,
                            rename(term.weigh(jacobian.output), names_of(jacobian.run.axes),
                                   names_of(columns.axes)),
                            term.scale},
                           term.over(statistic_)),
                  {jacobian.run, columns}, matrix_);
    }

    Output statistic_;
    FlatVariables flat_;
    Axis axis_;
    Blocks gradient_;
    Blocks matrix_;
};

}  // namespace

Expansion expand_statistic(const Output& statistic, const Outputs& variables, Curvature curvature,
                           const std::string& name, std::optional<Device> sparse_for, bool apart,
                           bool low_rank) {
    const Axis axis{name, FlatVariables(variables).size()};
    const Decomposition parts(statistic, variables, curvature);
    if (sparse_for) {
        if (auto sparse = expand_sparsely(statistic, variables, parts, axis, *sparse_for))
            return *std::move(sparse);
    }
    if (axis.size > machine::sparsity::most_dense) {
        throw WiringError(text("A fit takes at most ", machine::sparsity::most_dense,
                               " parameter elements, but got ", axis.size,
                               ". It takes more only if each is coupled to few others."));
    }
    if (sparse_for && low_rank) {
        if (auto found = expand_in_low_rank(statistic, variables, parts, axis))
            return *std::move(found);
    }
    const Derivatives derivatives(statistic, variables, parts, axis,
                                  apart && axis.size >= machine::fits::swept_elements);
    return {derivatives.gradient(), derivatives.matrix(), parts.terms.empty(), parts.only_terms()};
}

}  // namespace gna
