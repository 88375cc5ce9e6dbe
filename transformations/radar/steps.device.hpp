#pragma once

// What the steps do to each sample. Phases are in cycles. Each enum lists a functor's tables.

#include "transformations/radar/kaiser_sinc.device.hpp"
#include "transformations/radar/shifted.device.hpp"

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
        return phasor<T>(t(delay, pulse) * t(frequency, f)) * t.as<Sample<T>>(filter)[f];
    }
};

/// Along Doppler frequency.
struct ChirpScaling {
    enum { rate, centre, range };

    template <class T>
    static Sample<T> factor(const Tables& t, int m, int fa) {
        const double offset = t(range, m) - t(centre, fa);
        return phasor<T>(t(rate, fa) * offset * offset);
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
        const T weight = (alpha + (1 - alpha) * phasor<T>(u).re) * (abs(u) <= 0.5 ? T{1} : T{0});
        return phasor<T>((t(quadratic, fa) * f + t(linear, fa)) * f + t(constant, fa)) * weight;
    }
};

/// Along range.
struct ResidualPhase {
    enum { rate, offset_squared };

    template <class T>
    static Sample<T> factor(const Tables& t, int fa, int m) {
        return phasor<T>(t(rate, fa) * t(offset_squared, m));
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
        guard
    };

    RemainingError(const Tables& t, int line, int m)
        : across(t(ground, m) - t(y, line)),
          distance(sqrt(t(ahead, m) * t(ahead, m) + across * across + t(z, line) * t(z, line))),
          error(distance - t(nominal, m) - t(reference, line)) {}

    double across, distance, error;
};

struct SecondOrderShift : RemainingError, KaiserSinc {
    static double offset(const Tables& t, int line, int m) {
        const RemainingError e(t, line, m);
        const double change = t(z, line) * t(z_slope, line) - e.across * t(y_slope, line);
        const double slope = change / e.distance - t(reference_slope, line);
        return (e.error + t(ahead, m) * slope) * t(per_sample) + t(guard);
    }
};

struct SecondOrderPhase : RemainingError {
    template <class T>
    static Sample<T> factor(const Tables& t, int line, int m) {
        return phasor<T>(RemainingError(t, line, m).error * t(per_cycle));
    }
};

/// Along Doppler frequency.
struct AzimuthCompression {
    enum { per_range, constant, weight, range };

    template <class T>
    static Sample<T> factor(const Tables& t, int m, int fa) {
        return phasor<T>(t(per_range, fa) * t(range, m) + t(constant, fa)) *
               static_cast<T>(t(weight, fa));
    }
};

}  // namespace gna::radar
