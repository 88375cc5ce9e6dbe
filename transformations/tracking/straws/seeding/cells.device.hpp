#pragma once

// Each event has a bit for every tube. Counting the bits before one gives its cell, so cells come
// sorted and a tube's active neighbours are a few masks away.

#include "core/shapes/columns/faults.device.hpp"
#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

/// In the table from ids to positions.
inline constexpr int unknown_tube = -1;
inline constexpr int dead_tube = -2;

/// The neighbours of a tube that lie in one word of the bitmap.
struct Neighbours {
    int word;
    unsigned mask;
};

struct Bitmap {
    int words;  ///< of an event
    Span<unsigned> bits;
    Span<int> before;

    int cell(int word, int bit) const {
        return before[word] + count_bits(bits[word] & ((1U << bit) - 1));
    }
};

struct MarkTubes {
    Span<const int> id, event, position;
    int first_id;
    Bitmap map;
    Span<int> tube;
    FirstFault fault;

    void operator()(int hit, Atomics atomics) const {
        const unsigned k = unsigned(id[hit]) - unsigned(first_id);
        const int found = tube[hit] = k < unsigned(position.size) ? position[int(k)] : unknown_tube;
        if (found == unknown_tube) fault.report(hit, atomics);
        if (found < 0) return;
        atomics.set_bits(map.bits[event[hit] * map.words + (found >> 5)], 1U << (found & 31));
    }
};

struct CountCells {
    Bitmap map;

    void operator()(int word) const { map.before[word] = count_bits(map.bits[word]); }
};

struct CellsOfEvents {
    Bitmap map;
    Span<int> offsets;

    void operator()(int event) const { offsets[event] = map.before[event * map.words]; }
};

/// The hits of one cell all write the same.
struct CellsOfHits {
    Bitmap map;
    Span<const int> event;
    Span<int> tube_then_cell, cell_tube, cell_event;

    void operator()(int hit) const {
        const int tube = tube_then_cell[hit];
        if (tube < 0) {
            tube_then_cell[hit] = -1;
            return;
        }
        const int cell = map.cell(event[hit] * map.words + (tube >> 5), tube & 31);
        tube_then_cell[hit] = cell;
        intrinsic::store(cell_tube[cell], tube);
        intrinsic::store(cell_event[cell], event[hit]);
    }
};

struct Adjacency {
    Bitmap map;
    Span<const int> tube, event, offsets;
    Span<const Neighbours> neighbours;

    Span<const Neighbours> of(int cell) const { return neighbours.group(offsets, tube[cell]); }
};

struct CountLinks {
    Adjacency near;
    Span<int> counts;

    void operator()(int cell) const {
        const int start = near.event[cell] * near.map.words;
        int count = 0;
        for (const Neighbours n : near.of(cell))
            count += count_bits(near.map.bits[start + n.word] & n.mask);
        counts[cell] = count;
    }
};

struct ListLinks {
    Adjacency near;
    Span<const int> offsets;
    Span<int> links;

    void operator()(int cell) const {
        const int start = near.event[cell] * near.map.words;
        int next = offsets[cell];
        for (const Neighbours n : near.of(cell)) {
            for (unsigned left = near.map.bits[start + n.word] & n.mask; left; left &= left - 1)
                links[next++] = near.map.cell(start + n.word, lowest_bit(left));
        }
    }
};

}  // namespace gna::stt
