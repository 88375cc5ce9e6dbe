#pragma once

// The results: tracks that are long enough, their clusters, and the events that they trigger.

#include "transformations/tracking/tpc/energy_loss.device.hpp"

namespace gna::tpc_tracking {

enum Status { no_momentum = 1, several_sectors = 2 };

struct Covariance {
    float c[15];
};

struct KeepTracks {
    Chamber chamber;
    Cuts cuts;
    Span<const State<float>> inner;
    Span<const Extent> extents;
    Span<int> counts, track_offsets, entry_offsets;

    void operator()(int k, Atomics atomics) const {
        const float q = abs(inner[k].p[Q]);
        const int least = q > 10  ? cuts.clusters_below_100
                          : q > 5 ? cuts.clusters_below_200
                                  : cuts.clusters;
        counts[k] = extents[k].count >= least ? extents[k].count : 0;
        if (!counts[k]) return;
        atomics.add(track_offsets[chamber.event(extents[k].inner)], 1);
        atomics.add(entry_offsets[chamber.event(extents[k].inner)], counts[k]);
    }
};

struct WriteTracks {
    Chamber chamber;
    Span<const float> field;
    EnergyLoss loss;
    Span<const State<float>> inner, outer;
    Span<const Extent> extents;
    Span<const float> fit_chi2;
    Span<const int> kept;
    float undefined;
    Span<float> alpha, x, y, z, sin_phi, tan_lambda, q_over_pt, pt, chi2;
    Span<Covariance> covariance;
    Span<int> ndf, hits, status;

    void operator()(int track) const {
        const Extent extent = extents[kept[track]];
        const Glance from =
            glance_at(inner[kept[track]], chamber.frame<float>(chamber.sector(extent.inner)));
        const Glance to =
            glance_at(outer[kept[track]], chamber.frame<float>(chamber.sector(extent.turn)));
        const float chord =
            sqrt((to.x - from.x) * (to.x - from.x) + (to.y - from.y) * (to.y - from.y));
        const Corrected corrected = loss(inner[kept[track]], chord, field[0], chamber.row_x[0]);
        const State<float>& state = corrected.inner;
        const bool bent = field[0] != 0;
        alpha[track] = chamber.sectors[chamber.sector(extent.inner)].alpha;
        x[track] = state.x;
        y[track] = state.p[Y];
        z[track] = state.p[Z];
        sin_phi[track] = state.p[SIN];
        tan_lambda[track] = state.p[TAN];
        q_over_pt[track] = bent ? state.p[Q] : undefined;
        pt[track] = bent ? corrected.pt : undefined;
        chi2[track] = fit_chi2[kept[track]];
        for (int i = 0; i < 15; ++i) covariance[track].c[i] = bent || i < at(Q, Y) ? state.c[i] : 0;
        ndf[track] = 2 * extent.count - (bent ? 5 : 4);
        hits[track] = extent.count;
        const bool crosses = chamber.slice(extent.inner) != chamber.slice(extent.outer);
        status[track] = (bent ? 0 : no_momentum) | (crosses ? several_sectors : 0);
    }
};

struct WriteEntries {
    static constexpr int grain = 64;

    Span<const int> kept, starts, member_offsets, members;
    Span<const unsigned char> dropped;
    Span<const int> sources, cluster_offsets, track_offsets;
    Span<int> entry_track, entry_hit;

    void operator()(int track) const {
        const int event = group_of(track_offsets, track);
        const int number = track - track_offsets[event];
        const int first = cluster_offsets[event];
        int to = starts[track];
        for (int k = member_offsets[kept[track]]; k < member_offsets[kept[track] + 1]; ++k) {
            if (dropped[k]) continue;
            entry_track[to] = number;
            entry_hit[to++] = sources[members[k]] - first;
        }
    }
};

struct Trigger {
    Span<const int> offsets;
    Span<const float> pt, threshold;
    Span<int> accepted;

    void operator()(int event) const {
        bool any = false;
        for (const float value : pt.group(offsets, event)) any |= value > threshold[0];
        accepted[event] = any;
    }
};

}  // namespace gna::tpc_tracking
