#pragma once

#include "core/shapes/columns/faults.device.hpp"

namespace gna::tables {

/// Adds one axis to each row's cell, which starts at 0 and is -1 once the row lies outside.
struct FindCells {
    Span<const double> x;
    Span<const double> edges;  ///< empty: x is the position of an entry, or -1
    int bins;
    Span<int> cells;
    FirstFault fault;

    /// A bin holds its lower edge, and the last its upper one too.
    int bin_of(double at) const {
        if (at < edges[0] || at > edges[bins]) return -1;
        int first = 0;
        for (int count = bins; count > 1; count -= count / 2) {
            if (edges[first + count / 2] <= at) first += count / 2;
        }
        return first;
    }

    void operator()(int row, Atomics atomics) const {
        const double at = x[row];
        const bool valid =
            edges.size > 0 ? is_number(at) : at >= -1 && at < bins && at == floor(at);
        if (!valid) return fault.report(row, atomics);
        const int bin = edges.size > 0 ? bin_of(at) : static_cast<int>(at);
        cells[row] = bin < 0 || cells[row] < 0 ? -1 : cells[row] * bins + bin;
    }
};

/// Rows outside go to one more cell. `keys` may be empty.
struct CountCells {
    Span<const int> cells;
    int outside;
    Span<int> counts;
    Span<unsigned long long> keys;

    void operator()(int row, Atomics atomics) const {
        if (cells[row] >= 0) atomics.add(counts[cells[row]], 1);
        if (keys.size > 0) keys[row] = cells[row] < 0 ? outside : cells[row];
    }
};

struct ScaleCounts {
    Span<const int> counts;
    Span<const double> weight;
    Span<double> sums;
    Span<double> squares;

    void operator()(int cell) const {
        sums[cell] = counts[cell] > 0 ? counts[cell] * weight[0] : 0;
        squares[cell] = counts[cell] > 0 ? sums[cell] * weight[0] : 0;
    }
};

struct OrderWeights {
    Span<const double> weights;
    Span<const int> positions;
    Span<double> plain;
    Span<double> squared;

    void operator()(int i) const {
        plain[i] = weights[positions[i]];
        squared[i] = plain[i] * plain[i];
    }
};

}  // namespace gna::tables
