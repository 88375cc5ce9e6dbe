#pragma once

// Where the charges of two particles overlap, neither a cluster's position nor its owner is
// certain. So a track gives up the clusters that lie close to another one, or to the place where
// another track passes without a cluster.

#include "transformations/tpc_tracking/chamber.device.hpp"

namespace gna::tpc_tracking {

struct MarkOverlaps {
    static constexpr int grain = 64;
    static constexpr int longest_hole = 10;
    /// Of the reach: what is nearer is the same cluster, listed twice.
    static constexpr float same = 1e-3F;

    Chamber chamber;
    Span<const Point> points;
    Span<const int> places;
    RowIndex index;
    Point reach;
    Span<const int> offsets, members;
    Span<int> overlapping;  ///< by cluster

    void operator()(int track) const {
        int before = -1;
        for (const int cluster : members.group(offsets, track)) {
            const Point own = points[cluster];
            near(places[cluster], own, [&](int /*other*/, float distance2) {
                if (distance2 > same * same) intrinsic::store(overlapping[cluster], 1);
            });
            if (before >= 0) mark_hole(before, cluster);
            before = cluster;
        }
    }

    void mark_hole(int inner, int outer) const {
        const int rows = places[outer] - places[inner];
        if (rows < 2 || rows > longest_hole + 1) return;
        if (chamber.slice(places[inner]) != chamber.slice(places[outer])) return;
        const float* x = &chamber.row_x[chamber.row(places[inner])];
        const Point a = points[inner];
        const Point b = points[outer];
        for (int k = 1; k < rows; ++k) {
            const float share = (x[k] - x[0]) / (x[rows] - x[0]);
            near(places[inner] + k, {a.y + share * (b.y - a.y), a.z + share * (b.z - a.z)},
                 [&](int other, float /*distance2*/) { intrinsic::store(overlapping[other], 1); });
        }
    }

    template <class Visit>
    void near(int place, Point centre, Visit&& visit) const {
        index.around(place, centre, reach, [&](int other) {
            const float dy = (points[other].y - centre.y) / reach.y;
            const float dz = (points[other].z - centre.z) / reach.z;
            if (dy * dy + dz * dz <= 1) visit(other, dy * dy + dz * dz);
        });
    }
};

/// A long track that would be left with too few clusters keeps them all: it is there, however
/// crowded. A short one is then likely to be made of others' clusters, and falls to the final cut.
struct CountClear {
    static constexpr int grain = 64;

    Span<const int> offsets, members, overlapping;
    int least;
    Span<int> counts;

    void operator()(int track) const {
        const Span<const int> own = members.group(offsets, track);
        int clear = 0;
        for (const int cluster : own) clear += !overlapping[cluster];
        counts[track] = clear < least && own.size >= 2 * least ? own.size : clear;
    }
};

struct KeepClear {
    static constexpr int grain = 64;

    Span<const int> offsets, members, overlapping, kept_offsets;
    Span<int> kept;

    void operator()(int track) const {
        const Span<const int> own = members.group(offsets, track);
        const bool all = kept_offsets[track + 1] - kept_offsets[track] == own.size;
        int to = kept_offsets[track];
        for (const int cluster : own) {
            if (all || !overlapping[cluster]) kept[to++] = cluster;
        }
    }
};

}  // namespace gna::tpc_tracking
