#include "transformations/statistics/binned.hpp"

namespace gna {
namespace {

Output poisson(const Outputs& in, const Attributes& attributes) {
    const Output counts = checked_counts(in[1]);
    const Names over = summed_axes(attributes, in[0], in[1]);
    if (!attributes.flag("full")) return poisson_ratio(in[0], counts, over);
    const auto term = [](const Exprs& bin) {
        const Expr mu = bin[0];
        const Expr n = bin[1];
        const Expr half = where(equal(n, 0), mu, mu - n * log(mu) + log_gamma(n + 1));
        return for_positive(mu, n, 2 * half, 2 * mu);
    };
    const auto weight = [](const Exprs& bin) { return 2 * count_weight(bin[0], bin[1]); };
    return sum_of_bins({in[0], counts}, over, term, weight, true);
}

// The true mean m of a bin is a nuisance, measured by the simulation as mu with variance v (Conway,
// arXiv:1103.0354). The term 2 [m - n + n ln(n / m)] + (m - mu)^2 / v is least where
// m^2 - (mu - v) m - n v = 0, and there (m - mu) / v = n / m - 1, which holds at v = 0 too.
Output barlow_beeston(const Outputs& in, const Attributes& attributes) {
    const auto term = [](const Exprs& bin) {
        const Expr mu = bin[0];
        const Expr n = bin[1];
        const Expr v = bin[2];
        const Expr root = sqrt(square(mu - v) + 4 * n * v);
        const Expr m = where(mu >= v, (mu - v + root) / 2, 2 * n * v / (root + v - mu));
        const Expr seen = 2 * (m - n + n * log(n / m)) + v * square(n / m - 1);
        const Expr empty = where(mu >= v, 2 * mu - v, square(mu) / v);
        return for_positive(mu, n, where(equal(n, 0), empty, seen), where(v > 0, 0, 2 * mu));
    };
    const auto weight = [](const Exprs& bin) {
        return where(bin[0] > 0, 2 * count_weight(bin[0] + bin[2], bin[1]), 0);
    };
    const Names over = summed_axes(attributes, in[0], in[1]);
    return sum_of_bins({in[0], checked_counts(in[1]), checked_variance(in[2], over)}, over, term,
                       weight, true);
}

const Example::Input counts = {
    .axes = {{"i", 4}}, .values = {0, 3, 10, 25}, .differentiable = false};

const Registration poisson_registration(
    "Poisson", "-2 ln of the Poisson likelihood ratio, or of the full likelihood", {"over", "full"},
    [](const Attributes& attributes) {
        return composite(
            "Poisson", {"prediction", "data"}, {"result"},
            [attributes](const Outputs& in) { return Outputs{poisson(in, attributes)}; },
            DType::float64);
    },
    {{{{{{"i", 4}, {"j", 3}}, 1, 20}, counts}}, {{{{{"i", 4}}, 1, 20}, counts}, {{"full", true}}}});

const Registration finite_simulation(
    "BarlowBeeston", "The Poisson likelihood ratio for a prediction with a variance of its own",
    {"over"},
    [](const Attributes& attributes) {
        return composite(
            "BarlowBeeston", {"prediction", "data", "variance"}, {"result"},
            [attributes](const Outputs& in) { return Outputs{barlow_beeston(in, attributes)}; },
            DType::float64);
    },
    {{.inputs = {{{{"i", 4}, {"j", 3}}, 1, 20}, counts, {{{"i", 4}}, 1, 20}}}});

}  // namespace
}  // namespace gna
