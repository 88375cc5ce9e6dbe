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
inline float square_root(float x) { return intrinsic::sqrt(x); }
inline double square_root(double x) { return intrinsic::sqrt(x); }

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

#ifdef __AVX__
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
