#pragma once

#include "core/shapes/columns/faults.device.hpp"

namespace gna {

template <class T>
struct CopyIfValid {
    Span<const T> from;
    Span<const T> valid;
    Span<T> to;
    FirstFault fault;

    void operator()(int i, Atomics atomics) const {
        to[i] = from[i];
        if (valid[i] == 0) fault.report(i, atomics);
    }
};

}  // namespace gna
