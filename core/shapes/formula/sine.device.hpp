// One source for CPU and GPU. Sines are most of the work of many fits, and this one takes half the
// time of either device's library, which choose between two polynomials for each element.

namespace gna::sine {

template <class T>
struct Constants;

// `pi` is split so that its leading parts times any half-integer up to `limit` / pi are exact.
// `series` is a Chebyshev fit of (sin r / r - 1) / r^2 in r^2 on |r| <= pi / 2, highest power
// first.
template <>
struct Constants<double> {
    using Bits = unsigned long long;
    static constexpr double limit = 1e6;
    static constexpr int parts = 3;
    static constexpr int terms = 8;
    double rounder = 0x1.8p52;
    double pi[parts] = {0x1.921fb544p+1, 0x1.0b4611a6p-33, 0x1.3198a2e037073p-68};
    double series[terms] = {2.7312868913092307e-15, -7.643957622560617e-13, 1.6058976915095007e-10,
                            -2.505210761086116e-08, 2.7557319219115013e-06, -0.00019841269841254795,
                            0.008333333333333316,   -0.16666666666666666};
};

template <>
struct Constants<float> {
    using Bits = unsigned;
    static constexpr float limit = 6e3F;
    static constexpr int parts = 4;
    static constexpr int terms = 5;
    float rounder = 0x1.8p23F;
    float pi[parts] = {0x1.92p+1F, 0x1.fb4p-11F, 0x1.444p-23F, 0x1.68c234p-38F};
    float series[terms] = {-2.40782826e-08F, 2.75363811e-06F, -0.000198410855F, 0.00833333276F,
                           -0.166666667F};
};

template <class To, class From>
inline To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/// For |x| up to `limit`. With k the nearest integer, sin x = (-1)^k sin(x - k pi) and
/// cos x = (-1)^k sin(x - (k - 1/2) pi).
template <bool cosine, class T>
inline T near(T x) {
    using Known = Constants<T>;
    using Bits = typename Known::Bits;
    constexpr Known known;
    // Adding `rounder` leaves the nearest integer in the last bits.
    const T turns = x * T(0.318309886183790671538);
    const T shifted = (cosine ? turns + T(0.5) : turns) + known.rounder;
    const T k = cosine ? shifted - known.rounder - T(0.5) : shifted - known.rounder;
    T r = x;
    GNA_UNROLL
    for (int j = 0; j < Known::parts; ++j) r -= k * known.pi[j];
    r = same_bits<T>(same_bits<Bits>(r) ^ (same_bits<Bits>(shifted) << (8 * sizeof(T) - 1)));
    const T z = r * r;
    const T zz = z * z;
    // Even and odd powers apart: two short chains of dependent operations, not one long one.
    T chains[2] = {known.series[0], known.series[1]};
    GNA_UNROLL
    for (int j = 2; j < Known::terms; ++j) chains[j % 2] = chains[j % 2] * zz + known.series[j];
    return (chains[Known::terms % 2] * z + chains[1 - Known::terms % 2]) * (z * r) + r;
}

/// Both at once, in two thirds of the operations. With k the nearest integer and r = x - k pi / 2,
/// each is the sine or the cosine of r, with a sign. The series are Chebyshev fits on |r| <= pi
/// / 4.
inline void near_both(double x, double& sine, double& cosine) {
    using Bits = Constants<double>::Bits;
    constexpr Constants<double> known;
    constexpr double odd[] = {1.591810123027412e-10, -2.5051131455427946e-08,
                              2.755731610068303e-06, -0.0001984126983675497,
                              0.008333333333330946,  -0.16666666666666666};
    constexpr double even[] = {-1.1367978191553177e-11, 2.0875886390883725e-09,
                               -2.755731556415141e-07,  2.480158729368715e-05,
                               -0.0013888888888880767,  0.04166666666666664};
    const double shifted = x * 0.636619772367581343076 + known.rounder;
    const double k = shifted - known.rounder;
    double r = x;
    GNA_UNROLL
    for (int j = 0; j < Constants<double>::parts; ++j) r -= k * (known.pi[j] / 2);
    const double z = r * r;
    double s = odd[0];
    double c = even[0];
    GNA_UNROLL
    for (int j = 1; j < 6; ++j) {
        s = s * z + odd[j];
        c = c * z + even[j];
    }
    s = s * (z * r) + r;
    c = (c * z - 0.5) * z + 1;
    const Bits quarter = same_bits<Bits>(shifted);
    const bool swapped = (quarter & 1) != 0;
    sine = same_bits<double>(same_bits<Bits>(swapped ? c : s) ^ (quarter >> 1 << 63));
    cosine = same_bits<double>(same_bits<Bits>(swapped ? s : c) ^ ((quarter + 1) >> 1 << 63));
}

}  // namespace gna::sine
