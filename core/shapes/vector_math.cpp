#include "core/shapes/vector_math.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

namespace gna::vector_math {
namespace {

template <class T>
struct Sine;

// `pi` is split so that its leading parts times any half-integer up to `limit` / pi are exact.
// `series` is a Chebyshev fit of (sin r / r - 1) / r^2 in r^2 on |r| <= pi / 2, highest power
// first.
template <>
struct Sine<double> {
    using Bits = std::uint64_t;
    static constexpr double limit = 1e6;
    static constexpr double rounder = 0x1.8p52;
    static constexpr std::array pi = {0x1.921fb544p+1, 0x1.0b4611a6p-33, 0x1.3198a2e037073p-68};
    static constexpr std::array series = {2.7312868913092307e-15, -7.643957622560617e-13,
                                          1.6058976915095007e-10, -2.505210761086116e-08,
                                          2.7557319219115013e-06, -0.00019841269841254795,
                                          0.008333333333333316,   -0.16666666666666666};
};

template <>
struct Sine<float> {
    using Bits = std::uint32_t;
    static constexpr float limit = 6e3F;
    static constexpr float rounder = 0x1.8p23F;
    static constexpr std::array pi = {0x1.92p+1F, 0x1.fb4p-11F, 0x1.444p-23F, 0x1.68c234p-38F};
    static constexpr std::array series = {-2.40782826e-08F, 2.75363811e-06F, -0.000198410855F,
                                          0.00833333276F, -0.166666667F};
};

// Sines are most of an oscillation fit, and inlined into the loop they take half the time of
// glibc's. With k the nearest integer, sin x = (-1)^k sin(x - k pi) and
// cos x = (-1)^k sin(x - (k - 1/2) pi).
template <bool cosine, class T>
void sine(Index n, T* __restrict out, const T* __restrict x) {
    using Constants = Sine<T>;
    using Bits = typename Constants::Bits;
    constexpr T half = cosine ? T(0.5) : T(0);
    Bits far = 0;
#pragma omp simd reduction(| : far)
    for (Index i = 0; i < n; ++i) {
        // Adding `rounder` leaves the nearest integer in the last bits.
        const T turns = x[i] * std::numbers::inv_pi_v<T>;
        const T shifted = (cosine ? turns + half : turns) + Constants::rounder;
        const T k = shifted - Constants::rounder - half;
        T r = x[i];
#pragma GCC unroll 4
        for (std::size_t j = 0; j < Constants::pi.size(); ++j) r -= k * Constants::pi[j];
        r = std::bit_cast<T>(std::bit_cast<Bits>(r) ^
                             (std::bit_cast<Bits>(shifted) << (8 * sizeof(T) - 1)));
        const T z = r * r;
        const T zz = z * z;
        // Even and odd powers apart: two short chains of dependent operations, not one long one.
        T chains[2] = {Constants::series[0], Constants::series[1]};
        constexpr std::size_t count = Constants::series.size();
#pragma GCC unroll 8
        for (std::size_t j = 2; j < count; ++j)
            chains[j % 2] = chains[j % 2] * zz + Constants::series[j];
        out[i] = (chains[count % 2] * z + chains[1 - count % 2]) * (z * r) + r;
        far |= std::fabs(x[i]) > Constants::limit ? ~Bits(0) : Bits(0);
    }
    for (Index i = 0; far && i < n; ++i) {
        if (std::fabs(x[i]) > Constants::limit) out[i] = cosine ? std::cos(x[i]) : std::sin(x[i]);
    }
}

}  // namespace

template <class T>
void sin(Index n, T* out, const T* x) {
    sine<false>(n, out, x);
}

template <class T>
void cos(Index n, T* out, const T* x) {
    sine<true>(n, out, x);
}

template void sin(Index, float*, const float*);
template void sin(Index, double*, const double*);
template void cos(Index, float*, const float*);
template void cos(Index, double*, const double*);

}  // namespace gna::vector_math
