#pragma once

#include "core/shapes/lines/samples.device.hpp"

namespace gna::radar {

/// Interpolation by a sinc under a Kaiser window. Each tap's weight is a polynomial in the
/// fraction, fitted while compiling, with an error under 1e-6 in float32 and 1e-12 in float64.
struct KaiserSinc {
    static constexpr int taps = 16;

    template <class Read, class T>
    static Sample<T> between(Read read, T fraction) {
        return sum_from<0>(read, fraction - T{0.5}, {});
    }

   private:
    static constexpr double pi = 3.141592653589793, beta = 5;

    /// 1 + x / divisor(1) + x^2 / (divisor(1) divisor(2)) + ...
    template <class Divisor>
    static constexpr double series(double x, Divisor divisor) {
        double sum = 1, term = 1;
        for (int k = 1; k < 24; ++k) sum += term *= x / divisor(k);
        return sum;
    }
    static constexpr double cosine(double x) {
        return series(-x * x, [](int k) { return 2.0 * k * (2 * k - 1); });
    }
    static constexpr double bessel_i0(double x_squared) {
        return series(x_squared / 4, [](int k) { return 1.0 * k * k; });
    }

    /// At the fraction 1/2 + x, which is never whole.
    static constexpr double weight(int tap, double x) {
        const double d = x + (taps - 1) / 2.0 - tap;
        const double sine = (tap % 2 ? 1 : -1) * cosine(pi * x);
        return sine / (pi * d) * bessel_i0(beta * beta * (1 - 4 * d * d / (taps * taps))) /
               bessel_i0(beta * beta);
    }

    template <int terms>
    struct Polynomial {
        double of_power[terms];
    };

    /// Through Chebyshev's points, by divided differences.
    template <int terms>
    static constexpr Polynomial<terms> fitted(int tap) {
        double x[terms] = {};
        Polynomial<terms> p = {};
        double* c = p.of_power;
        for (int k = 0; k < terms; ++k) {
            x[k] = cosine(pi * (k + 0.5) / terms) / 2;
            c[k] = weight(tap, x[k]);
        }
        for (int order = 1; order < terms; ++order) {
            for (int k = terms - 1; k >= order; --k)
                c[k] = (c[k] - c[k - 1]) / (x[k] - x[k - order]);
        }
        for (int order = terms - 2; order >= 0; --order) {
            for (int k = order; k < terms - 1; ++k) c[k] -= x[order] * c[k + 1];
        }
        return p;
    }

    template <int tap, int terms>
    static constexpr Polynomial<terms> polynomial = fitted<terms>(tap);

    /// Every other term from `power` on, over x to that power.
    template <int tap, int power, class T>
    static T terms_from(T x_squared) {
        constexpr int terms = sizeof(T) == 4 ? 8 : 14;
        constexpr auto coefficient = static_cast<T>(polynomial<tap, terms>.of_power[power]);
        if constexpr (power + 2 >= terms) {
            return coefficient;
        } else {
            return coefficient + x_squared * terms_from<tap, power + 2>(x_squared);
        }
    }

    /// The taps at the same distance from the middle have mirrored weights.
    template <int tap, class Read, class T>
    static Sample<T> sum_from(Read read, T x, Sample<T> sum) {
        const T even = terms_from<tap, 0>(x * x), odd = terms_from<tap, 1>(x * x);
        sum = sum + read(tap) * (even + x * odd) + read(taps - 1 - tap) * (even - x * odd);
        if constexpr (tap + 1 < taps / 2) {
            return sum_from<tap + 1>(read, x, sum);
        } else {
            return sum;
        }
    }
};

}  // namespace gna::radar
