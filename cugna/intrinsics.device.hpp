#pragma once

// What the host compiler and NVRTC spell differently. The atomic ones are relaxed, and those that
// change a value return the one from before. `glimpse` is a load that may see an older value.

namespace gna::intrinsic {

#ifdef __CUDACC_RTC__

constexpr int side_by_side = 1;
constexpr int pair_alignment = 2;  // so that a pair of numbers is one load

template <class T>
T glimpse(const T& place) {
    return place;
}
inline int load(const int& place) { return *static_cast<const volatile int*>(&place); }
inline void store(int& place, int value) { *static_cast<volatile int*>(&place) = value; }
template <class T>
T compare_and_swap(T& place, T old, T value) {
    return atomicCAS(&place, old, value);
}
template <class T>
T add(T& place, T value) {
    return atomicAdd(&place, value);
}
template <class T>
T lower_to(T& place, T value) {
    return atomicMin(&place, value);
}
template <class T>
T raise_to(T& place, T value) {
    return atomicMax(&place, value);
}
template <class T>
T set_bits(T& place, T bits) {
    return atomicOr(&place, bits);
}

inline int count_bits(unsigned bits) { return __popc(bits); }
inline int lowest_bit(unsigned bits) { return __ffs(static_cast<int>(bits)) - 1; }
inline unsigned bits_of(float x) { return __float_as_uint(x); }
inline unsigned long long bits_of(double x) { return __double_as_longlong(x); }
inline float float_of(unsigned bits) { return __uint_as_float(bits); }

inline float sqrt(float x) { return ::sqrtf(x); }
inline double sqrt(double x) { return ::sqrt(x); }
inline float abs(float x) { return ::fabsf(x); }
inline double abs(double x) { return ::fabs(x); }
inline float floor(float x) { return ::floorf(x); }
inline double floor(double x) { return ::floor(x); }
inline float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return ::fma(a, b, c); }

/// Whether one instruction gives a float's sine or cosine, to 4e-7 between -pi and pi.
constexpr bool has_quick_sine = true;
inline float quick_sin(float x) { return __sinf(x); }
inline float quick_cos(float x) { return __cosf(x); }

/// Lets the cache drop 128 aligned bytes without writing them back. Their value is then undefined.
inline void discard(const void* global) {
#if __CUDA_ARCH__ >= 800
    asm volatile("discard.global.L2 [%0], 128;" ::"l"(global) : "memory");
#endif
}

#else

constexpr int side_by_side = 64;
constexpr int pair_alignment = 1;

template <class T>
T glimpse(const T& place) {
    return __atomic_load_n(&place, __ATOMIC_RELAXED);
}
inline int load(const int& place) { return __atomic_load_n(&place, __ATOMIC_RELAXED); }
inline void store(int& place, int value) { __atomic_store_n(&place, value, __ATOMIC_RELAXED); }
template <class T>
T compare_and_swap(T& place, T old, T value) {
    __atomic_compare_exchange_n(&place, &old, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return old;
}
template <class T>
T add(T& place, T value) {
    return __atomic_fetch_add(&place, value, __ATOMIC_RELAXED);
}
template <class T>
T lower_to(T& place, T value) {
    for (T old = __atomic_load_n(&place, __ATOMIC_RELAXED);;) {
        const T seen = value < old ? compare_and_swap(place, old, value) : old;
        if (seen == old) return old;
        old = seen;
    }
}
template <class T>
T raise_to(T& place, T value) {
    for (T old = __atomic_load_n(&place, __ATOMIC_RELAXED);;) {
        const T seen = value > old ? compare_and_swap(place, old, value) : old;
        if (seen == old) return old;
        old = seen;
    }
}
template <class T>
T set_bits(T& place, T bits) {
    return __atomic_fetch_or(&place, bits, __ATOMIC_RELAXED);
}

inline int count_bits(unsigned bits) { return __builtin_popcount(bits); }
inline int lowest_bit(unsigned bits) { return __builtin_ffs(static_cast<int>(bits)) - 1; }
inline unsigned bits_of(float x) { return __builtin_bit_cast(unsigned, x); }
inline unsigned long long bits_of(double x) { return __builtin_bit_cast(unsigned long long, x); }
inline float float_of(unsigned bits) { return __builtin_bit_cast(float, bits); }

inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline double sqrt(double x) { return __builtin_sqrt(x); }
inline float abs(float x) { return __builtin_fabsf(x); }
inline double abs(double x) { return __builtin_fabs(x); }
inline float floor(float x) { return __builtin_floorf(x); }
inline double floor(double x) { return __builtin_floor(x); }
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }

constexpr bool has_quick_sine = false;
inline float quick_sin(float x) { return __builtin_sinf(x); }
inline float quick_cos(float x) { return __builtin_cosf(x); }

#endif

}  // namespace gna::intrinsic
