#pragma once

#include "core/shapes/columns/faults.device.hpp"

namespace gna::tables {

/// The position -1 gives zeros.
template <class T>
struct GatherRows {
    Span<const T> from;
    Span<const int> positions;
    Span<T> to;
    int width;
    int rows;  ///< of `from`
    FirstFault fault;

    void operator()(int i, Atomics atomics) const {
        const int row = width == 1 ? i : i / width;
        const int position = positions[row];
        if (position < -1 || position >= rows) return fault.report(row, atomics);
        to[i] = position < 0 ? T(0) : from[position * width + (i - row * width)];
    }
};

/// Entry `entry` of an axis of `size`, within which lie `inner` numbers.
template <class T>
struct PickField {
    Span<const T> from;
    Span<T> to;
    int entry;
    int size;
    int inner;

    void operator()(int i) const { to[i] = from[(i / inner * size + entry) * inner + i % inner]; }
};

}  // namespace gna::tables
