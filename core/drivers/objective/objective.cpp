#include "core/drivers/objective/objective.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/passes/chains.hpp"
#include "core/compiler/passes/fuse.hpp"
#include "core/compiler/passes/specialise.hpp"
#include "core/compiler/recurrences/recurrence.hpp"
#include "core/compiler/rerolling/reroll.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/drivers/objective/element_order.hpp"
#include "core/drivers/objective/statistic.hpp"
#include "core/drivers/objective/structure.hpp"
#include "core/drivers/objective/symmetric_products.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

const std::string slot_name = "#slot";
const std::string element_name = "#element";
const std::string extra_name = "#extra";

/// A statistic in one of its forms. The extras stand for the next blocks of a task's numbers.
struct Restated {
    Output statistic;
    Outputs variables;
    Outputs extras = {};
    std::vector<double> places = {};  ///< of the given elements, as in `Rerolled`
};

Restated with_barrier(Output statistic, const Outputs& variables) {
    const Output strength = placeholder(Type(DType::float64, {}), "barrier");
    const Names batch = names_of(statistic.axes());
    for (const Output& counts : Structure(statistic, variables).counts) {
        const auto term = [](Expr mu, Expr e) { return where(e > 0, -e * log(mu + 1e-6 * e), 0); };
        const auto weigh = [](const Outputs& in, const Output& change) {
            const auto weight = [](Expr mu, Expr e) {
                return where(e > 0, e / square(mu + 1e-6 * e), 0);
            };
            return map("Weight", weight, in[1], in[2]) * change;
        };
        const Names over = names_of(without(counts.axes(), batch));
        const Output value = contract({map("Barrier", term, counts, strength)}, over);
        statistic = statistic + apply<StatisticTerm>({value, counts, strength}, 3, over, weigh,
                                                     StatisticTerm::Traits());
    }
    return {statistic, variables, {strength}};
}

Restated shortfall(const Output& statistic, const Outputs& variables) {
    Output total;
    for (const Output& counts : Structure(statistic, variables).counts) {
        const Output missing = map(
            "Shortfall", [](Expr mu) { return where(mu <= 0, 0.1 - mu, 0); }, counts);
        const Names over = names_of(without(counts.axes(), names_of(statistic.axes())));
        const auto weigh = [](const Outputs& /*in*/, const Output& change) { return 2 * change; };
        total = plus(total, apply<StatisticTerm>({contract({missing, missing}, over), missing}, 2,
                                                 over, weigh, StatisticTerm::Traits()));
    }
    return {broadcast(total, statistic), variables};
}

Restated whitened(const Restated& given) {
    const auto& [statistic, variables, no_extras, places] = given;
    const FlatVariables flat(variables);
    const Axis row{"#row", flat.size()};
    const Axis column{"#column", flat.size()};
    const auto along = [](Axes axes, std::string name) {
        return placeholder(Type(DType::float64, std::move(axes)), std::move(name));
    };
    const Output z = along({column}, "z");
    const Outputs extras = {along({column, row}, "basis"), along({row}, "x0"),
                            along({column}, "z0"), along({row}, "lower"), along({row}, "upper")};
    Output x = extras[1] + contract({extras[0], z - extras[2]}, {column.name});
    const auto inside = [](Expr at, Expr low, Expr high) { return both(low <= at, at <= high); };
    x = require(x, map("Inside", inside, x, extras[3], extras[4]), "a bound is passed");
    x = in_rerolled_order(x, row.name, places);
    OutputMap replaced;
    for (std::size_t k = 0; k < variables.size(); ++k)
        replaced[variables[k]] = extract(x, {{variables[k].axes(), flat.offset(k)}}, {row.name});
    return {replace({statistic}, replaced)[0], {z}, extras};
}

/// Has the `parts` read one after another from a row of numbers.
void read_from(const Output& row, const std::string& axis, const Outputs& parts,
               OutputMap& replaced) {
    const FlatVariables flat(parts);
    for (std::size_t k = 0; k < parts.size(); ++k) {
        replaced[parts[k]] =
            extract(row, {{parts[k].axes(), flat.offset(k)}}, {axis}).named(parts[k].name());
    }
}

/// Whether the slopes in most of the variables go through one recurrence, whose states are
/// too small to fill a processor's vectors.
bool share_a_narrow_recurrence(const Output& statistic, const Outputs& variables) {
    const DependentSubgraph subgraph({statistic}, variables);
    std::unordered_set<const Node*> differentiated = {&statistic.node()};
    for (Node* node : subgraph.nodes() | std::views::reverse) {
        if (!differentiated.contains(node)) continue;
        const TransformationPtr kind = operation(*node);
        const Outputs inputs = operands(*node);
        if (dynamic_cast<const Recurrence*>(kind.get())) {
            const DependentSubgraph behind(node->outputs(), variables);
            const auto is_variable = [&](const Output& x) { return behind.is_source(x); };
            return node->output().type().size() < machine::tiles::wide_elements &&
                   2 * std::ranges::count_if(behind.boundary(), is_variable) >
                       std::ssize(variables);
        }
        for (int k = 0; k < std::ssize(inputs); ++k) {
            if (kind->differentiable(k)) differentiated.insert(&inputs[k].node());
        }
    }
    return false;
}

/// With its nodes' faster forms, and as a small graph if a loop has wired a large one.
Restated faster_statistic(const Output& statistic, const Outputs& given, double runs,
                          Assumptions& assumptions) {
    const Rerolled rerolled = reroll({statistic}, given, names_of(statistic.axes()));
    const Outputs variables = rerolled.arrays();
    const Outputs faster =
        specialise(rerolled.outputs, variables, {Accuracy::absolute, &assumptions, runs, true});
    const Outputs chained = join_chains(faster, variables);
    const Index count = std::ssize(given);
    const auto single = [](const Output& x) { return x.axes().empty(); };
    if (variables.size() < 2 || count > machine::derivatives::separate_sweeps ||
        !std::ranges::all_of(given, single) ||
        (chained == faster && !share_a_narrow_recurrence(faster[0], variables)))
        return {chained[0], variables, {}, rerolled.places()};
    // Each sweep would copy the whole recurrence, and as one array the variables need only one.
    const Axis axis{"#packed", count};
    const Output packed = placeholder(Type(DType::float64, {axis}), "variables");
    OutputMap replaced;
    read_from(packed, axis.name, variables, replaced);
    return {replace(chained, replaced)[0], {packed}, {}, rerolled.places()};
}

/// A trial point that fails a check should shorten the step, not end the fit.
Outputs adapt_to_slots(const Node& node, const Outputs& inputs) {
    if (const auto* recurrence = dynamic_cast<const Recurrence*>(node.transformation().get()))
        return apply_all(recurrence->adapted(adapt_to_slots), inputs, node.name());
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

Objective compile_objective(const Output& given, const Outputs& parameters, Curvature curvature,
                            Index slots, const FoldOptions& options, Form form) {
    const PlacementScope scope(Placement{options.device, DType::float64, true});
    const PartsScope on_parts;
    // Taken before the derivatives, a form also serves those that are made of several nodes at
    // once.
    Assumptions assumptions(names_of(given.axes()));
    const Restated faster = options.careful
                                ? Restated{given, parameters}
                                : faster_statistic(given, parameters, options.runs, assumptions);
    const auto [statistic, variables, extras, no_places] =
        form == Form::barrier     ? with_barrier(faster.statistic, faster.variables)
        : form == Form::shortfall ? shortfall(faster.statistic, faster.variables)
        : form == Form::whitened  ? whitened(faster)
                                  : faster;
    // A lone fit takes its steps on the host, wherever its graph runs.
    const Device searching = options.runs <= machine::runs::plan ? Device::cpu : options.device;
    Expansion expansion = expand_statistic(
        statistic, variables, curvature, element_name,
        form == Form::whitened ? std::nullopt : std::optional(searching),
        slots == 1 && options.device == Device::cpu && form != Form::whitened, !options.careful);
    const std::vector<double> places = form == Form::whitened ? no_places : faster.places;
    expansion = in_given_order(expansion, element_name, places);
    Outputs varying = variables;
    varying.insert(varying.end(), extras.begin(), extras.end());
    Outputs outputs = specialise({statistic, expansion.gradient, expansion.matrix}, varying,
                                 {options.careful ? Accuracy::as_written : Accuracy::relative});

    const Axes slot = slots > 1 ? Axes{{slot_name, slots}} : Axes();
    Outputs inputs;
    OutputMap replaced;
    const auto add_row = [&](const Outputs& parts, const std::string& axis, std::string name) {
        Axes axes = form == Form::shared_point ? Axes() : slot;
        axes.push_back({axis, FlatVariables(parts).size()});
        inputs.push_back(placeholder(Type(DType::float64, axes).row_major(), std::move(name)));
        const Output& row = inputs.back();
        read_from(axis == element_name ? in_rerolled_order(row, axis, places) : row, axis, parts,
                  replaced);
    };
    add_row(variables, element_name, "point");
    for (const Axis& axis : given.axes())
        inputs.push_back(placeholder(Type(DType::float64, slot), axis.name));
    const Outputs entries(inputs.begin() + 1, inputs.end());

    const DependentSubgraph subgraph(outputs, varying);
    Outputs fixed = subgraph.boundary();
    for (const Output& output : outputs) {
        if (std::ranges::count(fixed, output) == 0) fixed.push_back(output);
    }
    std::erase_if(fixed, [&](const Output& output) { return subgraph.varies(output); });
    auto loader = std::make_shared<BatchLoader>(fixed, given.axes(), options.device);
    if (loader->arrays().empty()) loader = nullptr;
    const Output place =
        loader ? inputs.emplace_back(placeholder(Type(DType::float64, slot), "place")) : Output();
    if (!extras.empty()) add_row(extras, extra_name, "extras");
    for (std::size_t k = 0; loader && k < loader->arrays().size(); ++k) {
        replaced[loader->arrays()[k]] = apply<Pick>(
            {inputs.emplace_back(loader->stretches()[k]), place}, BatchLoader::axis_name);
    }
    for (const Output& output : fixed) {
        if (replaced.contains(output)) continue;
        if (const Output own = at_entries(output, given.axes(), entries); own != output)
            replaced[output] = own;
    }
    outputs = rewrite(outputs, subgraph.nodes(), replaced, adapt_to_slots);
    for (Output& output : outputs)
        output = slot.empty() ? output : broadcast(output, positions(slot[0]));

    const bool gram = options.device == Device::cpu && !options.careful && form != Form::whitened;
    const auto arranged = [&](const Output& planned) {
        const bool matrix = planned.type().has(element_name + "'");
        const Output result = gram && matrix ? with_symmetric_products(planned, inputs) : planned;
        Names order = {slot_name, element_name, element_name + "'", entry_axis};
        std::erase_if(order, [&](const std::string& name) { return !result.type().has(name); });
        return arrange(result, result.type().with_inner(order).as(DType::float64));
    };
    Objective objective{nullptr,
                        loader,
                        std::move(assumptions),
                        static_cast<int>(FlatVariables(extras).size()),
                        expansion.exact,
                        expansion.only_terms,
                        expansion.pattern,
                        expansion.spared,
                        expansion.rows};
    if (form != Form::whitened) {
        FoldOptions in_two_parts = options;
        in_two_parts.early_results = slots == 1 && options.runs > 1 ? 2 : 0;
        objective.schedule = compile(outputs, inputs, in_two_parts, arranged);
        return objective;
    }
    const PlacementScope unfolded(Placement{options.device});
    outputs = fuse(outputs, inputs);
    std::ranges::transform(outputs, outputs.begin(), arranged);
    objective.schedule = std::make_shared<Schedule>(outputs, inputs, options.device);
    return objective;
}

}  // namespace gna
