#pragma once

#include "core/shapes/columns/faults.device.hpp"

namespace gna {

template <class T>
constexpr bool is_whole_type = T(0.5) == T(0);

template <class From, class To>
struct CastItems {
    /// A float that is too large for float32, or anything that is not exactly such an integer.
    static constexpr bool can_fail = is_whole_type<To>
                                         ? !is_whole_type<From> || sizeof(To) < sizeof(From)
                                         : !is_whole_type<From> && sizeof(To) < sizeof(From);

    Span<const From> from;
    Span<To> to;
    FirstFault fault;

    static bool fits(From x) {
        if constexpr (!can_fail) {
            return true;
        } else if constexpr (!is_whole_type<To>) {
            return !(abs(x) >= 0x1.ffffffp127 && abs(x) <= 0x1.fffffffffffffp1023);
        } else {
            constexpr double end = sizeof(To) == 1 ? 0x1p8 : sizeof(To) == 4 ? 0x1p31 : 0x1p63;
            const auto wide = static_cast<double>(x);
            return wide >= (sizeof(To) == 1 ? 0 : -end) && wide < end && wide == floor(wide);
        }
    }

    void operator()(int i, Atomics atomics) const {
        if (fits(from[i])) {
            to[i] = static_cast<To>(from[i]);
        } else {
            fault.report(i, atomics);
        }
    }
};

}  // namespace gna
