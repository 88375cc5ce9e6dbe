#pragma once

// Sums, extremes and running sums over the rows of each group. A group is cut into pieces from its
// own first row, so a long one has many threads, and no bit of its result depends on the device,
// the threads or the rows around it.

#include "core/shapes/columns/faults.device.hpp"

namespace gna::tables {

constexpr int piece_rows = 256;

enum class Reduction : unsigned char { sum, min, max };

struct CheckOffsets {
    Span<const int> offsets;
    int rows;
    FirstFault fault;

    void operator()(int k, Atomics atomics) const {
        const bool follows = k == 0 ? offsets[0] == 0 : offsets[k - 1] <= offsets[k];
        if (!follows || (k == offsets.size - 1 && offsets[k] != rows)) fault.report(k, atomics);
    }
};

struct OneGroup {
    Span<int> offsets;
    int rows;

    void operator()(int k) const { offsets[k] = k * rows; }
};

/// Of so many rows each, the last perhaps fewer.
struct CountPieces {
    Span<const int> offsets;
    Span<int> counts;
    int rows;

    void operator()(int group) const {
        const int size = offsets[group + 1] - offsets[group];
        counts[group] = size / rows + (size % rows != 0 ? 1 : 0);
    }
};

/// T is double or long long, and a row has `width` of them.
template <class T>
struct Pieces {
    static constexpr bool whole = T(0.5) == T(0);

    Span<const T> values;
    int width;
    Span<const int> offsets;
    Span<const int> first_piece;  ///< offsets, of each group's pieces
    Span<T> partial;
    Reduction reduction;
    T nothing;  ///< the result of no rows
    FirstFault overflow;

    T combined(T a, T b, int row, Atomics atomics) const {
        if (reduction != Reduction::sum) {
            const T extreme = reduction == Reduction::min ? min(a, b) : max(a, b);
            return is_number(b) ? extreme : b;
        }
        if constexpr (whole) {
            const auto sum = static_cast<T>(static_cast<Atomics::Wide>(a) + b);
            if (((a ^ sum) & (b ^ sum)) < 0) overflow.report(row, atomics);
            return sum;
        } else {
            return a + b;
        }
    }

    /// Folds one field of a piece onto `total`, and writes each step to `running` if that is given.
    T fold(int item, T total, T* running, Atomics atomics) const {
        const int piece = item / width;
        const int group = group_of(first_piece, piece);
        const int first = offsets[group] + (piece - first_piece[group]) * piece_rows;
        const int end = first + min(piece_rows, offsets[group + 1] - first);
        for (int row = first; row < end; ++row) {
            const int at = row * width + item % width;
            total = combined(total, values[at], row, atomics);
            if (running) running[at] = total;
        }
        return total;
    }

    /// There are items for as many pieces as there could be, which spares the host a wait.
    bool exists(int item) const { return item / width < first_piece[first_piece.size - 1]; }
};

template <class T>
struct ReducePieces {
    static constexpr int grain = 32;
    Pieces<T> of;

    void operator()(int item, Atomics atomics) const {
        if (of.exists(item)) of.partial[item] = of.fold(item, of.nothing, nullptr, atomics);
    }
};

/// Also leaves each piece with the result of those before it.
template <class T>
struct ReduceGroups {
    Pieces<T> of;
    Span<T> result;

    void operator()(int item, Atomics atomics) const {
        const int group = item / of.width;
        T total = of.nothing;
        for (int piece = of.first_piece[group]; piece < of.first_piece[group + 1]; ++piece) {
            T& place = of.partial[piece * of.width + item % of.width];
            const T own = place;
            place = total;
            total = of.combined(total, own, of.offsets[group + 1] - 1, atomics);
        }
        result[item] = total;
    }
};

template <class T>
struct ScanPieces {
    static constexpr int grain = 32;
    Pieces<T> of;
    Span<T> running;

    void operator()(int item, Atomics atomics) const {
        if (of.exists(item)) of.fold(item, of.partial[item], running.data, atomics);
    }
};

}  // namespace gna::tables
