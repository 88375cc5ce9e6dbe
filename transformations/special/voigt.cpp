// The Voigt profile is the integral over t of exp(-t^2) / sqrt(pi) times a Lorentzian at x - s t,
// with s = sqrt(2) sigma. The trapezoidal rule of step h gives it to exp(-pi^2 / h^2), once the
// residue of the Lorentzian's pole is added: see Al Azah and Chandler-Wilde, SIAM J. Numer. Anal.
// 59 (2021) 2346. Of two grids, half a step apart, the one that is further from the pole is used.
// All terms of the sum are positive, so the tails keep their relative accuracy.

#include <numbers>

#include "transformations/special/formulas.hpp"

namespace gna::special {
namespace {

constexpr double grid_step = 0.5;
constexpr int grid_points = 13;  ///< on each side
/// Further from the centre, in units of s, the Gaussian underflows.
constexpr double gaussian_range = 28;

Expr voigt(Expr distance, Expr sigma, Expr gamma) {
    constexpr double pi = std::numbers::pi;
    constexpr double frequency = 2 * pi / grid_step;
    // In these units no square overflows or vanishes.
    const Expr size = abs(distance) + sigma + gamma;
    const Expr unit = 1 / rounded_up(size, 1);
    const Expr x = distance * unit;
    const Expr s = std::numbers::sqrt2 * sigma * unit;
    const Expr g = gamma * unit;

    const Expr has_pole = both(g < pi / grid_step * s, abs(x) < gaussian_range * s);
    const Expr width = where(has_pole, s, 1);
    const Expr re = x / width;
    const Expr im = g / width;
    const Expr cosine = cos(frequency * re);
    const Expr between = cosine > 0;
    const Expr ratio = where(between, 1, -1) * exp(-frequency * im);
    const Expr phase = 2 * re * im;
    const Expr residue = 2 * exp(square(im) - square(re)) * ratio *
                         (cos(frequency * re - phase) + ratio * cos(phase)) /
                         ((1 + ratio * (2 * cosine + ratio)) * width);

    Expr sum = x.formula->number(0);
    for (int k = grid_points - 1; k >= 0; --k) {
        const double on = k * grid_step;
        const double off = on + grid_step / 2;
        const Expr shift = s * where(between, off, on);
        const Expr left = square(x - shift) + square(g);
        const Expr right = square(x + shift) + square(g);
        const Expr weight = where(between, std::exp(-off * off), std::exp(-on * on) / (k ? 1 : 2));
        sum = sum + weight * (left + right) / (left * right);
    }
    const Expr value =
        std::numbers::inv_sqrtpi * unit * (grid_step / pi * g * sum + where(has_pole, residue, 0));
    const Expr limited = where(size, where(equal(size, infinity), 0, value), infinity);
    return where(both(sigma >= 0, gamma >= 0), limited, not_a_number);
}

const Registration voigt_profile = register_map(
    "VoigtProfile", "A Gaussian of width sigma, convolved with a Lorentzian of half width gamma",
    {"x", "sigma", "gamma"}, voigt, {{.inputs = {{{{"i", 7}}, -4, 4}, {{{"j", 3}}}, {}}}});

}  // namespace
}  // namespace gna::special
