#pragma once

#include "core/shapes/columns/faults.device.hpp"

namespace gna::tables {

template <class T>
struct FlagRows {
    Span<const T> mask;
    Span<int> kept;
    FirstFault fault;

    void operator()(int row, Atomics atomics) const {
        if (!is_number(mask[row])) fault.report(row, atomics);
        kept[row] = mask[row] != 0 ? 1 : 0;
    }
};

/// `before` says for each row, and for the end, how many kept rows come before it.
struct PlaceRows {
    Span<const int> before;
    Span<int> positions;

    void operator()(int row) const {
        if (before[row + 1] > before[row]) positions[before[row]] = row;
    }
};

struct ShrinkGroups {
    Span<const int> before;
    Span<const int> offsets;
    Span<int> shrunk;

    void operator()(int k) const { shrunk[k] = before[offsets[k]]; }
};

}  // namespace gna::tables
