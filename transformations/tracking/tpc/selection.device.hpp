#pragma once

// Each cluster goes to the best tracklet that claims it, and what a tracklet keeps is a segment.

#include "transformations/tracking/tpc/chamber.device.hpp"

namespace gna::tpc_tracking {

struct Tracklets {
    Span<const int> offsets, clusters;
    Span<const float> chi2;

    /// Most clusters, then the lowest chi2 (to 20 bits), then the first.
    Key rank(int tracklet) const {
        const int count = min(offsets[tracklet + 1] - offsets[tracklet], 2047);
        const int misfit = int(bits_of(chi2[tracklet]) >> 11 & 0xfffff);
        return tracking::ranking(count << 20 | (0xfffff - misfit), tracklet);
    }
};

struct Claim {
    static constexpr int grain = 64;

    Tracklets tracklets;
    Span<Key> owners;

    void operator()(int tracklet, Atomics atomics) const {
        const Key rank = tracklets.rank(tracklet);
        for (const int cluster : tracklets.clusters.group(tracklets.offsets, tracklet))
            atomics.max(owners[cluster], rank);
    }
};

/// The longest run of a tracklet's own clusters. Those that are scattered along a better tracklet
/// are its mistakes, not a particle.
struct LongestRun {
    static constexpr int grain = 64;

    Tracklets tracklets;
    Span<const Key> owners;
    Span<const int> places;
    Cuts cuts;
    Span<Range> runs;
    Span<int> counts;

    void operator()(int tracklet) const {
        Range best{};
        int most = 0;
        int from = 0;
        int count = 0;
        int last = 0;
        for (int k = tracklets.offsets[tracklet]; k < tracklets.offsets[tracklet + 1]; ++k) {
            const int cluster = tracklets.clusters[k];
            if (!tracking::names(owners[cluster], tracklet)) continue;
            if (!count || places[cluster] - last > cuts.empty_rows + 1) {
                from = k;
                count = 0;
            }
            last = places[cluster];
            if (++count <= most) continue;
            most = count;
            best = {from, k + 1};
        }
        const int credit = min(best.size() - most, int(cuts.shared * float(best.size())));
        runs[tracklet] = best;
        counts[tracklet] = most + credit >= cuts.segment_clusters && most >= 3 ? most : 0;
    }
};

/// Tracklets come search by search, but segments must come event by event.
struct KeySegments {
    Chamber chamber;
    Tracklets tracklets;
    Span<const int> places, kept;
    Span<Key> keys;

    void operator()(int k) const {
        keys[k] = Key(chamber.slice(places[tracklets.clusters[tracklets.offsets[kept[k]]]]));
    }
};

struct WriteSegments {
    static constexpr int grain = 64;

    Chamber chamber;
    Tracklets tracklets;
    Span<const State<float>> states;
    Span<const Key> owners;
    Span<const Range> runs;
    Span<const int> places, kept, offsets;
    Span<int> members;
    Span<State<float>> seeds;
    Span<int> seed_sectors;

    void operator()(int segment) const {
        const int tracklet = kept[segment];
        int to = offsets[segment];
        for (const int cluster : tracklets.clusters.part(runs[tracklet].from, runs[tracklet].to)) {
            if (tracking::names(owners[cluster], tracklet)) members[to++] = cluster;
        }
        seeds[segment] = states[tracklet];
        seed_sectors[segment] = chamber.sector(places[members[offsets[segment]]]);
    }
};

}  // namespace gna::tpc_tracking
