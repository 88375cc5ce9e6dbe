#include "core/shapes/cpu/vector_math.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "core/shapes/machine.hpp"
#include "core/shapes/matrices/vectors.hpp"

#define GNA_UNROLL _Pragma("GCC unroll 8")
#include "core/shapes/formula/sine.device.hpp"

namespace gna::vector_math {
namespace {

template <bool cosine, class T>
void waves(Index n, T* __restrict out, const T* __restrict x) {
    using Bits = typename sine::Constants<T>::Bits;
    constexpr T limit = sine::Constants<T>::limit;
    Bits far = 0;
    for (Index i = 0; i < n; ++i) {
        out[i] = sine::near<cosine>(x[i]);
        far |= std::fabs(x[i]) > limit ? ~Bits(0) : Bits(0);
    }
    for (Index i = 0; far && i < n; ++i) {
        if (std::fabs(x[i]) > limit) out[i] = cosine ? std::cos(x[i]) : std::sin(x[i]);
    }
}

// `ln2` is split so that its first part times any exponent is exact. The series are Chebyshev fits,
// highest power first: of (exp r - 1 - r) / r^2 on |r| <= ln 2 / 2, and of (2 atanh(s) / s - 2) /
// s^2 in s^2 on |s| <= 3 - sqrt 8. Outside `exp_range`, an exponential is 0 or infinite.
template <class T>
struct Logarithmic;

template <>
struct Logarithmic<double> {
    static constexpr double ln2[] = {0x1.62e42feep-1, 0x1.a39ef35793c76p-33};
    static constexpr double exp_range[] = {-745.2, 710};
    static constexpr double exp_series[] = {2.510038549551032e-08,  2.7620088445409746e-07,
                                            2.7557268459997064e-06, 2.4801521295954376e-05,
                                            0.00019841269863053618, 0.0013888888917213717,
                                            0.008333333333330062,   0.04166666666662413,
                                            0.16666666666666669,    0.5000000000000001};
    static constexpr double log_series[] = {
        0.14616585424888623, 0.15331710618210773, 0.18182889455674947, 0.22222211130259878,
        0.2857142862600327,  0.39999999999899444, 0.666666666666667};
};

template <>
struct Logarithmic<float> {
    static constexpr float ln2[] = {0x1.62ep-1F, 0x1.0bfbe8p-15F};
    static constexpr float exp_range[] = {-104, 89};
    static constexpr float exp_series[] = {0.0013926184F, 0.00836317893F, 0.0416665561F,
                                           0.166665763F, 0.5F};
    static constexpr float log_series[] = {0.295800537F, 0.39988777F, 0.666666865F};
};

/// Even and odd powers apart: two short chains of dependent operations, not one long one.
template <class T, int terms>
inline T polynomial(const T (&series)[terms], T x) {
    T chains[2] = {series[0], series[1]};
    GNA_UNROLL
    for (int j = 2; j < terms; ++j) chains[j % 2] = chains[j % 2] * (x * x) + series[j];
    return chains[terms % 2] * x + chains[1 - terms % 2];
}

template <class T>
struct Format {
    using Bits = typename sine::Constants<T>::Bits;
    static constexpr int fraction = std::numeric_limits<T>::digits - 1;
    static constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
    /// The least number whose last bit counts 1.
    static constexpr T whole = T(Bits(1) << fraction);
};

/// exp x = 2^k exp r, with k the integer nearest to x / ln 2. Two factors make up 2^k, so that the
/// result overflows and turns subnormal where it should. One that would be 0 is not computed, since
/// an underflow stalls some processors.
template <class T>
inline T exponential(T given) {
    using Known = Logarithmic<T>;
    using Bits = typename Format<T>::Bits;
    constexpr T rounder = T(1.5) * Format<T>::whole + 2 * Format<T>::bias;
    const Bits kept = given < Known::exp_range[0] ? Bits(0) : ~Bits(0);
    const auto unless_vanishing = [&](T y) {
        return std::bit_cast<T>(std::bit_cast<Bits>(y) & kept);
    };
    const T limited = Known::exp_range[1] < given ? Known::exp_range[1] : given;
    const T x = unless_vanishing(limited);
    const T shifted = x * std::numbers::log2e_v<T> + rounder;
    const T k = shifted - rounder;
    const T r = x - k * Known::ln2[0] - k * Known::ln2[1];
    const auto exponents = std::bit_cast<Bits>(shifted);
    const auto power = [](Bits biased) { return std::bit_cast<T>(biased << Format<T>::fraction); };
    const T y = (polynomial(Known::exp_series, r) * (r * r) + r + 1) * power(exponents / 2) *
                power(exponents - exponents / 2);
    return unless_vanishing(y);
}

/// For x = 2^k (1 + f), with 1 + f between 1 / sqrt 2 and sqrt 2, and s = f / (2 + f):
/// ln(1 + f) = 2 atanh s = 2 s + s R. As 2 s = f - s f, that is f - s (f - R), whose first term is
/// exact. x is positive and normal, and stands for x / 2^`raised`.
template <class T>
inline T logarithm(T x, T raised) {
    using Known = Logarithmic<T>;
    using Bits = typename Format<T>::Bits;
    constexpr int fraction = Format<T>::fraction;
    constexpr auto lowest = std::bit_cast<Bits>(std::numbers::sqrt2_v<T> / 2);
    const Bits moved = std::bit_cast<Bits>(x) + (std::bit_cast<Bits>(T(1)) - lowest);
    const T k = std::bit_cast<T>(moved >> fraction | std::bit_cast<Bits>(Format<T>::whole)) -
                (Format<T>::whole + Format<T>::bias + raised);
    const T f = std::bit_cast<T>((moved & ((Bits(1) << fraction) - 1)) + lowest) - 1;
    const T s = f / (2 + f);
    const T rest = f - s * s * polynomial(Known::log_series, s * s);
    return k * Known::ln2[0] + (f - (s * rest - k * Known::ln2[1]));
}

template <class T>
void logarithms(Index n, T* __restrict out, const T* __restrict x) {
    using Limits = std::numeric_limits<T>;
    using Bits = typename Format<T>::Bits;
    Bits unusual = 0;
    for (Index i = 0; i < n; ++i) {
        unusual |= x[i] >= Limits::min() ? Bits(0) : ~Bits(0);
        unusual |= x[i] > Limits::max() ? ~Bits(0) : Bits(0);
    }
    if (!unusual) {
        for (Index i = 0; i < n; ++i) out[i] = logarithm(x[i], T(0));
        return;
    }
    for (Index i = 0; i < n; ++i) {
        const bool small = x[i] < Limits::min();
        const T y =
            logarithm(x[i] * (small ? Format<T>::whole : 1), small ? T(Format<T>::fraction) : T(0));
        const T below = x[i] == 0 ? -Limits::infinity() : Limits::quiet_NaN();
        const T above = x[i] > Limits::max() ? x[i] : y;
        out[i] = x[i] > 0 ? above : below;
    }
}

template <class T>
void exponentials(Index n, T* __restrict out, const T* __restrict x) {
    for (Index i = 0; i < n; ++i) out[i] = exponential(x[i]);
}

template <auto function, class T>
void widely(Index n, T* out, const T* x) {
    with_widest_vectors(n >= machine::tiles::wide_elements,
                        [&](auto /*lanes*/) { function(n, out, x); });
}

}  // namespace

template <class T>
void exp(Index n, T* out, const T* x) {
    widely<exponentials<T>>(n, out, x);
}

template <class T>
void log(Index n, T* out, const T* x) {
    widely<logarithms<T>>(n, out, x);
}

template <class T>
void sin(Index n, T* out, const T* x) {
    widely<waves<false, T>>(n, out, x);
}

template <class T>
void cos(Index n, T* out, const T* x) {
    widely<waves<true, T>>(n, out, x);
}

template void sin(Index, float*, const float*);
template void sin(Index, double*, const double*);
template void cos(Index, float*, const float*);
template void cos(Index, double*, const double*);
template void exp(Index, float*, const float*);
template void exp(Index, double*, const double*);
template void log(Index, float*, const float*);
template void log(Index, double*, const double*);

}  // namespace gna::vector_math
