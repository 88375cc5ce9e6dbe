#pragma once

// A piece of track as it grows, hit by hit.

#include "transformations/tracking/straws/fitting/drift_filter.device.hpp"

namespace gna::stt {

/// One track as it grows. A copy is a trial: it writes only beyond the original's end.
struct Walk {
    Filter filter;
    int count = 0;
    float score = 0;
    float turned = 0;
    int jumps = 0;
    int latest[3] = {-1, -1, -1};  ///< cells

    static int depth() { return 4; }

    /// A step goes back by less than a tube's radius, so no earlier cell can come again.
    bool has_left(int cell) const { return (cell == latest[1]) | (cell == latest[2]); }
};

inline void reverse(Passage* path, int count) {
    for (int low = 0, high = count - 1; low <= high; ++low, --high) {
        const Passage first = path[low];
        path[low] = path[high].flipped();
        path[high] = first.flipped();
    }
}

/// What all ways to follow a seed have in common.
struct Follower {
    Cells cells;
    Readings readings;
    Scales scales;
    int capacity;  ///< of a path

    /// How a reading lies to the track.
    struct Approach {
        float ahead, distance, variance;

        float chi2(const Reading& at, int side) const {
            return square(distance - float(side) * at.radius) / (variance + at.variance);
        }
    };

    static Approach approach(const Filter& filter, Local p) {
        return {p.u, filter.distance(p), filter.variance_at(p)};
    }

    /// Whether it passes through the tube. Without drift radii, that is the sharper test.
    bool is_inside(const Approach& near, float chi2) const {
        return square(max(0.0F, abs(near.distance) - scales.radius)) <= chi2 * near.variance;
    }

    bool has_cell(const Walk& walk, const Passage* path, int cell) const {
        for (int k = walk.count - 1; k >= 0; --k) {
            if (readings.cell[path[k].reading()] == cell) return true;
        }
        return false;
    }

    bool can_grow(const Walk& walk) const {
        return walk.count < capacity && walk.turned < 1.8F * pi &&
               abs(walk.filter.circle.curvature) * scales.radius < 0.35F;
    }

    void take(Walk& walk, Passage* path, Passage next) const {
        path[walk.count++] = next;
        walk.latest[2] = walk.latest[1], walk.latest[1] = walk.latest[0];
        walk.latest[0] = readings.cell[next.reading()];
        walk.score +=
            walk.filter.take(readings[next.reading()], next.side(), scales.radius, walk.turned);
    }

    /// Goes over the hits so far in the other direction, with little left of what they had told.
    void turn_round(Walk& walk, Passage* path) const {
        const int count = walk.count, jumps = walk.jumps;
        reverse(path, count);
        const Symmetric& c = walk.filter.covariance;
        const float slack = count > 3 ? 16 : 2;
        walk = {
            {walk.filter.circle.reversed(), {slack * c.oo, 0, 0, slack * c.aa, 0, slack * c.bb}}};
        walk.jumps = jumps;
        while (walk.count < count) take(walk, path, path[walk.count]);
    }
};

}  // namespace gna::stt
