#pragma once

// What a stage along lines of complex samples may use. The host compiler and NVRTC both read this.

#include "core/shapes/columns/items.device.hpp"

namespace gna {

template <class T>
struct alignas(intrinsic::pair_alignment * sizeof(T)) Sample {
    T re, im;

    Sample operator+(Sample b) const { return {re + b.re, im + b.im}; }
    Sample operator-(Sample b) const { return {re - b.re, im - b.im}; }
    Sample operator*(T b) const { return {re * b, im * b}; }
    Sample operator*(Sample b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
};

/// The Taylor series of cos(x) from `order` 1 on, or of sin(x) / x from 2 on.
template <int order, class T>
T alternating_series(T x_squared) {
    if constexpr (order > (sizeof(T) == 4 ? 12 : 22)) {
        return 1;
    } else {
        constexpr T factor = T{1} / (order * (order + 1));
        return 1 - factor * x_squared * alternating_series<order + 2>(x_squared);
    }
}

/// exp(2 pi i cycles). Whole cycles are dropped before the precision narrows.
template <class T>
Sample<T> phasor(double cycles) {
    constexpr double rounder = 6755399441055744.0;  // adding 1.5 * 2^52 leaves no fraction
    const T half = static_cast<T>(cycles - ((cycles + rounder) - rounder)) * T(3.141592653589793);
    if constexpr (intrinsic::has_quick_sine && sizeof(T) == 4)
        return {intrinsic::quick_cos(2 * half), intrinsic::quick_sin(2 * half)};
    const T cosine = alternating_series<1>(half * half);
    const T sine = half * alternating_series<2>(half * half);
    return {(cosine - sine) * (cosine + sine), 2 * sine * cosine};
}

/// The small arrays that a stage reads beside the samples.
struct Tables {
    static constexpr int most = 14;

    const void* memory[most];
    int count;  ///< of taps, where the stage resamples

    template <class T>
    const T* as(int table) const {
        return static_cast<const T*>(memory[table]);
    }
    double operator()(int table, int entry = 0) const { return as<double>(table)[entry]; }
};

template <class T, long long stride = 1>
struct Line {
    using Real = T;

    const Sample<T>* data;
    int length;

    Sample<T> operator[](int k) const { return data[k * stride]; }

    /// Zero beyond the ends.
    Sample<T> at(int k) const {
        return static_cast<unsigned>(k) < static_cast<unsigned>(length) ? (*this)[k] : Sample<T>{};
    }

    /// A function from a tap to its sample.
    template <int taps>
    auto window(int first) const {
        return [line = *this, first](int tap) { return line.at(first + tap); };
    }
};

/// A position as an int. One that is far outside any line, or NaN, stays outside.
inline int position_of(double x) { return static_cast<int>(x > -1e9 ? min(x, 1e9) : -1e9); }

template <int lead>
struct Resized {
    template <class In, class T = typename In::Real>
    static Sample<T> gather(const Tables& /*tables*/, const In& in, int /*line*/, int k) {
        return in.at(k - lead);
    }
};

/// Weighted sums of neighbours. The tables are the first neighbour's position and the weights.
template <int taps>
struct WeightedNeighbours {
    template <class In, class T = typename In::Real>
    static Sample<T> gather(const Tables& tables, const In& in, int /*line*/, int k) {
        const int first = position_of(tables(0, k));
        const Sample<T>* weights = tables.as<Sample<T>>(1) + 1LL * k * taps;
        Sample<T> sum = {};
        for (int tap = 0; tap < taps; ++tap) {
            const Sample<T> w = weights[tap], x = in.at(first + tap);
            sum = {sum.re + w.re * x.re - w.im * x.im, sum.im + w.re * x.im + w.im * x.re};
        }
        return sum;
    }
};

}  // namespace gna
