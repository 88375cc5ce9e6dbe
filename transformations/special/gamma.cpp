// The gamma function's logarithm, and the regularised incomplete gamma functions P and Q = 1 - P.
// Numbers of equations are those of the DLMF.

#include <array>
#include <numbers>

#include "core/shapes/formula/digamma.hpp"
#include "transformations/special/formulas.hpp"

namespace gna::special {
namespace {

/// Below this x a series is used, of so many terms, and above it a quadrature of this order.
constexpr double series_limit = 2;
constexpr int series_terms = 24;
constexpr int order = 32;
/// The quadrature ends where its integrand has fallen to exp(-cutoff).
constexpr double cutoff = 38;

/// From this a on, the quadrature's exponent would lose more digits than the expansion lacks.
constexpr double expansion_limit = 1e8;

struct GaussPoint {
    double place, weight;
};

/// Gauss-Legendre on [0, 1], by Newton's method on the Legendre polynomial.
std::array<GaussPoint, order> gauss_points() {
    std::array<GaussPoint, order> points = {};
    for (int k = 0; k < order; ++k) {
        long double t = std::cos(std::numbers::pi * (k + 0.75) / (order + 0.5));
        long double slope = 0;
        for (int step = 0; step < 6; ++step) {
            long double before = 0;
            long double value = 1;
            for (int n = 0; n < order; ++n)
                before = std::exchange(value, ((2 * n + 1) * t * value - n * before) / (n + 1));
            slope = order * (t * value - before) / (t * t - 1);
            t -= value / slope;
        }
        points[k] = {static_cast<double>((1 - t) / 2),
                     static_cast<double>(1 / ((1 - t * t) * slope * slope))};
    }
    return points;
}

/// ln Gamma(1 + a). For a small a, forming 1 + a would lose its digits, so 5.7.3 is used.
Expr log_factorial(Expr a) {
    constexpr double zeta[] = {1.0040773561979443, 1.0083492773819228,  1.0173430619844491,
                               1.0369277551433699, 1.0823232337111382,  1.2020569031595943,
                               1.6449340668482264, std::numbers::egamma};
    const Expr small = where(a < 0.01, a, 0);
    Expr series = a.formula->number(0);
    for (int k = 0; k < 8; ++k) series = -small * (series + zeta[k] / (8 - k));
    return where(a < 0.01, series, log_gamma(1 + a));
}

/// x^a exp(-x) / Gamma(a). For a large a, Stirling's series 5.11.1 takes the large terms out.
Expr gamma_density(Expr a, Expr x) {
    const Expr inverse = 1 / where(a < 10, 10, a);
    Expr series = a.formula->number(0);
    for (const double term :
         {1.0 / 156, -691.0 / 360360, 1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12})
        series = series * square(inverse) + term;
    const Expr logarithm = where(x < a / 2, log(x * inverse), log1p((x - a) * inverse));
    const Expr stirling = a * logarithm - (x - a) - series * inverse;
    return exp(where(a < 10, a * log(x) - x - log_gamma(a), stirling)) *
           where(a < 10, 1, sqrt(a / (2 * std::numbers::pi)));
}

/// By 8.7.1, P = w (1 + a sum (-x)^n / (n! (a + n))) over n from 1, with w = x^a / Gamma(1 + a).
Expr by_series(Expr a, Expr x, bool upper) {
    Expr sum = a.formula->number(0);
    for (int n = series_terms; n > 0; --n) sum = (sum + 1 / (a + n)) * x * (-1.0 / n);
    const Expr logarithm = a * log(where(x, x, 1)) - log_factorial(a);
    // The power has the right slopes at x = 0.
    const Expr w =
        where(x < 1, pow(where(x < 1, x, 0.5), a) * exp(-log_factorial(a)), exp(logarithm));
    if (!upper) return w * (1 + a * sum);
    return where(w < 0.5, 1 - w, -expm1(logarithm)) - w * a * sum;
}

// With t = x exp(u), the smaller of P and Q is the density times the integral of exp(-fall) from
// u = 0 outwards, where fall = x (exp(u) - 1) - a u. That rises and is convex, so Newton's method
// finds the cutoff from a bound above it.
Expr by_quadrature(Expr a, Expr x, bool upper) {
    const auto fall = [&](Expr u) { return x * expm1(u) - a * u; };
    const Expr below = x < a;
    const Expr side = where(below, -1, 1);
    const Expr bound = cutoff / x + sqrt(2 * cutoff / x);
    Expr end = side * minimum(where(below, bound, log1p(bound)), cutoff / abs(x - a));
    for (int step = 0; step < 2; ++step)
        end = end - (fall(end) - cutoff) / (x * expm1(end) + (x - a));
    const Expr length = rounded_up(abs(end), 16);

    static const auto points = gauss_points();
    Expr sum = a.formula->number(0);
    for (const auto& [place, weight] : points)
        sum = sum + weight * exp(-fall(side * length * place));
    const Expr density = gamma_density(a, x);
    const Expr smaller = where(density, density * length * sum, 0);
    return upper ? where(below, 1 - smaller, smaller) : where(below, smaller, 1 - smaller);
}

/// Temme's expansion 8.12.3, in which eta^2 / 2 = d - ln(1 + d) for d = x / a - 1. Beyond the
/// limits of d, the result is 0 or 1.
Expr by_expansion(Expr a, Expr x, bool upper) {
    const Expr d = minimum(maximum((x - a) / a, -0.1), 0.1);
    Expr eta = a.formula->number(0);
    for (const double term : {1331.0 / 12960, -73.0 / 540, 7.0 / 36, -1.0 / 3, 1.0})
        eta = (eta + term) * d;
    const Expr z = eta * sqrt(a / 2);
    const Expr rest = exp(-square(z)) / sqrt(a) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2) *
                      (-1.0 / 3 + eta * (1.0 / 12 - eta * (2.0 / 135)));
    return upper ? 0.5 * erfc(z) + rest : 0.5 * erfc(-z) - rest;
}

Expr incomplete_gamma(Expr a, Expr x, bool upper) {
    const Expr near = x < series_limit;
    const Expr finite =
        where(near, by_series(a, where(near, x, 1), upper),
              where(a < expansion_limit, by_quadrature(a, where(near, series_limit, x), upper),
                    by_expansion(a, x, upper)));
    const Expr beyond = upper ? x < a : a < x;
    const Expr value = where(either(equal(a, infinity), equal(x, infinity)), beyond, finite);
    const Expr differ = 1 - equal(a, x);
    const Expr valid = both(both(a >= 0, x >= 0), either(differ, both(x > 0, x < infinity)));
    return where(valid, value, not_a_number);
}

const Example shapes_and_limits = {.inputs = {{{{"i", 3}}, 0.5, 5}, {{{"j", 4}}, 0.5, 5}}};

const Registration gamma_functions[] = {
    register_map("LogGamma", "ln |Gamma(x)|", {"x"}, [](Expr x) { return log_gamma(x); },
                 {{.inputs = {{{{"i", 7}}, 0.2, 5}}}}),
    register_map("Digamma", "The slope of ln |Gamma(x)|", {"x"}, digamma),
    register_map("GammaInc", "The regularised lower incomplete gamma function", {"a", "x"},
                 [](Expr a, Expr x) { return incomplete_gamma(a, x, false); }, {shapes_and_limits}),
    register_map("GammaIncC", "The regularised upper incomplete gamma function", {"a", "x"},
                 [](Expr a, Expr x) { return incomplete_gamma(a, x, true); }, {shapes_and_limits}),
};

}  // namespace
}  // namespace gna::special
