#pragma once

// What the steps do to each sample. Phases are in cycles. Each enum lists a functor's tables.

#include "core/shapes/samples.device.hpp"

namespace gna::radar {

/// Along range.
struct Gain {
    enum { of_pulse, of_range };

    template <class T>
    static Sample<T> factor(const Tables& t, int pulse, int m) {
        return {static_cast<T>(t(of_pulse, pulse) * t(of_range, m)), 0};
    }
};

/// Along range frequency: delays a pulse by its line-of-sight error, carrier and all.
struct FirstOrder {
    enum { delay, frequency, filter };

    template <class T>
    static Sample<T> factor(const Tables& t, int pulse, int f) {
        return turn<T>(t(delay, pulse) * t(frequency, f)) * t.as<Sample<T>>(filter)[f];
    }
};

/// Along Doppler frequency.
struct ChirpScaling {
    enum { rate, centre, range };

    template <class T>
    static Sample<T> factor(const Tables& t, int m, int fa) {
        const double offset = t(range, m) - t(centre, fa);
        return turn<T>(t(rate, fa) * offset * offset);
    }
};

/// Along range frequency.
struct RangeCompression {
    enum { quadratic, linear, constant, per_band, window, frequency };

    template <class T>
    static Sample<T> factor(const Tables& t, int fa, int bin) {
        const double f = t(frequency, bin);
        const double u = f * t(per_band, fa);
        const auto alpha = static_cast<T>(t(window, fa));
        const T weight = (alpha + (1 - alpha) * turn<T>(u).re) * (abs(u) <= 0.5 ? T{1} : T{0});
        return turn<T>((t(quadratic, fa) * f + t(linear, fa)) * f + t(constant, fa)) * weight;
    }
};

/// Along range.
struct ResidualPhase {
    enum { rate, offset_squared };

    template <class T>
    static Sample<T> factor(const Tables& t, int fa, int m) {
        return turn<T>(t(rate, fa) * t(offset_squared, m));
    }
};

/// Along range: the line-of-sight error that is left after that of mid-swath.
struct RemainingError {
    enum {
        y,
        z,
        y_slope,
        z_slope,
        reference,
        reference_slope,  // by line
        ground,
        ahead,
        nominal,  // by range
        per_sample,
        per_cycle,
        kernel
    };

    RemainingError(const Tables& t, int line, int m)
        : across(t(ground, m) - t(y, line)),
          distance(sqrt(t(ahead, m) * t(ahead, m) + across * across + t(z, line) * t(z, line))),
          error(distance - t(nominal, m) - t(reference, line)) {}

    double across, distance, error;
};

struct SecondOrderShift : RemainingError {
    static constexpr int taps = 16;

    /// The kernel has `t.count + 1` rows for fractions from 0 to 1, with each weight in both parts.
    template <class In, class T = typename In::Real>
    static Sample<T> gather(const Tables& t, const In& in, int line, int m) {
        const RemainingError e(t, line, m);
        const auto change =
            static_cast<T>(t(z, line) * t(z_slope, line) - e.across * t(y_slope, line));
        const double slope = change / static_cast<T>(e.distance) - t(reference_slope, line);
        const double shift = (e.error + t(ahead, m) * slope) * t(per_sample);
        const double whole = floor(shift);
        const int first = m + position_of(whole) - (taps / 2 - 1);
        const T place = static_cast<T>(shift - whole) * static_cast<T>(t.count);
        const int row = place > 0 ? min(static_cast<int>(place), t.count - 1) : 0;
        const Sample<T>* weights = t.as<Sample<T>>(kernel) + row * taps;
        const T share = place - static_cast<T>(row);
        if (first >= 0 && first + taps <= in.length)
            return weighted(weights, share, [&](int tap) { return in[first + tap]; });
        return weighted(weights, share, [&](int tap) { return in.at(first + tap); });
    }

   private:
    template <class T, class Read>
    static Sample<T> weighted(const Sample<T>* low, T share, Read read) {
        constexpr int ways = intrinsic::side_by_side > 1 ? 4 : 1;
        T sums[2 * ways] = {};
        for (int group = 0; group < taps; group += ways) {
            for (int way = 0; way < ways; ++way) {
                const Sample<T> a = low[group + way], b = low[taps + group + way];
                const Sample<T> x = read(group + way);
                const T weight = a.re + share * (b.re - a.re);
                sums[2 * way] += weight * x.re;
                sums[2 * way + 1] += (ways > 1 ? a.im + share * (b.im - a.im) : weight) * x.im;
            }
        }
        Sample<T> sum = {};
        for (int way = 0; way < ways; ++way)
            sum = sum + Sample<T>{sums[2 * way], sums[2 * way + 1]};
        return sum;
    }
};

struct SecondOrderPhase : RemainingError {
    template <class T>
    static Sample<T> factor(const Tables& t, int line, int m) {
        return turn<T>(RemainingError(t, line, m).error * t(per_cycle));
    }
};

/// Along Doppler frequency.
struct AzimuthCompression {
    enum { per_range, constant, weight, range };

    template <class T>
    static Sample<T> factor(const Tables& t, int m, int fa) {
        return turn<T>(t(per_range, fa) * t(range, m) + t(constant, fa)) *
               static_cast<T>(t(weight, fa));
    }
};

}  // namespace gna::radar
