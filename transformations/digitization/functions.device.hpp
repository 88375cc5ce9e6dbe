#pragma once

// Functions in float32 that give the same bits on both devices, and have no branch that would keep
// a CPU from running them on vectors.

#include "core/shapes/columns/items.device.hpp"

namespace gna::tpc {

inline float clamp(float x, float low, float high) { return min(max(x, low), high); }

/// c0 + c1 x + c2 x^2 + ...
inline float polynomial(float /*x*/, float c0) { return c0; }
template <class... Higher>
float polynomial(float x, float c0, Higher... higher) {
    return fma(polynomial(x, higher...), x, c0);
}

/// Above 0 and at most 1.
inline float uniform(unsigned bits) {
    return (static_cast<float>(static_cast<int>(bits >> 1)) + 0.5F) * 0x1p-31F;
}

/// Of a positive number: ln(m 2^e) = e ln 2 + 2 atanh((m - 1) / (m + 1)), with m near 1.
inline float logarithm(float x) {
    const int exponent = static_cast<int>(bits_of(x) - 0x3f3504f3U) >> 23;
    const float m = float_of(bits_of(x) - (static_cast<unsigned>(exponent) << 23));
    const float s = (m - 1) / (m + 1);
    const float series = polynomial(s * s, 2.F, 2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9);
    return fma(static_cast<float>(exponent), 0.693147181F, s * series);
}

/// sin(x pi / 2) from -1 to 1, within 2e-7.
inline float quarter_sine(float x) {
    return x * polynomial(x * x, 1.57079625F, -0.645963371F, 0.0796884745F, -0.00467221951F,
                          0.000150816733F);
}

struct Normals {
    float first, second;
};

/// By Box and Muller's transform. The angle covers half a circle, and a spare bit mirrors it.
inline Normals normals(unsigned radial, unsigned angular) {
    const float radius = sqrt(-2 * logarithm(uniform(radial)));
    const float angle = fma(uniform(angular), 2.F, -1.F);
    const float across = radius * quarter_sine(1 - abs(angle));
    return {radius * quarter_sine(angle), float_of(bits_of(across) ^ angular << 31)};
}

/// The azimuth in turns, from -1/2 to 1/2, within 1e-7.
inline float turns(float x, float y) {
    const float ratio = min(abs(x), abs(y)) / max(max(abs(x), abs(y)), 1e-30F);
    const float eighth =
        ratio * polynomial(ratio * ratio, 0.159154251F, -0.053024061F, 0.031507697F, -0.0210018028F,
                           0.0125729796F, -0.00526865944F, 0.00105963147F);
    const float quarter = abs(y) > abs(x) ? 0.25F - eighth : eighth;
    const float half = x < 0 ? 0.5F - quarter : quarter;
    return y < 0 ? -half : half;
}

/// The distribution function, less 1/2, of a normal number that is cut at 3. Within 8e-7.
inline float cut_normal(float x) {
    const float inside = clamp(x, -3, 3);
    const float value = inside * polynomial(inside * inside, 0.400018305F, -0.0666486397F,
                                            0.00996522792F, -0.00116435147F, 0.00010518518F,
                                            -6.94454911e-06F, 2.93183888e-07F, -5.80110981e-09F);
    // The tilt takes the ends just beyond 1/2, so that they are cut to it exactly.
    return clamp(fma(inside, 3e-7F, value), -0.5F, 0.5F);
}

/// exp(-x) for x from 0 to 700, to 1e-13.
inline double decay(double x) {
    double series = 1;
    for (int k = 16; k > 0; --k) series = 1 + series * (x / 1024) / k;
    for (int k = 0; k < 10; ++k) series *= series;
    return 1 / series;
}

}  // namespace gna::tpc
