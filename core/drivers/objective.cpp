#include "core/drivers/objective.hpp"

#include <algorithm>
#include <limits>

#include "core/compiler/derivatives.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/drivers/statistic.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/contract.hpp"
#include "core/shapes/require.hpp"
#include "core/shapes/sparse.hpp"
#include "core/shapes/views.hpp"

namespace gna {
namespace {

const std::string slot_name = "#slot";
const std::string element_name = "#element";

bool present(const Output& output) { return static_cast<bool>(output); }

Outputs joined(Outputs first, const Outputs& second) {
    for (const Output& output : second) {
        if (!std::ranges::count(first, output)) first.push_back(output);
    }
    return first;
}

/// The gradient and the curvature of a statistic as blocks of derived nodes.
class Derivatives {
   public:
    Derivatives(const Output& statistic, const Outputs& variables, Curvature curvature)
        : statistic_(statistic),
          variables_(variables),
          columns_(variables),
          axis_{element_name, columns_.size()} {
        Outputs terms = curvature == Curvature::exact ? Outputs() : find_terms();
        Outputs slopes = adjoints(statistic, joined(variables, terms));
        const Outputs scales(slopes.begin() + std::ssize(variables), slopes.end());
        if (std::ranges::any_of(tangents(scales, variables, variables), present)) {
            terms.clear();  // the statistic is no plain sum of them
            slopes = adjoints(statistic, variables);
        }
        slopes.resize(variables.size());
        add_block(hessian(slopes, variables, axis_), {{{axis_}, 0}, {{axis_.primed()}, 0}},
                  matrix_);

        // With the predictions' Jacobians at hand, the gradient needs no sweep back through the
        // model.
        Outputs predictions;
        for (const Output& term : terms)
            predictions = joined(predictions, {term.node().inputs()[1]});
        const Outputs cut = joined(variables, predictions);
        const Outputs pulls = adjoints(statistic, cut);
        for (std::size_t k = 0; k < cut.size(); ++k) {
            if (k < variables.size())
                add_block(pulls[k], {{variables[k].axes(), columns_.offset(k)}}, gradient_);
            if (!std::ranges::count(predictions, cut[k])) continue;
            const Jacobian jacobian = jacobian_of(cut[k]);
            if (!jacobian.output) continue;
            if (k >= variables.size() && pulls[k]) {
                const Names over = names_of(without(cut[k].axes(), names_of(statistic.axes())));
                add_block(contract({jacobian.output, pulls[k]}, over), {jacobian.run}, gradient_);
            }
            for (std::size_t t = 0; t < terms.size(); ++t) {
                if (scales[t] && terms[t].node().inputs()[1] == cut[k])
                    add_term(terms[t], scales[t], jacobian);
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
    struct Jacobian {
        Output output;
        Run run;  ///< where its directions lie among all the elements
    };

    static void add_block(const Output& piece, Block block, Blocks& to) {
        to.pieces.push_back(piece);
        to.blocks.push_back(std::move(block));
    }

    Outputs find_terms() const {
        Outputs terms;
        const Cone cone({statistic_}, variables_);
        for (Node* node : cone.nodes()) {
            // A term whose prediction is fixed varies in some other way, which J^T W J does not
            // see.
            if (dynamic_cast<const StatisticTerm*>(node->transformation().get()) &&
                cone.varies(node->inputs()[1])) {
                terms.push_back(node->output());
            }
        }
        return terms;
    }

    /// Over the shortest stretch of variables that holds all those that it depends on.
    Jacobian jacobian_of(const Output& prediction) const {
        const auto nodes = upstream({prediction});
        const std::unordered_set<const Node*> behind(nodes.begin(), nodes.end());
        Blocks found;
        Index end = 0;
        for (const Sweep& sweep : columns_.sweeps(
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

    void add_term(const Output& term, const Output& scale, const Jacobian& jacobian) {
        const auto& kind = static_cast<const StatisticTerm&>(*term.node().transformation());
        Run columns = jacobian.run;
        for (Axis& axis : columns.axes) axis.name += "#";
        const Output weighed = kind.weigh(term.node().inputs(), jacobian.output);
        Names over = kind.over();
        for (const Axis& axis : without(term.axes(), names_of(statistic_.axes())))
            over.push_back(axis.name);
        add_block(
            contract({jacobian.output,
                      rename(weighed, names_of(jacobian.run.axes), names_of(columns.axes)), scale},
                     over),
            {jacobian.run, columns}, matrix_);
    }

    Output statistic_;
    Outputs variables_;
    Columns columns_;
    Axis axis_;
    Blocks gradient_;
    Blocks matrix_;
};

/// A trial point that fails a check should shorten the step, not end the fit.
Outputs adapt_to_slots(const Node& node, const Outputs& inputs) {
    if (!dynamic_cast<const Require*>(node.transformation().get()))
        return rename_what_remains(node, inputs);
    const Output poison = map(
        "Poison",
        [](Expr valid) { return where(valid, 0, std::numeric_limits<double>::quiet_NaN()); },
        inputs[1]);
    return {inputs[0] +
            contract({poison}, names_of(without(poison.axes(), names_of(inputs[0].axes()))))};
}

}  // namespace

Objective compile_objective(const Output& given, const Outputs& variables, Curvature curvature,
                            Index slots, const FoldOptions& options) {
    const GraphLock lock;
    const PlacementScope scope(Placement{options.device, DType::float64, true});
    std::optional<Shortcuts> shortcuts;
    if (!options.careful) shortcuts.emplace(given, variables);
    const Output statistic = shortcuts ? shortcuts->statistic : given;
    const Derivatives derivatives(statistic, variables, curvature);
    Outputs outputs =
        specialise({statistic, derivatives.gradient(), derivatives.matrix()}, variables);

    const Columns columns(variables);
    const Axes slot = slots > 1 ? Axes{{slot_name, slots}} : Axes();
    Axes point = slot;
    point.push_back({element_name, columns.size()});
    Outputs inputs = {placeholder(Type(DType::float64, point).row_major(), "point")};
    for (const Axis& axis : given.axes())
        inputs.push_back(placeholder(Type(DType::float64, slot), axis.name));
    const Outputs entries(inputs.begin() + 1, inputs.end());

    OutputMap replaced;
    for (std::size_t k = 0; k < variables.size(); ++k) {
        replaced[variables[k]] =
            extract(inputs[0], {{variables[k].axes(), columns.offset(k)}}, {element_name})
                .named(variables[k].name());
    }
    const Cone cone(outputs, variables);
    Outputs fixed = joined(cone.boundary(), outputs);
    std::erase_if(fixed, [&](const Output& output) { return cone.varies(output); });
    auto feeder = std::make_shared<Feeder>(fixed, given.axes(), options.device);
    if (feeder->arrays().empty()) {
        feeder = nullptr;
    } else {
        const Output place = inputs.emplace_back(placeholder(Type(DType::float64, slot), "place"));
        for (std::size_t k = 0; k < feeder->arrays().size(); ++k) {
            replaced[feeder->arrays()[k]] = apply<Pick>(
                {inputs.emplace_back(feeder->stretches()[k]), place}, Feeder::axis_name);
        }
    }
    for (const Output& output : fixed) {
        if (replaced.contains(output)) continue;
        if (const Output own = at_entries(output, given.axes(), entries); own != output)
            replaced[output] = own;
    }
    outputs = rewrite(outputs, cone.nodes(), replaced, adapt_to_slots);
    for (Output& output : outputs)
        output = slot.empty() ? output : broadcast(output, positions(slot[0]));

    const auto arranged = [](const Output& result) {
        Names order = {slot_name, element_name, element_name + "'"};
        std::erase_if(order, [&](const std::string& name) { return !result.type().has(name); });
        return arrange(result, result.type().with_inner(order).as(DType::float64));
    };
    return {compile(outputs, inputs, options, arranged), feeder, shortcuts};
}

}  // namespace gna
