// The inverses of the hyperbolic functions and of the error function.

#include <numbers>

#include "transformations/special/formulas.hpp"

namespace gna::special {
namespace {

/// From here on, x^2 + 1 is x^2 to rounding.
constexpr double large = 0x1p28;

Expr inverse_sinh(Expr x) {
    const Expr sign = where(x < 0, -1, 1);
    const Expr size = sign * x;
    const Expr near = size + square(size) / (1 + sqrt(1 + square(size)));
    return sign *
           (log1p(where(size < large, near, size - 1)) + where(size < large, 0, std::numbers::ln2));
}

Expr inverse_cosh(Expr x) {
    return log1p(x - 1 + where(x < large, sqrt(x - 1) * sqrt(x + 1), 0)) +
           where(x < large, 0, std::numbers::ln2);
}

// Winitzki's approximation, which is good to 2e-3, and three steps of Halley's method. The guess is
// rounded so that it has no slope, and the steps then make the slopes converge with the value.
Expr inverse_erf(Expr x) {
    constexpr double fitted = 0.147;
    const Expr sign = where(x < 0, -1, 1);
    const Expr size = sign * x;
    const Expr tail = log((1 - size) * (1 + size));
    const Expr middle = 2 / (std::numbers::pi * fitted) + tail / 2;
    const Expr guess = sqrt(maximum(sqrt(square(middle) - tail / fitted) - middle, 0));
    Expr y = floor(256 * guess) / 256;
    for (int step = 0; step < 3; ++step) {
        const Expr excess = where(size < 0.5, erf(y) - size, (1 - size) - erfc(y));
        const Expr newton = excess * exp(square(y)) * (0.5 / std::numbers::inv_sqrtpi);
        y = y - newton / (1 + y * newton);
    }
    return sign * where(equal(size, 1), infinity, y);
}

const Example within_one = {.inputs = {{{{"i", 7}}, -0.95, 0.95}}};

const Registration inverses[] = {
    register_map("Asinh", "The inverse hyperbolic sine", {"x"}, inverse_sinh,
                 {{.inputs = {{{{"i", 7}}, -3, 3}}}}),
    register_map("Acosh", "The inverse hyperbolic cosine", {"x"}, inverse_cosh,
                 {{.inputs = {{{{"i", 7}}, 1.2, 3}}}}),
    register_map("Atanh", "The inverse hyperbolic tangent", {"x"},
                 [](Expr x) { return 0.5 * (log1p(x) - log1p(-x)); }, {within_one}),
    register_map("Erfinv", "The inverse of the error function", {"x"}, inverse_erf, {within_one}),
};

}  // namespace
}  // namespace gna::special
