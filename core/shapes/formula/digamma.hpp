#pragma once

#include <limits>
#include <numbers>

#include "core/shapes/formula/formula.hpp"

namespace gna {

/// The slope of ln |Gamma(x)|, from operations that have slopes themselves. Equations 5.5.2, 5.5.4
/// and 5.11.2 of the DLMF take x up by ten, mirror a negative x, and give the asymptotic series.
inline Expr digamma(Expr x) {
    constexpr int shift = 10;
    constexpr double pi = std::numbers::pi;
    const Expr positive = where(x < 0, 1 - x, x);
    const Expr far = positive + shift;
    const Expr inverse = 1 / far;
    Expr series = x.formula->number(0);
    for (const double term :
         {1.0 / 12, -691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12})
        series = (series + term) * square(inverse);
    series = series + 0.5 * inverse;
    for (int k = shift - 1; k >= 0; --k) series = series + 1 / (positive + k);

    const Expr fraction = where(x < 0, x - floor(x + 0.5), 0.5);
    const Expr mirrored = where(fraction, pi * cos(pi * fraction) / sin(pi * fraction),
                                std::numeric_limits<double>::quiet_NaN());
    return log(far) - series - where(x < 0, mirrored, 0);
}

}  // namespace gna
