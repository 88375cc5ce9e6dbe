#pragma once

// A cluster is a connected set of cells. One in which nothing was followed becomes one piece: a
// tight spiral, or skewed hits alone.

#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

struct UniteClusters {
    Span<const Ends> ends;
    Span<const int> tracklet_roots, blob_roots;
    Span<int> parent;

    void operator()(int tracklet, Atomics atomics) const {
        for (const int blob : ends[tracklet].blob) {
            if (blob >= 0) atomics.unite(parent, tracklet_roots[tracklet], blob_roots[blob]);
        }
    }
};

/// A cluster is known by its lowest cell.
struct SizeClusters {
    Span<int> parent, cluster, sizes;

    void operator()(int cell, Atomics atomics) const {
        atomics.add(sizes[cluster[cell] = atomics.find(parent, cell)], 1);
    }
};

struct DropClaimedClusters {
    Span<const Claim> claims;
    Span<const int> cell_of, cluster;
    Span<int> sizes;

    void operator()(int i) const {
        if (!claims[i].is_free()) intrinsic::store(sizes[cluster[cell_of[i]]], 0);
    }
};

struct ClaimClusters {
    static constexpr int least_cells = 5;

    Readings readings;
    Span<const int> cluster, sizes;
    Span<Claim> claims;

    void operator()(int cell) const {
        const int root = cluster[cell];
        if (sizes[root] < least_cells) return;
        claims[readings.of(cell).from] = {(root + 1) * max_passes - 1, 0, cell - root, 0};
    }
};

}  // namespace gna::stt
