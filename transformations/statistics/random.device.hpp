#pragma once

#include "transformations/statistics/philox.device.hpp"

/// Random numbers as functions of a key, for the CPU and the GPU. Stored toys depend on every
/// detail here, so none of it may change.
namespace gna::random {

// Those of namespace gna are for formulas.
using ::cos;
using ::exp;
using ::floor;
using ::log;
using ::log1p;
using ::sqrt;

struct Uniforms {
    double u, v;  ///< strictly between 0 and 1
};

/// The lowest 8 bits of the counter's last word number the attempts at one draw.
inline Uniforms uniforms(Words counter, unsigned long long seed, unsigned attempt) {
    counter.d |= attempt;
    const Words bits = philox(counter, seed);
    const auto unit = [](unsigned long long high, unsigned low) {
        return (static_cast<double>(high << 20 | low >> 12) + 0.5) * 0x1p-52;
    };
    return {unit(bits.a, bits.b), unit(bits.c, bits.d)};
}

constexpr double two_pi = 6.283185307179586;

/// By Box and Muller's transform.
inline double normal(Words counter, unsigned long long seed) {
    const Uniforms drawn = uniforms(counter, seed, 0);
    return sqrt(-2 * log(drawn.u)) * cos(two_pi * drawn.v);
}

/// ln P(k) for k = mean + excess. In k ln(mean) - mean - ln k! a large mean would cancel all the
/// digits, so Stirling's series takes the large terms out.
inline double log_poisson(double k, double excess, double mean) {
    if (k < 10) {
        double factorial = 1;
        for (int i = 2; i <= k; ++i) factorial *= i;
        return k * log(mean) - mean - log(factorial);
    }
    const double t = excess / mean;
    const double deviance = fabs(t) < 1e-4
                                ? excess * t * (0.5 - t * (1.0 / 6 - t * (1.0 / 12 - t / 20)))
                                : k * log1p(t) - excess;
    const double s = 1 / k / k;
    const double series =
        1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s * (1.0 / 1680 - s / 1188)));
    return -deviance - 0.5 * (log(two_pi) + log(k)) - series / k;
}

inline double poisson(double mean, Words counter, unsigned long long seed) {
    if (mean < 10) {  // by inverting the distribution function
        double rest = uniforms(counter, seed, 0).u;
        double probability = exp(-mean);
        int k = 0;
        while (rest > probability && probability > 1e-19) {
            rest -= probability;
            probability *= mean / ++k;
        }
        return k;
    }
    // Transformed rejection with a squeeze: algorithm PTRS of Hoermann, Insurance: Mathematics and
    // Economics 12 (1993) 39. The whole part of the mean stays aside, where it cannot round.
    const double b = 0.931 + 2.53 * sqrt(mean);
    const double a = -0.059 + 0.02483 * b;
    const double whole = floor(mean);
    const double fraction = mean - whole;
    for (unsigned attempt = 0; attempt < 256; ++attempt) {
        const Uniforms drawn = uniforms(counter, seed, attempt);
        const double u = drawn.u - 0.5;
        const double margin = 0.5 - fabs(u);
        const double offset = floor((2 * a / margin + b) * u + fraction + 0.43);
        const double k = whole + offset;
        if (margin >= 0.07 && drawn.v <= 0.9277 - 3.6224 / (b - 2)) return k;
        if (k < 0 || (margin < 0.013 && drawn.v > margin)) continue;
        const double hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
        if (log(drawn.v * hat) <= log_poisson(k, offset - fraction, mean)) return k;
    }
    return whole;  // less likely than 1e-140
}

/// An array of draws, and where each finds the values that it is a function of.
struct Draws {
    enum Input { element, toy, point, seed, mean, inputs };
    static constexpr int max_rank = 24;

    const double* values[inputs];  ///< without a mean, the draws are standard normal
    unsigned stream;
    int rank;
    long long sizes[max_rank];  ///< from the innermost axis of the result
    long long strides[max_rank][inputs];

    double at(long long index) const {
        long long offsets[inputs] = {};
        for (int axis = 0; axis < rank; ++axis) {
            const long long position = index % sizes[axis];
            index /= sizes[axis];
            for (int k = 0; k < inputs; ++k) offsets[k] += position * strides[axis][k];
        }
        // A plan reports a bad input only after its last step, so anything may come here.
        const auto read = [&](Input input, double limit) {
            const double value = values[input][offsets[input]];
            return value >= 0 && value < limit ? value : 0;
        };
        const auto word = [&](Input input) { return static_cast<unsigned>(read(input, 0x1p32)); };
        const auto key = static_cast<unsigned long long>(read(seed, 0x1p53));
        const Words counter = {word(element), word(toy), word(point),
                               stream << 9 | (values[mean] ? 256 : 0)};
        if (!values[mean]) return normal(counter, key);
        const double expected = values[mean][offsets[mean]];
        return expected >= 0 && expected * 0 == 0 ? poisson(expected, counter, key) : 0;
    }
};

}  // namespace gna::random
