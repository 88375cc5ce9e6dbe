#include "transformations/statistics/constraints.hpp"

#include <limits>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/drivers/plans/rewrites.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/views.hpp"
#include "transformations/algebra/products.hpp"
#include "transformations/statistics/binned.hpp"

namespace gna {
namespace {

Outputs constrained(const std::vector<ParameterPtr>& parameters) {
    Outputs outputs;
    for (const auto& parameter : parameters) {
        if (!parameter->constrained())
            throw WiringError(
                text("Parameter ", quote(parameter->name()), " is free: give it a sigma."));
        outputs.push_back(parameter->output());
    }
    const FlatVariables each_once(outputs);
    return outputs;
}

/// The inverse of a lower triangle of n x n, row by row.
std::vector<double> inverse_of(const std::vector<double>& lower, Index n) {
    std::vector<double> inverse(lower.size());
    for (Index i = 0; i < n; ++i) {
        inverse[i * n + i] = 1;
        for (Index k = 0; k < i; ++k) {
            for (Index j = 0; j <= k; ++j)
                inverse[i * n + j] -= lower[i * n + k] * inverse[k * n + j];
        }
        for (Index j = 0; j <= i; ++j) inverse[i * n + j] /= lower[i * n + i];
    }
    return inverse;
}

Output sum_of_squares(const Output& whitened, const Axes& axes) {
    return sum_of_bins(
        {whitened}, names_of(axes), [](const Exprs& z) { return square(z[0]); },
        [](const Exprs& z) { return z[0].formula->number(2); }, false);
}

/// Inputs: x, its centre and sigma, and the inverse factor of its correlations if it has any.
Output pull(const Outputs& in) {
    const Axes& axes = in[0].axes();
    Output whitened = (in[0] - in[1]) / in[2];
    if (in.size() > 3) whitened = matvec(in[3], whitened, {axes.back().name});
    return sum_of_squares(whitened, axes);
}

Output above(const Output& x, double least, const std::string& what) {
    const auto valid = [&](Expr value) {
        return both(value > least, value < std::numeric_limits<double>::infinity());
    };
    return require(x, map("IsAbove", valid, x),
                   text(what, " must be finite and above ", least, ", but is not"));
}

/// Inputs: x, its median, and the factor that one sigma makes.
Output log_normal_pull(const Outputs& in, const Names& over) {
    const auto whiten = [](Expr x, Expr central, Expr factor) {
        return where(x <= 0, -std::numeric_limits<double>::infinity(),
                     log(x / central) / log(factor));
    };
    return sum_of_squares(map("LogDistance", whiten, in[0], above(in[1], 0, "the centre"),
                              above(in[2], 1, "the factor")),
                          axes_named(in[0], over));
}

/// Inputs: x, its centre, and the sigmas below and above that.
Output asymmetric_pull(const Outputs& in, const Names& over) {
    const auto whiten = [](Expr x, Expr central, Expr down, Expr up) {
        return (x - central) / where(x < central, down, up);
    };
    return sum_of_squares(map("Distance", whiten, in[0], in[1], above(in[2], 0, "the sigma below"),
                              above(in[3], 0, "the sigma above")),
                          axes_named(in[0], over));
}

/// Inputs: x, its centre, and the events that x = 1 stands for.
Output poisson_pull(const Outputs& in, const Names& over) {
    const Output events = above(in[2], 0, "the number of events");
    return poisson_ratio(in[0] * events, checked_counts(in[1]) * events, over);
}

Registration register_pull(const std::string& kind, std::string summary, const Names& inputs,
                           Output (*term)(const Outputs&, const Names&),
                           std::vector<Example::Input> example) {
    const auto make = [=](const Attributes& attributes) {
        const auto expand = [=](const Outputs& in) {
            return Outputs{term(
                in, attributes.has("over") ? attributes.names("over") : names_of(in[0].axes()))};
        };
        return composite(kind, inputs, {"result"}, expand, DType::float64);
    };
    return {kind, std::move(summary), {"over"}, make, {{std::move(example), {{"over", "i"}}}}};
}

const Registration other_shapes[] = {
    register_pull("LogNormalPull", "The sum of (ln(x / central) / ln factor)^2",
                  {"x", "central", "factor"}, log_normal_pull,
                  {{{{"i", 4}}}, {{{"i", 4}}}, {{}, 1.1, 2}}),
    register_pull(
        "AsymmetricPull", "The squared distance of x from a centre, with a sigma for each side",
        {"x", "central", "below", "above"}, asymmetric_pull, {{{{"i", 6}}}, {{{"i", 6}}}, {}, {}}),
    register_pull(
        "PoissonPull", "The Poisson likelihood ratio of events * central about events * x",
        {"x", "central", "events"}, poisson_pull, {{{{"i", 4}}}, {{{"i", 4}}}, {{}, 5, 20}}),
};

const Registration constraint_registration(
    "Pull",
    "The squared distance of x from a centre, in units of sigma and whitened along its last axis "
    "if correlated",
    {"correlated"},
    [](const Attributes& attributes) {
        Names inputs = {"x", "central", "sigma"};
        if (attributes.flag("correlated")) inputs.emplace_back("whitening");
        return composite(
            "Pull", inputs, {"result"},
            [](const Outputs& in) {
                if (in.size() > 3 && in[0].axes().empty())
                    throw WiringError("a single number has no correlations.");
                return Outputs{pull(in)};
            },
            DType::float64);
    },
    {{.inputs = {{{{"i", 4}}}, {{{"i", 4}}}, {}}},
     {{{{{"j", 2}, {"i", 3}}}, {{{"i", 3}}}, {{{"i", 3}}}, {{{"i", 3}, {"i'", 3}}}},
      {{"correlated", true}}}});

}  // namespace

Output pulls(const std::vector<ParameterPtr>& parameters) {
    const GraphLock lock;
    const PlacementScope scope(DType::float64);
    Output total;
    for (const Output& x : constrained(parameters)) {
        const auto& parameter = static_cast<const Parameter&>(x.node());
        Outputs inputs = {x, parameter.central(),
                          constant(parameter.prior().sigma, x.axes(), x.name() + ".sigma")};
        const bool correlated = !parameter.correlation_factor().empty();
        if (correlated) {
            const Axis& along = x.axes().back();
            inputs.push_back(constant(inverse_of(parameter.correlation_factor(), along.size),
                                      {along, along.primed()}, x.name() + ".whitening"));
        }
        total = plus(total, apply_all(make_transformation("Pull", {{"correlated", correlated}}),
                                      inputs, "pull of " + x.name())[0]);
    }
    return total ? total : number(0);
}

Output covariance(const Output& given, const std::vector<ParameterPtr>& parameters) {
    const GraphLock lock;
    const Output prediction = as_written({given}, {})[0];
    const PlacementScope scope(Placement{prediction.node().device(), DType::float64, true});
    Outputs pieces;
    std::vector<Block> blocks;
    Index count = 0;
    const auto of = [](const Output& x) -> const Parameter& {
        return static_cast<const Parameter&>(x.node());
    };
    for (const Sweep& sweep : FlatVariables(constrained(parameters)).sweeps([&](const Output& x) {
             return !of(x).prior().fixed;
         })) {
        const Slopes found = slopes({prediction}, sweep);
        if (!found.outputs[0]) continue;
        // Columns of J times a factor of C: the changes for independent steps of one sigma.
        std::vector<double> sigmas;
        for (const Output& x : sweep.variables)
            sigmas.insert(sigmas.end(), of(x).prior().sigma.begin(), of(x).prior().sigma.end());
        Output piece = found.outputs[0] * constant(sigmas, found.directions);
        const Parameter& parameter = of(sweep.variables[0]);
        if (!parameter.correlation_factor().empty()) {
            const Axis& along = found.directions.back();
            piece = matvec(constant(parameter.correlation_factor(), {along.primed(), along}), piece,
                           {along.name});
        }
        pieces.push_back(piece);
        blocks.push_back({{found.directions, count}});
        count += std::ssize(sigmas);
    }
    const Output columns = broadcast(assemble(pieces, blocks, {{"#nuisance", count}}), prediction);
    const Names rows = names_of(prediction.axes());
    Axes axes = prediction.axes();
    for (const Axis& axis : prediction.axes()) axes.push_back(axis.primed());
    return planned(
        relabel(contract({columns, rename(columns, rows, primed(rows))}, {"#nuisance"}), axes),
        "Covariance");
}

}  // namespace gna
