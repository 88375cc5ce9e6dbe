#pragma once

// The cellular automaton: each cluster picks its straightest pair of neighbours, two rows up and
// two down, and links that both ends picked make chains. A particle thus leaves one chain in the
// even rows and one in the odd ones. The first search takes the even rows, and the wide one, among
// the clusters that are left, takes the odd ones.

#include "transformations/tracking/tpc/chamber.device.hpp"

namespace gna::tpc_tracking {

struct Links {
    int up, down;
};

struct Box {
    Point centre, reach;

    bool holds(Point point) const {
        return int(abs(point.y - centre.y) <= reach.y) & int(abs(point.z - centre.z) <= reach.z);
    }
};

/// Where a track from near the origin passes, `dx` further out than its point at `x`.
struct FromOrigin {
    static constexpr int parity = 0;

    float search;

    Box operator()(Point own, float x, float dx) const {
        const float scale = (x + dx) / x;
        return {{own.y * scale, own.z * scale}, {search, search}};
    }
};

/// The same for any track up to a slope, against the rows' normal or the line from the origin.
struct FromAnywhere {
    static constexpr int parity = 1;

    float slope;

    Box operator()(Point own, float x, float dx) const {
        const float half = dx / (2 * x);
        const float reach = slope * abs(dx);
        return {{own.y, own.z + own.z * half}, {reach, reach + abs(own.z * half)}};
    }
};

template <class Search>
struct FindNeighbours {
    static constexpr int batch = 8;
    /// A cluster that would have to look at more gets no links, and its event is marked.
    static constexpr int most_effort = 1 << 16;
    static constexpr int grain = 512;

    Chamber chamber;
    Span<const Point> points;
    Span<const int> places;
    RowIndex index;
    Search search;
    float kink;
    Span<Links> links;
    Span<int> bounded;

    void operator()(int i, Atomics atomics) const {
        links[i] = {-1, -1};
        const int place = places[i];
        const int row = chamber.row(place);
        if (row % 2 != Search::parity || row < 2 || row + 2 >= chamber.row_x.size) return;
        const Point own = points[i];
        const float x = chamber.row_x[row];
        const float up_dx = chamber.row_x[row + 2] - x;
        const float down_dx = chamber.row_x[row - 2] - x;
        const float over_up = 1 / up_dx;
        const float over_down = 1 / down_dx;
        const Box above = search(own, x, up_dx);
        const Box below = search(own, x, down_dx);

        // A batch of lower neighbours meets each upper one at once. A float that is not negative
        // orders as its bits do, so the lowest key is the straightest pair, then the lowest
        // cluster.
        const float limit = kink * kink * (over_up * over_up + over_down * over_down);
        Key best = Key(bits_of(limit) + 1) << 32;
        Links chosen{-1, -1};
        float slope_y[batch] = {}, slope_z[batch] = {};
        int lower[batch] = {};
        int count = 0;
        int effort = 0;
        const auto pair_up = [&] {
            if (effort > most_effort) return;
            float least[batch];
            int upper[batch] = {};
            for (float& square : least) square = 1e30F;
            index.around(place + 2, above.centre, above.reach, [&](int up) {
                const Point point = points[up];
                const Point slope{(point.y - own.y) * over_up, (point.z - own.z) * over_up};
                const float penalty = float(!above.holds(point)) * 1e30F;
#pragma omp simd
                for (int n = 0; n < batch; ++n) {
                    const float dy = slope.y - slope_y[n];
                    const float dz = slope.z - slope_z[n];
                    const float square = dy * dy + dz * dz + penalty;
                    upper[n] += (up - upper[n]) & -int(square < least[n]);  // without a branch
                    least[n] = min(square, least[n]);
                }
                ++effort;
            });
            for (int n = 0; n < count; ++n) {
                const Key key = Key(bits_of(least[n])) << 32 | unsigned(lower[n]);
                chosen.up = key < best ? upper[n] : chosen.up;
                best = min(best, key);
            }
        };
        index.around(place - 2, below.centre, below.reach, [&](int down) {
            const Point point = points[down];
            slope_y[count] = (point.y - own.y) * over_down;
            slope_z[count] = (point.z - own.z) * over_down;
            lower[count] = down;
            count += below.holds(point);
            if (count < batch) return;
            pair_up();
            count = 0;
        });
        if (count) pair_up();
        if (effort > most_effort)
            atomics.max(bounded[chamber.event(place)], 1);
        else if (chosen.up >= 0)
            links[i] = {chosen.up, int(unsigned(best))};
    }
};

struct KeepMutual {
    Span<const Links> links;
    Span<int> next, starts;

    void operator()(int i) const {
        const Links own = links[i];
        const bool up = own.up >= 0 && links[own.up].down == i;
        const bool down = own.down >= 0 && links[own.down].up == i;
        next[i] = up ? own.up : -1;
        starts[i] = up && !down;
    }
};

struct MeasureChains {
    static constexpr int grain = 256;

    Span<const int> starts, next;
    int shortest;
    Span<int> lengths;  ///< 0 if too short

    void operator()(int chain) const {
        int length = 0;
        for (int i = starts[chain]; i >= 0; i = next[i]) ++length;
        lengths[chain] = length >= shortest ? length : 0;
    }
};

/// By sector, and then by the dip. Tracks that follow one another then read the same memory.
struct KeyChains {
    static constexpr int dip_bits = 10;

    Chamber chamber;
    Span<const Point> points;
    Span<const int> places, starts, kept;
    Span<Key> keys;

    void operator()(int k) const {
        const int start = starts[kept[k]];
        const float dip = points[start].z / chamber.row_x[chamber.row(places[start])];
        const int bin =
            Grid::bin((1 + dip / (1 + abs(dip))) * (1 << (dip_bits - 1)), 1 << dip_bits);
        keys[k] = Key(chamber.slice(places[start])) << dip_bits | unsigned(bin);
    }
};

struct MarkHeld {
    Span<const int> held;
    Span<int> spare;

    void operator()(int k, Atomics atomics) const { atomics.min(spare[held[k]], 0); }
};

struct MarkAll {
    Span<int> spare;

    void operator()(int i) const { spare[i] = 1; }
};

/// The clusters that no tracklet holds keep their order, and so their cells.
struct GatherSpare {
    Clusters all;
    Span<const int> numbers;  ///< by cluster: how many spare ones come before it
    Span<Point> points;
    Span<int> places, sources, next;

    void operator()(int i) const {
        next[i] = -1;
        const int k = numbers[i];
        if (numbers[i + 1] == k) return;
        points[k] = all.points[i];
        places[k] = all.places[i];
        sources[k] = i;
    }
};

struct RenumberLinks {
    Span<const int> spare_next, sources;
    Span<int> next;

    void operator()(int k) const {
        if (spare_next[k] >= 0) next[sources[k]] = sources[spare_next[k]];
    }
};

}  // namespace gna::tpc_tracking
