#include "transformations/statistics/binned.hpp"

#include <limits>

#include "core/drivers/objective/statistic.hpp"
#include "core/graph/node.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"

namespace gna {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

Output per_bin(std::string kind, const Outputs& inputs, const BinFormula& formula) {
    return map(std::move(kind), inputs, [&](const Exprs& bin) { return Exprs{formula(bin)}; });
}

}  // namespace

Names summed_axes(const Attributes& attributes, const Output& prediction, const Output& data) {
    if (attributes.has("over")) return attributes.names("over");
    Names shared = names_of(prediction.axes());
    std::erase_if(shared, [&](const std::string& name) { return !data.type().has(name); });
    if (shared.empty() && !prediction.axes().empty() && !data.axes().empty()) {
        throw WiringError(
            "the prediction and the data share no axis. Rename one, or say which to sum with "
            "over.");
    }
    return shared;
}

Output checked_counts(const Output& data, bool positive) {
    const Output valid = map(
        "IsCount", [&](Expr n) { return both(positive ? n > 0 : n >= 0, n < unbounded); }, data);
    return require(
        data, valid,
        text("the counts in ", quote(data.name()), " must be finite and ",
             positive ? "positive for Neyman's statistic" : "not negative", ", but are not"));
}

Output checked_variance(const Output& variance, const Names& over) {
    for (const std::string& name : over) {
        if (!variance.type().has(name + "'") || contains(over, name + "'")) continue;
        throw WiringError(text("the variance ", quote(variance.name()), " is a matrix over axis ",
                               quote(name),
                               ". Give a matrix to chi2 as covariance=, with a variance of 0 if "
                               "it holds the statistical errors too."));
    }
    const auto valid = [](Expr v) { return both(v >= 0, v < unbounded); };
    return require(variance, map("IsVariance", valid, variance),
                   "the variance must be finite and not negative, but is not");
}

Expr for_positive(Expr mu, Expr n, Expr value, Expr empty) {
    return where(mu <= 0, where(both(equal(mu, 0), equal(n, 0)), empty, unbounded), value);
}

Output impossible_bins(const Output& prediction, const Output& counts, const Names& over) {
    const auto impossible = [](Expr mu, Expr n) {
        return for_positive(mu, n, mu.formula->number(0), mu.formula->number(0));
    };
    return contract({map("Impossible", impossible, prediction, counts)}, over);
}

Expr half_deviance(Expr mu, Expr n) { return where(equal(n, 0), mu, mu - n + n * log(n / mu)); }

Expr count_weight(Expr mu, Expr n) {
    constexpr double few = 0.01;
    const Expr observed = minimum(n, 1) * (few * few) / square(maximum(mu, 1e-100));
    return where(mu > 0, (mu + observed) / (square(mu) + few * few), 0);
}

Output sum_of_bins(const Outputs& inputs, const Names& over, const BinFormula& term,
                   const BinFormula& weight, bool counts, const BinFormula& variance_weight) {
    Outputs marked = {contract({per_bin("Bin", inputs, term)}, over)};
    marked.insert(marked.end(), inputs.begin(), inputs.end());
    const auto weighed_by = [](const BinFormula& formula) {
        return [formula](const Outputs& in, const Output& change) {
            return per_bin("Weight", {in.begin() + 1, in.end()}, formula) * change;
        };
    };
    StatisticTerm::Traits traits{.counts = counts, .data = inputs.size() > 1 ? 2 : -1};
    if (variance_weight)
        traits.dispersion = {
            {3}, [](const Outputs& in) { return in[3]; }, weighed_by(variance_weight)};
    return apply<StatisticTerm>(marked, marked.size(), over, weighed_by(weight), traits);
}

Output poisson_ratio(const Output& prediction, const Output& counts, const Names& over) {
    const auto term = [](const Exprs& bin) {
        return for_positive(bin[0], bin[1], 2 * half_deviance(bin[0], bin[1]), 2 * bin[0]);
    };
    const auto weight = [](const Exprs& bin) { return 2 * count_weight(bin[0], bin[1]); };
    return sum_of_bins({prediction, counts}, over, term, weight, true);
}

}  // namespace gna
