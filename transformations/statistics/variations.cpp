// How a yield follows a nuisance parameter alpha, from its variations at alpha = -1 and 1. These
// are the interpolations of HistFactory (Cranmer and others, CERN-OPEN-2012-016, section 2.2.2)
// that pyhf calls "code4p" and "code4". Between -1 and 1, each is the polynomial of degree 6 that
// meets the outer pieces with two derivatives.

#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/smooth_map.hpp"

namespace gna {
namespace {

/// A yield shifts by (up - down) alpha / 2, and by (up + down) / 2 times this.
Exprs rounded_abs(const Exprs& in) {
    const Expr square = in[0] * in[0];
    return {where(square < 1, square * (15 + square * (3 * square - 10)) / 8, abs(in[0]))};
}

/// For the factor 1 + c1 alpha + ... + c6 alpha^6, from the logarithms of `low` and `high`. Its odd
/// and its even part each meet those of the exponentials at 1.
Exprs variation_coefficients(const Exprs& in) {
    const auto [down, up] = std::pair(in[0], in[1]);
    Exprs coefficients(6);
    for (const int even : {0, 1}) {
        const double mirror = even ? 1 : -1;
        const Expr value = (expm1(up) + mirror * expm1(down)) / 2;
        const Expr slope = (up * exp(up) + mirror * down * exp(down)) / 2;
        const Expr bend = (up * up * exp(up) + mirror * down * down * exp(down)) / 2;
        coefficients[even] = ((even ? 24 : 15) * value - (even ? 9 : 7) * slope + bend) / 8;
        coefficients[2 + even] = ((even ? 7 : 5) * slope - (even ? 12 : 5) * value - bend) / 4;
        coefficients[4 + even] = ((even ? 8 : 3) * value - (even ? 5 : 3) * slope + bend) / 8;
    }
    return coefficients;
}

Output variation_factor(const Outputs& in, bool logarithm) {
    Outputs operands = {in[0]};
    for (const auto& [k, name] : {std::pair(1, "the low factor"), {2, "the high factor"}}) {
        operands.push_back(map(
            "Log", [](Expr x) { return log(x); }, checked_positive(in[k], name)));
    }
    const auto coefficients = std::make_shared<Map>("Coefficients", Names{"down", "up"},
                                                    numbered("c", 6), variation_coefficients);
    std::ranges::copy(apply_all(coefficients, {operands[1], operands[2]}),
                      std::back_inserter(operands));
    return smooth_map("Factor", operands, [=](const Exprs& x) {
        const Expr alpha = x[0];
        Expr polynomial = x[8] * alpha;
        for (int k = 7; k >= 3; --k) polynomial = (polynomial + x[k]) * alpha;
        const Expr inside = square(alpha) < 1;
        const Expr outer = alpha * where(alpha < 0, -x[1], x[2]);
        return Exprs{logarithm ? where(inside, log(1 + polynomial), outer)
                               : where(inside, 1 + polynomial, exp(outer))};
    });
}

const Example::Input alphas = {{{"i", 9}}, -2, 2};

const Registration variations[] = {
    {"RoundedAbs",
     "|x|, rounded off between -1 and 1",
     {},
     [](const Attributes& /*none*/) {
         return std::make_shared<SmoothMap>("RoundedAbs", Names{"x"}, Names{"result"}, rounded_abs);
     },
     {{{alphas}}}},
    {"VariationFactor",
     "high^alpha from 1 up, low^-alpha from -1 down and smooth between them, or its logarithm",
     {"logarithm"},
     [](const Attributes& attributes) {
         return composite("VariationFactor", {"alpha", "low", "high"}, {"result"},
                          [logarithm = attributes.flag("logarithm")](const Outputs& in) {
                              return Outputs{variation_factor(in, logarithm)};
                          });
     },
     {{{alphas, {{{"j", 2}}}, {{{"j", 2}}}}, {{"logarithm", true}}},
      {{alphas, {{{"j", 2}}}, {{{"j", 2}}}}}}},
};

}  // namespace
}  // namespace gna
