#pragma once

#include "core/shapes/lines/samples.device.hpp"

namespace gna::radar {

/// Reads each sample at `k + Functor::offset(tables, line, k)`, from the `Functor::taps` around
/// there, by `Functor::between(read, fraction)`.
template <class Functor>
struct Shifted {
    template <class T>
    struct Place {
        int first;  ///< relative to k
        T fraction;
    };

    template <class T>
    static Place<T> place(const Tables& tables, int line, int k) {
        const double offset = Functor::offset(tables, line, k), whole = floor(offset);
        return {position_of(whole) - (Functor::taps / 2 - 1), static_cast<T>(offset - whole)};
    }

    template <class In, class T = typename In::Real>
    static Sample<T> gather(const Tables& tables, const In& in, int line, int k) {
        const Place<T> at = place<T>(tables, line, k);
        return Functor::between(in.template window<Functor::taps>(k + at.first), at.fraction);
    }
};

}  // namespace gna::radar
