#pragma once

// Where the charges of two particles overlap, neither a cluster's position nor its owner is
// certain. So a track gives up the clusters that lie close to another one, or to the place where
// another track passes without a cluster.

#include "transformations/tpc_tracking/chamber.device.hpp"

namespace gna::tpc_tracking {

/// A cluster is merged if it is all that another track can have left in its row.
enum Overlap { clear, crowded, merged };

struct Overlaps {
    /// Of the reach: within this, two particles leave one cluster.
    static constexpr float core = 0.5F;

    Span<const Point> points;
    RowIndex index;
    Point reach;
    Span<int> marks;  ///< by cluster

    /// Calls `visit(cluster, its squared distance in units of the reach)`.
    template <class Visit>
    void near(int place, Point centre, Visit&& visit) const {
        index.around(place, centre, reach, [&](int other) {
            const float dy = (points[other].y - centre.y) / reach.y;
            const float dz = (points[other].z - centre.z) / reach.z;
            if (dy * dy + dz * dz <= 1) visit(other, dy * dy + dz * dz);
        });
    }
};

struct MarkAlongTracks {
    static constexpr int grain = 64;
    static constexpr int longest_hole = 10;
    /// Of the reach: what is nearer is the same cluster, listed twice.
    static constexpr float same = 1e-3F;

    Chamber chamber;
    Span<const int> places;
    Overlaps overlaps;
    Span<const int> offsets, members;
    Span<int> owners;  ///< by cluster

    void operator()(int track, Atomics atomics) const {
        int before = -1;
        for (const int cluster : members.group(offsets, track)) {
            owners[cluster] = track;
            overlaps.near(places[cluster], overlaps.points[cluster], [&](int, float distance2) {
                if (distance2 > same * same) atomics.max(overlaps.marks[cluster], crowded);
            });
            if (before >= 0) mark_hole(before, cluster, atomics);
            before = cluster;
        }
    }

    void mark_hole(int inner, int outer, Atomics atomics) const {
        const int rows = places[outer] - places[inner];
        if (rows < 2 || rows > longest_hole + 1) return;
        if (chamber.slice(places[inner]) != chamber.slice(places[outer])) return;
        const float* x = &chamber.row_x[chamber.row(places[inner])];
        const Point a = overlaps.points[inner];
        const Point b = overlaps.points[outer];
        for (int k = 1; k < rows; ++k) {
            const float share = (x[k] - x[0]) / (x[rows] - x[0]);
            const Point centre{a.y + share * (b.y - a.y), a.z + share * (b.z - a.z)};
            overlaps.near(places[inner] + k, centre, [&](int other, float distance2) {
                const bool within = distance2 < Overlaps::core * Overlaps::core;
                atomics.max(overlaps.marks[other], within ? merged : crowded);
            });
        }
    }
};

/// A segment often ends because its particle's charge runs into that of another. It is followed
/// on while it is known well enough.
struct MarkBeyondEnds {
    static constexpr int grain = 64;
    static constexpr int block_size = 64;

    Chamber chamber;
    Medium medium;
    Overlaps overlaps;
    Span<const State<float>> inner, outer;
    Span<const Extent> extents;
    Span<const int> track_of, owners;

    void operator()(int end, Atomics atomics) const {
        const int segment = end / 2;
        const int step = end % 2 ? 1 : -1;
        if (!extents[segment].count) return;
        State<float> state = step > 0 ? outer[segment] : inner[segment];
        Guide<float> guide = guide_of(state);
        const int start = step > 0 ? extents[segment].turn : extents[segment].inner;
        const int rows = chamber.row_x.size;
        const int wedges = chamber.sectors.size / 2;
        const float core = Overlaps::core * overlaps.reach.y;
        int wedge = chamber.sector(start) % wedges;
        for (int row = chamber.row(start) + step; row >= 0 && row < rows; row += step) {
            if (abs(state.p[Y]) > state.x * chamber.sectors[0].edge) {
                const Frame<float> from = chamber.frame<float>(wedge);
                wedge = (wedge + (state.p[Y] > 0 ? 1 : wedges - 1)) % wedges;
                if (!rotate(state, guide, from, chamber.frame<float>(wedge), medium.field[0]))
                    return;
            }
            if (propagate(state, guide, chamber.row_x[row], chamber.frame<float>(wedge), medium) ==
                0)
                return;
            if (!(state.c[at(Y, Y)] < core * core)) return;
            const int slice = (2 * chamber.event(start) + (state.p[Z] < 0)) * wedges + wedge;
            overlaps.near(slice * rows + row, {state.p[Y], state.p[Z]},
                          [&](int other, float distance2) {
                              const bool within = distance2 < Overlaps::core * Overlaps::core;
                              if (within && owners[other] != track_of[segment])
                                  atomics.max(overlaps.marks[other], merged);
                          });
        }
    }
};

/// A track that would be left with too few clusters keeps the crowded ones, and a long one all: it
/// is there, however crowded. A short one is likely to be made of others' clusters, and falls to
/// the final cut.
struct CountClear {
    static constexpr int grain = 64;

    Span<const int> offsets, members, marks;
    int least;
    Span<int> counts, worst_kept;

    void operator()(int track) const {
        const Span<const int> own = members.group(offsets, track);
        int alone = 0;
        int apart = 0;
        for (const int cluster : own) {
            alone += marks[cluster] == clear;
            apart += marks[cluster] != merged;
        }
        const Overlap worst = alone >= least           ? clear
                              : 5 * apart >= 6 * least ? crowded
                              : own.size >= 2 * least  ? merged
                                                       : clear;
        worst_kept[track] = worst;
        counts[track] = worst == clear ? alone : worst == crowded ? apart : own.size;
    }
};

struct KeepClear {
    static constexpr int grain = 64;

    Span<const int> offsets, members, marks, worst_kept, kept_offsets;
    Span<int> kept;

    void operator()(int track) const {
        int to = kept_offsets[track];
        for (const int cluster : members.group(offsets, track)) {
            if (marks[cluster] <= worst_kept[track]) kept[to++] = cluster;
        }
    }
};

}  // namespace gna::tpc_tracking
