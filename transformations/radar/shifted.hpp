#pragma once

// A stage that moves each sample by an offset of its own, as motion compensation does along range.

#include "transformations/radar/radar.hpp"
#include "transformations/radar/shifted.device.hpp"

namespace gna::radar {

/// Neighbours mostly share the whole part of their offsets, and such a run is a vector loop.
template <class Functor, class T>
void shift_line(const Tables& tables, Line<T> in, Sample<T>* __restrict to, int length, int line) {
    constexpr int together = 256;
    int firsts[together];
    T fractions[together];
    for (int start = 0; start < length; start += together) {
        const int count = min(together, length - start);
        for (int j = 0; j < count; ++j) {
            const auto at = Shifted<Functor>::template place<T>(tables, line, start + j);
            firsts[j] = at.first;
            fractions[j] = at.fraction;
        }
        for (int j = 0; j < count;) {
            const int first = start + firsts[j];
            int end = j;
            const int limit = first + j < 0 ? j : min(count, in.length - Functor::taps - first + 1);
            while (end < limit && firsts[end] == firsts[j]) ++end;
            if (end == j) {
                to[start + j] = Shifted<Functor>::gather(tables, in, line, start + j);
                ++j;
            }
            for (; j < end; ++j) {
                const Sample<T>* near = in.data + (first + j);
                const Sample<T> value = Functor::between(
                    [near](int tap) {
                        return Sample<T>{near[tap].re, near[tap].im};
                    },
                    fractions[j]);
                to[start + j].re = value.re;
                to[start + j].im = value.im;
            }
        }
    }
}

template <class Functor, class T>
#ifndef __SANITIZE_ADDRESS__
[[gnu::flatten]]
#endif
void shift_on_host(const Tables& given, const void* from, int from_length, void* to, int length,
                   int line) {
    const Tables tables = given;
    shift_line<Functor, T>(tables, {static_cast<const Sample<T>*>(from), from_length},
                           static_cast<Sample<T>*>(to), length, line);
}

/// The gather of `Shifted<Functor>`, onto the axis `to`.
template <class Functor>
LineStage shift_stage(Axis to, std::string across, Outputs tables) {
    return {.kind = LineStage::Kind::gather,
            .to = std::move(to),
            .tables = std::move(tables),
            .across = std::move(across),
            .functor = device_code<Shifted<Functor>>(header())[0].name(),
            .header = header(),
            .loops = {shift_on_host<Functor, float>, shift_on_host<Functor, double>}};
}

}  // namespace gna::radar
