#pragma once

#include "core/shapes/columns/items.device.hpp"

namespace gna {

/// The first of many items to be at fault. It starts as `work.zeros<int>(1)`.
struct FirstFault {
    Span<int> from_end;

    void report(int item, Atomics atomics) const { atomics.max(from_end[0], 0x7fffffff - item); }

    /// On the host, which it makes wait. -1 if there is none.
    template <class Work>
    int fetch(Work& work) const {
        const int found = work.fetch(from_end, 0);
        return found ? 0x7fffffff - found : -1;
    }
};

}  // namespace gna
