#pragma once

// A counting sort of the clusters into a grid for each pad row, with under one cluster a cell.

#include "core/shapes/columns/faults.device.hpp"
#include "transformations/tracking/tpc/chamber.device.hpp"

namespace gna::tpc_tracking {

constexpr int farthest = 10000;  ///< cm

/// `above` and `below` are the reach in z, in whole cm from the other end of what is allowed.
struct Census {
    int count, above, below;
};

struct Input {
    Span<const int> offsets, sector, row;
    Span<const float> y, z, error_y, error_z;
};

enum Fault { bad_position, bad_sector, bad_row, bad_error, no_fault };

inline Fault fault_of(const Input& input, const Chamber& chamber, int i) {
    const auto usable = [](float error) { return error >= 1e-4F && error <= 100; };
    if (!(abs(input.y[i]) < farthest && abs(input.z[i]) < farthest)) return bad_position;
    if (unsigned(input.sector[i]) >= unsigned(chamber.sectors.size)) return bad_sector;
    if (unsigned(input.row[i]) >= unsigned(chamber.row_x.size)) return bad_row;
    if (input.error_y.size && !(usable(input.error_y[i]) && usable(input.error_z[i])))
        return bad_error;
    return no_fault;
}

struct CountRows {
    Input input;
    Chamber chamber;
    Span<int> place;
    Span<Census> census;
    FirstFault fault;

    void operator()(int i, Atomics atomics) const {
        if (fault_of(input, chamber, i) != no_fault) return fault.report(i, atomics);
        const int slice = group_of(input.offsets, i) * chamber.sectors.size + input.sector[i];
        place[i] = slice * chamber.row_x.size + input.row[i];
        Census& row = census[place[i]];
        const int z = int(floor(input.z[i]));
        atomics.add(row.count, 1);
        atomics.max(row.above, farthest + z + 1);
        atomics.max(row.below, farthest - z);
    }
};

struct NameFault {
    Input input;
    Chamber chamber;
    int cluster;
    Span<int> found;

    void operator()(int /*only*/) const {
        found[0] = fault_of(input, chamber, cluster);
        found[1] = found[0] == bad_sector ? input.sector[cluster] : input.row[cluster];
    }
};

struct ShapeGrids {
    Chamber chamber;
    Span<const Census> census;
    Span<Grid> grids;
    Span<int> cells;

    void operator()(int place) const {
        const Census row = census[place];
        const float width =
            max(2 * chamber.row_x[chamber.row(place)] * chamber.sectors[0].edge, 1.F);
        const float length = float(max(row.above + row.below - 2 * farthest, 1));
        // A line of cells is one stretch of memory, so narrow cells cost a search nothing.
        const int nz = max(min(int(0.8F * sqrt(float(row.count) * length / width)), row.count), 1);
        const int ny = max((row.count + row.count / 2) / nz, 1);
        grids[place] = {
            -width / 2, float(farthest - row.below), float(ny) / width, float(nz) / length, ny, nz,
            0};
        cells[place] = ny * nz;
    }
};

struct PlaceGrids {
    Span<const int> firsts;
    Span<Grid> grids;

    void operator()(int place) const { grids[place].first = firsts[place]; }
};

struct Entry {
    Point point;
    int source;
};

/// Into rows first: the writes of either step then stay within the cache.
struct SortIntoRows {
    Input input;
    Span<const int> place;
    Span<int> cursors;
    Span<Entry> entries;

    void operator()(int i, Atomics atomics) const {
        entries[atomics.add(cursors[place[i]], 1)] = {{input.y[i], input.z[i]}, i};
    }
};

struct CopyCounts {
    Span<const Census> census;
    Span<int> counts;

    void operator()(int place) const { counts[place] = census[place].count; }
};

struct CountCells {
    Span<const Entry> entries;
    Span<const int> places;
    Span<const Grid> grids;
    Span<int> cells, turns, counts;

    void operator()(int k, Atomics atomics) const {
        cells[k] = grids[places[k]].cell(entries[k].point);
        turns[k] = atomics.add(counts[cells[k]], 1);
    }
};

struct SortIntoCells {
    Span<const Entry> entries;
    Span<const int> cells, turns, cell_offsets;
    Span<Entry> sorted;

    void operator()(int k) const { sorted[cell_offsets[cells[k]] + turns[k]] = entries[k]; }
};

/// A cluster's rank in its cell is the number of those before it.
struct OrderCells {
    Input input;
    Span<const Entry> entries, by_cell;
    Span<const int> cells, cell_offsets;
    Span<Point> points, variances;
    Span<int> sources;

    void operator()(int k) const {
        const Entry own = entries[k];
        const Range cell = tracking::range_of(cell_offsets, cells[k]);
        int rank = cell.from;
        for (int n = cell.from; n < cell.to; ++n) {
            const Entry other = by_cell[n];
            rank += other.point.z < own.point.z;
            if (int(other.point.z == own.point.z) & int(other.source != own.source))
                rank += wins_tie(other, own);
        }
        points[rank] = own.point;
        sources[rank] = own.source;
        if (!variances.size) return;
        const Point error{input.error_y[own.source], input.error_z[own.source]};
        variances[rank] = {error.y * error.y, error.z * error.z};
    }

    static bool wins_tie(Entry a, Entry b) {
        return a.point.y != b.point.y ? a.point.y < b.point.y : a.source < b.source;
    }
};

}  // namespace gna::tpc_tracking
