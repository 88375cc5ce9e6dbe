#include <algorithm>

#include "core/drivers/objective/statistic.hpp"
#include "core/graph/node.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/views.hpp"
#include "transformations/algebra/products.hpp"
#include "transformations/algebra/symmetric_system.hpp"
#include "transformations/statistics/binned.hpp"
#include "transformations/statistics/profiled_poisson.hpp"

namespace gna {
namespace {

enum class Variance : std::uint8_t { cnp, pearson, neyman, given, profiled };

bool follows(Variance kind) { return kind == Variance::cnp || kind == Variance::pearson; }

// CNP, the combined Neyman-Pearson variance, is that of Ji et al., arXiv:1903.07185.
Expr variance_of(Variance kind, const Exprs& bin) {
    const Expr mu = bin[0];
    const Expr n = bin[1];
    if (kind == Variance::cnp) return where(equal(n, 0), mu / 2, 3 / (1 / n + 2 / mu));
    if (kind == Variance::pearson) return mu;
    return kind == Variance::neyman ? n : bin[2];
}

Output uncorrelated(const Outputs& bins, const Names& over, Variance kind, bool log_det) {
    const auto term = [=](const Exprs& bin) {
        const Expr mu = bin[0];
        const Expr n = bin[1];
        const Expr variance = variance_of(kind, bin);
        const Expr value =
            log_det ? square(n - mu) / variance + log(variance) : square(n - mu) / variance;
        // The short form for an empty bin has a finite slope however little is expected.
        const Expr empty = (kind == Variance::cnp ? 2 : 1) * mu;
        if (follows(kind))
            return for_positive(mu, n, log_det ? value : where(equal(n, 0), empty, value), empty);
        return where(both(equal(variance, 0), equal(n, mu)), 0, value);
    };
    const auto weight = [=](const Exprs& bin) {
        const Expr variance = variance_of(kind, bin);
        if (!follows(kind)) return where(variance > 0, 2 / variance, 0);
        // The second derivative, kept from vanishing in an empty bin.
        const Expr pearson = 2 * square(bin[1]) / pow(maximum(bin[0], 1e-60), 3);
        const Expr exact =
            kind == Variance::cnp ? where(bin[1] > 0, 2 * (1 / bin[1] + pearson) / 3, 0) : pearson;
        return where(bin[0] > 0, maximum(exact, 0.2 * count_weight(bin[0], bin[1])), 0);
    };
    // The expected second derivative of r^2 / v + ln v in v.
    const BinFormula information = [](const Exprs& bin) {
        return where(bin[2] > 0, square(1 / bin[2]), 0);
    };
    return sum_of_bins(bins, over, term, weight, follows(kind),
                       log_det && kind == Variance::given ? information : BinFormula());
}

/// What is added to the covariance's `own` diagonal. A bin that is impossible, or empty and
/// expected to be, gets a harmless variance. One that is held does not read the prediction, so that
/// the factor of V stays cached.
Output diagonal_of(Variance kind, const Outputs& bins, const Output& own) {
    if (follows(kind)) {
        return map("Variance", {bins[0], bins[1], own}, [=](const Exprs& bin) {
            const Expr empty = where(bin[2] > 0, 0, 1);
            return Exprs{where(bin[0] <= 0, where(bin[0] < 0, 1, empty), variance_of(kind, bin))};
        });
    }
    const auto held = [](Expr variance, Expr systematic) {
        return where(both(equal(variance, 0), equal(systematic, 0)), 1, variance);
    };
    return map("Variance", held, bins.back(), own);
}

/// The summed axes that the matrix spans.
Names rows_of(const Output& covariance, const Names& over) {
    Names rows = over;
    std::erase_if(rows,
                  [&](const std::string& name) { return !covariance.type().has(name + "'"); });
    for (const Axis& axis : without(covariance.axes(), rows)) {
        if (!covariance.type().has(axis.name + "'")) continue;
        throw WiringError(text("the covariance is a matrix over axis ", quote(axis.name),
                               ", which is not summed."));
    }
    if (rows.empty())
        throw WiringError(
            "the covariance needs a summed axis and its prime, like energy and energy'.");
    return rows;
}

/// In the parameters of V, the second derivative of r^T V^-1 r + ln det V is on average
/// tr(V^-1 dV V^-1 dV), and so is that of (dV u)^T V^-1 (dV u), which needs no product of two
/// matrices (Gilmour, Thompson and Cullis 1995). The inputs are those that `correlated` marks.
StatisticTerm::Dispersion average_information(const SymmetricSystem& system, const Names& rows,
                                              bool with_diagonal) {
    const auto image = [rows, with_diagonal](const Outputs& in) {
        const Output u = stop_derivatives(in[2]);
        return with_diagonal ? matvec(in[4], u, rows) + in[5] * u : matvec(in[4], u, rows);
    };
    const auto weigh = [solve = system.rough_solver()](const Outputs& in, const Output& change) {
        return solve({in.begin() + 3, in.begin() + 6}, change);
    };
    return {with_diagonal ? std::vector{4, 5} : std::vector{4}, image, weigh};
}

Output correlated(const Outputs& bins, const Output& covariance, const Names& over, Variance kind,
                  bool log_det) {
    const Names rows = rows_of(covariance, over);
    const Output own = diagonal(covariance, rows);
    const Output matrix = require_symmetric(covariance, rows);

    const Output statistical = diagonal_of(kind, bins, own);
    Output residual = bins[1] - bins[0];
    if (kind == Variance::given) {
        const auto is_possible = [](Expr r, Expr variance, Expr systematic) {
            return where(both(equal(variance, 0), equal(systematic, 0)), equal(r, 0), 1);
        };
        residual = require(residual, map("IsPossible", is_possible, residual, bins[2], own),
                           "the covariance is not positive definite: data and prediction differ "
                           "without any variance");
    }
    // Toys scatter around the prediction, and not around the data that they replace.
    const Output typical = kind == Variance::given
                               ? Output()
                               : broadcast(diagonal_of(Variance::pearson, bins, own), own);
    const SymmetricSystem system(matrix, broadcast(statistical, own), rows, typical,
                                 kind == Variance::given);
    const Output u = system.solve(residual);
    Output value = system.quadratic_form(residual, u);
    if (log_det) value = value + system.log_determinant();
    if (follows(kind)) value = value + impossible_bins(bins[0], bins[1], rows);
    Names rest = over;
    std::erase_if(rest, [&](const std::string& name) { return contains(rows, name); });

    // With u = V^-1 r, the second derivative is 2 D V^-1 D for D = 1 + u d(variance)/d(mu), but for
    // a term of second order in u. D is near 1, yet without it the steps converge only linearly.
    const auto weigh = [kind, solve = system.rough_solver()](const Outputs& in,
                                                             const Output& change) {
        const Outputs parts(in.begin() + 3, in.begin() + 6);
        if (!follows(kind)) return 2 * solve(parts, change);
        const auto stretch = [kind](Expr mu, Expr u, Expr variance) {
            const Expr slope =
                kind == Variance::cnp ? 2 * square(variance / mu) / 3 : variance / mu;
            return where(mu > 0, maximum(1 + u * slope, 0.3), 1);
        };
        const Output d = map("Stretch", stretch, in[1], in[2], parts[2]);
        return 2 * d * solve(parts, d * change);
    };
    Outputs marked = {contract({value}, rest), bins[0], u};
    marked.insert(marked.end(), system.parts().begin(), system.parts().end());
    marked.push_back(bins[1]);
    StatisticTerm::Traits traits{.counts = follows(kind), .data = 6};
    if (log_det) traits.dispersion = average_information(system, rows, kind == Variance::given);
    return apply<StatisticTerm>(marked, marked.size(), over, weigh, traits);
}

Output chi2(const Outputs& in, const Attributes& attributes, Variance kind) {
    const Names over = summed_axes(attributes, in[0], in[1]);
    Outputs bins = {
        in[0], kind == Variance::given ? in[1] : checked_counts(in[1], kind == Variance::neyman)};
    if (kind == Variance::given) bins.push_back(checked_variance(in[2], over));
    const bool log_det = attributes.flag("log_det");
    const bool matrix = attributes.flag("covariance");
    if (kind != Variance::profiled) {
        return matrix ? correlated(bins, in.back(), over, kind, log_det)
                      : uncorrelated(bins, over, kind, log_det);
    }
    if (log_det)
        throw WiringError("log_det is for a Gaussian likelihood, and \"profiled\" is Poisson's.");
    if (!matrix) return poisson_ratio(bins[0], bins[1], over);
    const Names rows = rows_of(in[2], over);
    Output relative;
    if (attributes.flag("relative")) relative = attributes.flag("switched") ? in[3] : number(1);
    return profiled_poisson(bins[0], bins[1], require_symmetric(in[2], rows), rows, over, relative);
}

std::vector<Example> examples() {
    const Axes bins = {{"i", 3}};
    const Example::Input covariance{.axes = {{"i", 3}, {"i'", 3}},
                                    .values = {2, 1, 0.5, 1, 3, -1, 0.5, -1, 4},
                                    .differentiable = false};
    std::vector<Example> all;
    for (const std::string kind : {"cnp", "pearson", "neyman", "given", "profiled"}) {
        for (const bool matrix : {false, true}) {
            Example& example = all.emplace_back(Example{
                {{{{"i", 3}, {"j", 2}}, 5, 20}, {bins, 5, 20}},
                {{"variance", kind}, {"covariance", matrix}, {"log_det", kind == "pearson"}}});
            if (kind == "given") example.inputs.push_back({bins});
            if (matrix) example.inputs.push_back(covariance);
        }
    }
    all.push_back(all.back());
    all.back().attributes.set("relative", true);
    return all;
}

const Registration registration(
    "Chi2", "The chi-square of data about a prediction, with a systematic covariance if given",
    // "checked" is for fits, which then estimate the bias from a covariance that follows them.
    {"variance", "covariance", "over", "log_det", "relative", "switched", "checked"},
    [](const Attributes& attributes) {
        const Names kinds = {"cnp", "pearson", "neyman", "given", "profiled"};
        const auto kind = static_cast<Variance>(
            std::ranges::find(kinds, attributes.choice("variance", kinds)) - kinds.begin());
        Names inputs = {"prediction", "data"};
        if (kind == Variance::given) inputs.emplace_back("variance");
        if (attributes.flag("covariance")) inputs.emplace_back("covariance");
        if (attributes.flag("switched")) {
            if (kind != Variance::profiled || !attributes.flag("covariance"))
                throw WiringError("only a profiled covariance can be switched.");
            inputs.emplace_back("switch");
        }
        return composite(
            "Chi2", inputs, {"result"},
            [=](const Outputs& in) { return Outputs{chi2(in, attributes, kind)}; }, DType::float64);
    },
    examples());

}  // namespace
}  // namespace gna
