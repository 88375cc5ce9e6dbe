#pragma once

// Numbers of several items at once: a vector register on the host, and on a GPU, whose lanes are
// threads, one number. Arithmetic, comparisons and `?:` are written alike for both.

#include "cugna/intrinsics.device.hpp"

namespace gna::lanes {

template <class T>
struct Widest {
    using Type = T;
};

inline float get(float x, int /*lane*/) { return x; }
inline double get(double x, int /*lane*/) { return x; }
inline void set(float& x, int /*lane*/, float value) { x = value; }
inline void set(double& x, int /*lane*/, double value) { x = value; }
inline void set(unsigned long long& x, int /*lane*/, unsigned long long value) { x = value; }
inline float square_root(float x) { return intrinsic::sqrt(x); }
inline double square_root(double x) { return intrinsic::sqrt(x); }

/// The lower 32 bits of `x`, times a factor.
constexpr unsigned long long low_product(unsigned long long x, unsigned factor) {
    return (x & 0xffffffff) * factor;
}

/// The lower 32 bits of each lane, from `even` and `odd` in turn.
inline void store_lows(unsigned* to, unsigned long long even, unsigned long long odd) {
    to[0] = static_cast<unsigned>(even);
    to[1] = static_cast<unsigned>(odd);
}

#ifdef __CUDACC_RTC__

/// Asks for memory that will soon be read. A GPU hides the wait behind other warps.
inline void prefetch(const void* /*address*/) {}

#else

inline void prefetch(const void* address) { __builtin_prefetch(address); }

#ifdef __AVX__
constexpr int register_bytes = 32;
#else
constexpr int register_bytes = 16;
#endif

using Floats = float __attribute__((vector_size(register_bytes)));
using Doubles = double __attribute__((vector_size(register_bytes)));

template <>
struct Widest<float> {
    using Type = Floats;
};
template <>
struct Widest<double> {
    using Type = Doubles;
};

inline float get(const Floats& x, int lane) { return x[lane]; }
inline double get(const Doubles& x, int lane) { return x[lane]; }
inline void set(Floats& x, int lane, float value) { x[lane] = value; }
inline void set(Doubles& x, int lane, double value) { x[lane] = value; }

#ifdef __AVX2__
using Words = unsigned long long __attribute__((vector_size(32)));

template <>
struct Widest<unsigned long long> {
    using Type = Words;
};

inline Words low_product(Words x, unsigned factor) {
    using Halves = int __attribute__((vector_size(32)));
    return Words(__builtin_ia32_pmuludq256(Halves(x), Halves(Words{} + factor)));
}
inline void store_lows(unsigned* to, Words even, Words odd) {
    const Words both = (even & 0xffffffff) | odd << 32;
    __builtin_memcpy(to, &both, sizeof(both));
}
inline void set(Words& x, int lane, unsigned long long value) { x[lane] = value; }
#endif

#if __has_builtin(__builtin_elementwise_sqrt)  // Clang's, which has dropped those below
template <class V>
V square_root(V x) {
    return __builtin_elementwise_sqrt(x);
}
#elif defined(__AVX__)
inline Floats square_root(Floats x) { return __builtin_ia32_sqrtps256(x); }
inline Doubles square_root(Doubles x) { return __builtin_ia32_sqrtpd256(x); }
#else
template <class V>
V square_root(V x) {
    for (unsigned lane = 0; lane < sizeof(x) / sizeof(x[0]); ++lane)
        x[lane] = intrinsic::sqrt(x[lane]);
    return x;
}
#endif

#endif

template <class T>
using Pack = typename Widest<T>::Type;

/// In the code that is being compiled: host code sees the host's.
template <class T>
constexpr int count = sizeof(Pack<T>) / sizeof(T);

}  // namespace gna::lanes
