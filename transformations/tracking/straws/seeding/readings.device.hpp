#pragma once

// Puts the hits into an order that does not depend on the one they came in.

#include "core/shapes/columns/faults.device.hpp"
#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

/// Of more hits in one tube and event, those of the smallest radii take part.
inline constexpr int max_readings = 16;

struct Hits {
    Span<const int> cell;
    Span<const float> radius, error;  ///< empty if they are not given
    float default_error;
    float widest;  ///< a greater radius counts as this one

    float radius_of(int hit) const { return radius.size ? max(0.0F, min(widest, radius[hit])) : 0; }
    float error_of(int hit) const { return error.size ? error[hit] : default_error; }
};

struct CountHits {
    Hits hits;
    Span<int> counts;
    FirstFault bad_radius, bad_error;

    void operator()(int hit, Atomics atomics) const {
        if (hits.radius.size && !(abs(hits.radius[hit]) < 1e30F)) bad_radius.report(hit, atomics);
        const float error = hits.error_of(hit);
        if (!(error >= 1e-6F && error < 1e6F)) bad_error.report(hit, atomics);
        if (hits.cell[hit] >= 0) atomics.add(counts[hits.cell[hit]], 1);
    }
};

struct CountReadings {
    Cells cells;
    Span<const Wire> wires;
    Span<const int> counts;
    Span<int> offsets, repeats, bounded;

    void operator()(int cell, Atomics atomics) const {
        const int count = counts[cell];
        const bool skewed = wires[cells.tube[cell]].is_skewed();
        offsets[cell] = skewed ? 0 : min(count, max_readings);
        offsets[cells.size() + cell] = skewed ? min(count, max_readings) : 0;
        repeats[cell] = count > 1 ? count : 0;
        if (count > max_readings) atomics.max(bounded[cells.event[cell]], 1);
    }
};

struct ReadingWriter {
    Hits hits;
    Cells cells;
    Span<const Wire> wires;
    Span<const int> offsets;
    Span<Reading> readings;
    Span<int> cell_of, hit_of;
    Span<float> x, y;

    int first(int cell) const {
        return offsets[range_of(offsets, cell).size() ? cell : cells.size() + cell];
    }
    void write(int place, int cell, int hit) const {
        const Wire& wire = wires[cells.tube[cell]];
        readings[place] = {wire.x, wire.y, hits.radius_of(hit), square(hits.error_of(hit))};
        x[place] = wire.x;
        y[place] = wire.y;
        cell_of[place] = cell;
        hit_of[place] = hit;
    }
};

/// Writes the only hit of a cell, and lists the others as they come.
struct PlaceHits {
    ReadingWriter out;
    Span<const int> repeat_offsets;
    Span<int> counts, repeated;

    void operator()(int hit, Atomics atomics) const {
        const int cell = out.hits.cell[hit];
        if (cell < 0) return;
        const Range own = range_of(repeat_offsets, cell);
        if (own.size() == 0) return out.write(out.first(cell), cell, hit);
        repeated[own.from + atomics.add(counts[cell], -1) - 1] = hit;
    }
};

/// Keeps the least few of a cell's hits in order, by insertion.
struct SortRepeats {
    ReadingWriter out;
    Span<const int> repeat_offsets, repeated;

    bool precedes(int a, int b) const {
        const Hits& hits = out.hits;
        if (hits.radius_of(a) != hits.radius_of(b)) return hits.radius_of(a) < hits.radius_of(b);
        return hits.error_of(a) != hits.error_of(b) ? hits.error_of(a) < hits.error_of(b) : a < b;
    }

    void operator()(int cell) const {
        const Span<const int> own = repeated.group(repeat_offsets, cell);
        if (!own.size) return;
        const int first = out.first(cell);
        int kept = 0;
        for (const int hit : own) {
            int k = kept;
            for (; k > 0 && precedes(hit, out.hit_of[first + k - 1]); --k) {
                if (k < max_readings) out.hit_of[first + k] = out.hit_of[first + k - 1];
            }
            if (k < max_readings) out.hit_of[first + k] = hit;
            kept = min(kept + 1, max_readings);
        }
        for (int k = first; k < first + kept; ++k) out.write(k, cell, out.hit_of[k]);
    }
};

}  // namespace gna::stt
