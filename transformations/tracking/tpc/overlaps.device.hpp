#pragma once

// Where the charges of two particles overlap, neither a cluster's position nor its owner is
// certain. Each cluster of a track gets a risk, the chance in percent that another particle made
// it, and the track gives up its riskiest ones. The risks are those of MpdRoot's cluster finder.

#include "transformations/tracking/tpc/chamber.device.hpp"

namespace gna::tpc_tracking {

/// Distances are in units of `overlap_y` and `overlap_z`.
struct Overlaps {
    /// Within this, two particles leave one cluster.
    static constexpr float core = 0.5F;
    /// Beyond this, they do not touch.
    static constexpr float apart = 1.8F;
    /// Of a cluster that is all that another track can have left in its row.
    static constexpr int merged = 50;

    Span<const Point> points;
    RowIndex index;
    Point unit;
    Span<const int> owners;  ///< by cluster: 1 more than its track, or 0
    Span<int> risks;         ///< by cluster

    static int risk_at(float distance2) {
        const float nearness = 1 - distance2 / (apart * apart);
        return int(27 * nearness * nearness);
    }

    /// Calls `visit(cluster, its squared distance)`.
    template <class Visit>
    void near(int place, Point centre, Visit&& visit) const {
        const Point scale{1 / unit.y, 1 / unit.z};
        index.around(place, centre, {apart * unit.y, apart * unit.z}, [&](int other) {
            const float dy = (points[other].y - centre.y) * scale.y;
            const float dz = (points[other].z - centre.z) * scale.z;
            if (dy * dy + dz * dz < apart * apart) visit(other, dy * dy + dz * dz);
        });
    }

    /// A track passes here and has no cluster.
    void mark_passage(int track, int place, Point centre, Atomics atomics) const {
        near(place, centre, [&](int other, float distance2) {
            if (owners[other] == track + 1) return;
            atomics.max(risks[other], distance2 < core * core ? merged : risk_at(distance2));
        });
    }
};

struct NameOwners {
    static constexpr int grain = 256;

    Span<const int> offsets, members;
    Span<int> owners;

    void operator()(int track) const {
        for (const int cluster : members.group(offsets, track)) owners[cluster] = track + 1;
    }
};

struct MarkAlongTracks {
    static constexpr int grain = 64;
    static constexpr int longest_hole = 10;
    /// A cluster this near, and on no track, is mostly a piece of the track's own charge.
    static constexpr float split = 0.7F;
    static constexpr int split_risk = 6;

    Chamber chamber;
    Span<const int> places;
    Overlaps overlaps;
    Span<const int> offsets, members;

    void operator()(int track, Atomics atomics) const {
        int before = -1;
        for (const int cluster : members.group(offsets, track)) {
            int risk = 0;
            overlaps.near(places[cluster], overlaps.points[cluster],
                          [&](int other, float distance2) {
                              const int owner = overlaps.owners[other];
                              if (owner == track + 1) return;
                              const bool piece = !owner && distance2 < split * split;
                              risk = max(risk, piece ? split_risk : Overlaps::risk_at(distance2));
                          });
            if (risk) atomics.max(overlaps.risks[cluster], risk);
            if (before >= 0) mark_hole(track, before, cluster, atomics);
            before = cluster;
        }
    }

    void mark_hole(int track, int inner, int outer, Atomics atomics) const {
        const int rows = places[outer] - places[inner];
        if (rows < 2 || rows > longest_hole + 1) return;
        if (chamber.slice(places[inner]) != chamber.slice(places[outer])) return;
        const float* x = &chamber.row_x[chamber.row(places[inner])];
        const Point a = overlaps.points[inner];
        const Point b = overlaps.points[outer];
        for (int k = 1; k < rows; ++k) {
            const float share = (x[k] - x[0]) / (x[rows] - x[0]);
            const Point centre{a.y + share * (b.y - a.y), a.z + share * (b.z - a.z)};
            overlaps.mark_passage(track, places[inner] + k, centre, atomics);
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
    Span<const int> track_of;

    void operator()(int end, Atomics atomics) const {
        const int segment = end / 2;
        const int step = end % 2 ? 1 : -1;
        if (!extents[segment].count) return;
        State<float> state = step > 0 ? outer[segment] : inner[segment];
        Guide<float> guide = guide_of(state);
        const int start = step > 0 ? extents[segment].turn : extents[segment].inner;
        const int rows = chamber.row_x.size;
        const int wedges = chamber.sectors.size / 2;
        const float core = Overlaps::core * overlaps.unit.y;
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
            overlaps.mark_passage(track_of[segment], slice * rows + row, {state.p[Y], state.p[Z]},
                                  atomics);
        }
    }
};

/// Two particles stay close for several rows, so half the risk of each neighbour on the track adds
/// to a cluster's own. A level is a risk of 2%.
struct RisksAlong {
    static constexpr int levels = 32;

    Span<const int> own, risks;

    int level(int k) const {
        const int beside = risks[own[max(k - 1, 0)]] + risks[own[min(k + 1, own.size - 1)]];
        return min((2 * risks[own[k]] + beside) / 4, levels - 1);
    }
};

/// A track keeps its safest clusters while their mean risk is low, or else as few as it needs. If
/// those are doubtful and it is short, it is likely to be made of others' clusters, and keeps none.
struct CountClear {
    static constexpr int grain = 64;
    /// In percent: the mean of those that are kept, the greatest, and a doubtful mean.
    static constexpr float low_risk = 0.7F, high_risk = 12, doubtful_risk = 8;

    Span<const int> offsets, members, risks;
    int least;
    Span<int> counts, worst_kept;

    void operator()(int track) const {
        const RisksAlong along{members.group(offsets, track), risks};
        int census[RisksAlong::levels] = {};
        for (int k = 0; k < along.own.size; ++k) ++census[along.level(k)];
        // One to spare for an outlier, and a third for the lever arm.
        const int needed = max(least + 1, along.own.size / 3);
        int count = 0;
        int level = 0;
        float sum = 0;
        for (; level < RisksAlong::levels; ++level) {
            const float risk = 2 * float(level);
            const float more = sum + risk * float(census[level]);
            const bool safe = risk <= high_risk && more <= low_risk * float(count + census[level]);
            if (count >= needed && !safe) break;
            count += census[level];
            sum = more;
        }
        const bool doubtful = sum > doubtful_risk * float(count) && along.own.size < 2 * least;
        worst_kept[track] = doubtful ? -1 : level - 1;
        counts[track] = doubtful ? 0 : count;
    }
};

struct KeepClear {
    static constexpr int grain = 64;

    Span<const int> offsets, members, risks, worst_kept, kept_offsets;
    Span<int> kept;

    void operator()(int track) const {
        const RisksAlong along{members.group(offsets, track), risks};
        int to = kept_offsets[track];
        for (int k = 0; k < along.own.size; ++k) {
            if (along.level(k) <= worst_kept[track]) kept[to++] = along.own[k];
        }
    }
};

}  // namespace gna::tpc_tracking
