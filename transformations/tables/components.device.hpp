#pragma once

#include "core/shapes/columns/faults.device.hpp"

namespace gna::tables {

struct CheckEdges {
    Span<const int> first;
    Span<const int> second;
    int vertices;
    FirstFault fault;

    void operator()(int i, Atomics atomics) const {
        if (min(first[i], second[i]) < 0 || max(first[i], second[i]) >= vertices)
            fault.report(i, atomics);
    }
};

}  // namespace gna::tables
