#include "transformations/statistics/profiled_poisson.hpp"

#include <cmath>
#include <utility>

#include "core/drivers/objective/statistic.hpp"
#include "core/graph/node.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/views.hpp"
#include "transformations/algebra/cholesky.hpp"
#include "transformations/algebra/products.hpp"
#include "transformations/algebra/symmetric_system.hpp"
#include "transformations/algebra/with_gradients.hpp"
#include "transformations/statistics/binned.hpp"
#include "transformations/statistics/profiled_shift.device.hpp"
#include "transformations/statistics/profiled_shift.hpp"

namespace gna {
namespace {

using profiled::give;

/// As `profiled::pull`. At the minimum it is u = C^-1 x.
Output pull_of(const Output& shifted, const Output& counts) {
    const auto pull = [](Expr m, Expr n) {
        return where(n > 0, (n - m) / m, where(m < 0, -1 - m / give, -1));
    };
    return map("Pull", pull, shifted, counts);
}

/// A systematic can explain counts where none are predicted. The search for it starts just above 0.
Output lifted(const Output& prediction, const Output& counts, const Output& covariance,
              const Names& rows) {
    const auto lift = [](Expr mu, Expr n, Expr own) {
        return mu + where(both(equal(mu, 0), both(n > 0, own > 0)), 1e-9 * sqrt(own), 0);
    };
    return map("Lifted", lift, prediction, counts, stop_derivatives(diagonal(covariance, rows)));
}

/// A harmless mean in the bins that are impossible.
Output possible(const Output& prediction, const Output& counts) {
    const auto mean = [](Expr mu, Expr n) {
        return where(either(mu < 0, both(equal(mu, 0), n > 0)), 1, mu);
    };
    return map("Possible", mean, prediction, counts);
}

/// The variance of a count, kept from 0 so that V has an inverse however low the rank of C is. It
/// is at least this `share` of the systematic error.
Output variance_at(const Output& mean, const Output& systematic, double share = 1e-3) {
    const auto variance = [share](Expr m, Expr own) {
        const Expr floor = share * sqrt(maximum(own, 0));
        return where(either(m > 0, floor > 0), maximum(m, floor), 1);
    };
    return stop_derivatives(map("Variance", variance, mean, systematic));
}

/// A diagonal c that leaves C - diag(c) positive semi-definite. Gershgorin's theorem bounds the
/// inverse of the correlation matrix by the sums of its rows. The ridge gives it an inverse, and
/// refuses a matrix that is further from a covariance than rounding explains.
Output uncorrelated_part(const Output& covariance, const Names& rows) {
    constexpr double ridge = 0.01;
    const Output own = diagonal(covariance, rows);
    const Output scale = map(
        "Scale", [](Expr v) { return where(equal(v, 0), 1, 1 / sqrt(abs(v))); }, own);
    const Output correlation = covariance * scale * rename(scale, rows, primed(rows));
    const Output inverse =
        SymmetricSystem(correlation, broadcast(number(ridge), own), rows).inverse();
    const Output sums = contract({map(
                                     "Abs", [](Expr x) { return abs(x); }, inverse)},
                                 primed(rows));
    const auto part = [](Expr v, Expr sum) { return v * maximum(1 / sum - 2 * ridge, 0); };
    return map("Uncorrelated", part, own, sums);
}

/// The shifted mean m with its derivatives. Inputs: m, the mean, the counts and C.
///
/// From x = C u(m, n) with m = mean + x, and du = -H dm + dn / m for the stiffness H, follows
/// (C + 1 / H) du = -d(mean) - dC u + dn / (m H), and dm = -du / H + dn / (m H).
class Shifted : public Transformation {
   public:
    Shifted(Names rows, SymmetricSystem::Maker systems)
        : Transformation("Shifted", {"m", "mean", "counts", "matrix"}),
          rows_(std::move(rows)),
          systems_(std::move(systems)) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0]}};
    }
    bool is_view() const override { return true; }
    bool passes(const std::string& axis) const override {
        return !contains(both_sides(rows_), axis);
    }
    bool differentiable(int input) const override { return input > 0; }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        const Point at = point(node);
        const Output direct = node.seeds[3] ? matvec(node.seeds[3], at.pull, rows_) : Output();
        const Output own = node.seeds[2] ? at.ratio * node.seeds[2] : Output();
        const Output change = plus(plus(node.seeds[1], direct), own ? -1 * own : own);
        const Output answer = at.softness * at.system.solve(change);
        return Outputs{broadcast(plus(answer, own), node.outputs[0])};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        const Point at = point(node);
        const Output back = at.system.solve(at.softness * node.seeds[0]);
        const std::vector<Outputs> factors = {{},
                                              {back},
                                              {node.seeds[0] - back, at.ratio},
                                              {back, rename(at.pull, rows_, primed(rows_))}};
        Outputs adjoints(factors.size());
        for (std::size_t k = 1; k < factors.size(); ++k) {
            if (node.wanted[k]) adjoints[k] = sum_to(factors[k], node.inputs[k], node.kept);
        }
        return adjoints;
    }

   private:
    struct Point {
        Output pull;
        Output ratio;     ///< 1 / (m H)
        Output softness;  ///< 1 / H
        SymmetricSystem system;
    };

    Point point(const Linearization& node) const {
        const Output& shifted = node.outputs[0];
        const Output& counts = node.inputs[2];
        // An empty bin has no stiffness above 0, for which a very large variance stands.
        const auto softness = [](Expr m, Expr n, Expr variance) {
            const Expr most = 1e8 * variance;
            return where(n > 0, minimum(m * m / n, most), where(m < 0, give, most));
        };
        const Output variance = variance_at(shifted, diagonal(node.inputs[3], rows_));
        const auto ratio = [](Expr m, Expr n) { return where(n > 0, m / n, 0); };
        const Output soft = map("Softness", softness, shifted, counts, variance);
        return {pull_of(shifted, counts), map("Ratio", ratio, shifted, counts), soft,
                systems_(node.inputs[3], soft)};
    }

    Names rows_;
    SymmetricSystem::Maker systems_;
};

/// The minimum over the shift. `typical` is the prediction before it was lifted, so that a batch of
/// data shares one inverse.
///
/// Profiling a shift for each bin would lose a fraction of an event in each. So a variance c that a
/// bin shares with no other joins its counts instead: n + c about mu + c has the variance mu + c,
/// and its likelihood has no bias (Wedderburn's quasi-likelihood, Biometrika 61, 439).
struct Minimum {
    /// In systematic errors. The search starts from a variance of at least that much.
    static constexpr double likely_shift = 0.3;

    Minimum(const Output& typical, const Output& prediction, const Output& counts,
            const Output& covariance, const Output& alone, const Names& rows)
        : matrix(covariance - alone * unit_matrix(covariance, rows)),
          own(diagonal(matrix, rows)),
          mean(possible(prediction, counts) + alone),
          seen(counts + alone),
          start(matrix, variance_at(typical + alone, own, likely_shift), rows) {
        const Outputs first = start.preconditioner();
        const Outputs found = profiled_shift(first[0], first[1], mean, seen, rows);
        x = found[0];
        a = found[1];
        shifted =
            apply<Shifted>({stop_derivatives(mean) + x, mean, seen, matrix}, rows, start.maker());
        u = pull_of(shifted, seen);
    }

    Output matrix;
    Output own;
    Output mean;
    Output seen;
    SymmetricSystem start;
    Output x;  ///< without derivatives
    Output a;  ///< C^-1 x, like u, but with less rounding beside an empty bin
    Output shifted;
    Output u;
};

/// How well the data measure the shift of each bin, from 0 to 1: the diagonal of C V^-1. Its sum
/// is the number of nuisance parameters that they measure.
Output leverage(const Output& prediction, const Output& covariance, const Names& rows) {
    // The share of C keeps the rounding of the inverse small at any count.
    const auto variance = [](Expr mu, Expr own) { return where(mu > 0, mu + 1e-7 * own, 1 + own); };
    const Output v = map("Variance", variance, prediction, diagonal(covariance, rows));
    const Output inverse = SymmetricSystem(covariance, v, rows).inverse();
    const auto share = [](Expr mu, Expr own, Expr w) { return where(mu > 0, 1 - own * w, 0); };
    return map("Leverage", share, prediction, v, diagonal(inverse, rows));
}

/// A covariance that grows with the prediction would reward a larger one, by 2 d(ln mu) times the
/// leverage in each bin. It is therefore taken at the level of the data, which is the mean of
/// n / mu with those weights. One factor for all bins keeps the shifts that C allows, which data
/// with many events can tell from any others. The part of C that moves the level itself is left as
/// it is, so that a normalisation keeps its Gaussian constraint. Where `on` is 0, all of C is.
///
/// Gives the new C, and its part that is `alone`.
std::pair<Output, Output> at_level_of_data(const Output& prediction, const Output& counts,
                                           const Output& covariance, const Output& alone,
                                           const Names& rows, const Output& on) {
    // In nuisance parameters: draws the level to 1 where the data measure next to none.
    static constexpr double prior = 0.25;
    const Output own = diagonal(covariance, rows);
    const auto per_event = [](Expr share, Expr mu, Expr variance) {
        return where(mu > 0, share / sqrt(mu * mu + 1e-4 * variance), 0);
    };
    const Output w =
        map("Weight", per_event, leverage(prediction, covariance, rows), prediction, own);
    const auto squared = [](Expr seen, Expr expected, Expr wanted) {
        return where(wanted > 0, square((seen + prior) / (expected + prior)), 1);
    };
    const Output factor =
        map("Level", squared, contract({w, counts}, rows), contract({w, prediction}, rows), on);

    const Output g = matvec(covariance, w, rows) - alone * w;
    // A C of shapes only does not move the level, and has no such part.
    const Output shared = contract({w, g + 1e-3 * own * w}, rows);
    const auto left = [](Expr f, Expr variance) {
        return where(variance > 1e-100, (1 - f) / variance, 0);
    };
    const Output common = g * rename(g, rows, primed(rows)) * map("Left", left, factor, shared);
    const Output separate =
        alone * alone * w * w * map("Left", left, factor, shared + contract({w, w, alone}, rows));
    return {factor * covariance + common + separate * unit_matrix(covariance, rows),
            factor * alone + separate};
}

}  // namespace

Output profiled_poisson(const Output& prediction, const Output& counts, const Output& covariance,
                        const Names& rows, const Names& over, const Output& relative) {
    const Output mu = lifted(prediction, counts, covariance, rows);
    const Output alone = uncorrelated_part(covariance, rows);
    const auto [whole, apart] =
        relative ? at_level_of_data(prediction, counts, covariance, alone, rows, relative)
                 : std::pair(covariance, alone);
    const auto [matrix, own, mean, seen, start, x, a, shifted, u] =
        Minimum(prediction, mu, counts, whole, apart, rows);
    // As 2 x a - a C a, the constraint x C^-1 x leaves only the square of the search's error.
    const auto term = [](Expr m, Expr n, Expr shift, Expr pull, Expr force, Expr implied) {
        // The plain form loses 1e-16 of the counts, which a fit notices from about 1e9 on.
        const Expr half =
            where(both(n > 0, abs(pull) < 0.5), n * log1p(pull) - m * pull, half_deviance(m, n));
        return 2 * half + where(m < 0, m * m / give, 0) + (2 * shift - implied) * force;
    };

    // At a minimum over x, the derivatives are those with x held.
    const auto gradient = [rows](const Outputs& in, std::size_t input) -> Outputs {
        if (input == 2) return {-2 * in[1]};
        if (input == 4) return {-1 * in[1], rename(in[1], rows, primed(rows))};
        const auto slope = [](Expr pull, Expr n) { return where(n > 0, 2 * log1p(pull), 0); };
        return {map("Slope", slope, in[1], in[3])};
    };
    const Output value =
        apply<WithGradients>(
            {contract({map("Bin", term, shifted, seen, x, u, a, matvec(matrix, a, rows))}, rows), u,
             mean, seen, matrix},
            "ProfiledPoisson", Names{"value", "u", "mean", "counts", "matrix"}, 1, rows, gradient) +
        impossible_bins(mu, counts, rows);

    const SymmetricSystem expected = start.maker()(matrix, variance_at(shifted, own));
    const auto weigh = [solve = expected.rough_solver()](const Outputs& in, const Output& change) {
        return 2 * solve(Outputs(in.begin() + 2, in.begin() + 5), change);
    };
    Names rest = over;
    std::erase_if(rest, [&](const std::string& name) { return contains(rows, name); });
    Outputs marked = {contract({value}, rest), prediction};
    marked.insert(marked.end(), expected.parts().begin(), expected.parts().end());
    marked.push_back(counts);
    return apply<StatisticTerm>(marked, marked.size(), over, weigh,
                                StatisticTerm::Traits{.counts = true, .data = 5});
}

}  // namespace gna
