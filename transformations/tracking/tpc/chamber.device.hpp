#pragma once

// What the stages of the TPC tracker share: the cuts, and clusters sorted into each row's grid.

#include "transformations/tracking/ranking.device.hpp"
#include "transformations/tracking/tpc/kalman.device.hpp"

namespace gna::tpc_tracking {

using tracking::Key;
using tracking::Range;

/// docs/tpc-tracking.md describes each.
struct Cuts {
    float error_y = 0.08F, error_z = 0.15F, angle_error = 0.15F, edge_error = 0.5F, edge_width = 2;
    float radiation_length = 12000, mass = 0.13957F;
    float search = 3, kink = 6;
    float wide_slope = 3.5F, wide_kink = 1.5F;
    float window = 3.5F, widest_window = 1.41421356F;
    float shared = 0.1F;
    float merge_window = 3.5F, merge_slack = 1;
    float overlap_y = 2, overlap_z = 3;
    float outlier_chi2 = 12;
    int chain_clusters = 3, empty_rows = 4, segment_clusters = 6, merge_rows = 2;
    int clusters = 10, clusters_below_200 = 10, clusters_below_100 = 10;
};

struct Point {
    float y, z;
};

struct Sector {
    float cos, sin, alpha;
    float edge;  ///< |y| / x at its sides
};

/// The cells of a row, with y running fastest. The outermost ones have no end.
struct Grid {
    float y0, z0, per_y, per_z;
    int ny, nz, first;

    static int bin(float place, int count) { return int(min(max(0.F, place), float(count - 1))); }
    int bin_y(float y) const { return bin((y - y0) * per_y, ny); }
    int bin_z(float z) const { return bin((z - z0) * per_z, nz); }
    int cell(Point point) const { return first + bin_z(point.z) * ny + bin_y(point.y); }
};

/// A place is a row of a sector in an event: (event * sectors + sector) * rows + row.
struct Chamber {
    Span<const float> row_x;
    Span<const Sector> sectors;

    int row(int place) const { return int(unsigned(place) % unsigned(row_x.size)); }
    int slice(int place) const { return int(unsigned(place) / unsigned(row_x.size)); }
    int sector(int place) const { return slice(place) % sectors.size; }
    int event(int place) const { return slice(place) / sectors.size; }

    template <class Real>
    Frame<Real> frame(int sector) const {
        return {sectors[sector].cos, sectors[sector].sin};
    }
};

/// In order of place, cell, z and y, and so whatever the order of the input.
struct Clusters {
    Span<const Point> points;
    Span<const Point> variances;  ///< empty unless the input has errors
    Span<const int> places;
};

struct RowIndex {
    Span<const Grid> grids;
    Span<const int> cell_offsets;

    /// Calls `visit` for the clusters of all cells that a window touches, in rising order.
    template <class Visit>
    void around(int place, Point centre, Point reach, Visit&& visit) const {
        const Grid grid = grids[place];
        const int low = grid.first + grid.bin_y(centre.y - reach.y);
        const int high = grid.first + grid.bin_y(centre.y + reach.y) + 1;
        const int last = grid.bin_z(centre.z + reach.z);
        for (int line = grid.bin_z(centre.z - reach.z); line <= last; ++line) {
            const int end = cell_offsets[high + line * grid.ny];
            for (int k = cell_offsets[low + line * grid.ny]; k < end; ++k) visit(k);
        }
    }
};

/// Of a fit: the places of its innermost and outermost clusters and of the state `outer`, and how
/// many clusters it kept.
struct Extent {
    int inner, outer, turn, count;
};

/// An end of a track, as much of it as rules most joints out.
struct Glance {
    float x, y, z, tan, tan_variance;  ///< x and y are global
};

inline Glance glance_at(const State<float>& state, Frame<float> frame) {
    return {state.x * frame.cos - state.p[Y] * frame.sin,
            state.x * frame.sin + state.p[Y] * frame.cos, state.p[Z], state.p[TAN],
            state.c[at(TAN, TAN)]};
}

/// Variances for clusters that bring none. A cluster spreads along an inclined track, and at the
/// side of a sector it lacks some of its pads.
template <class V>
void expect_errors(Measurement<V>& m, V x, V y, const Guide<V>& guide, const Cuts& cuts,
                   float edge) {
    const V sin2 = guide.sin * guide.sin;
    const V spread =
        cuts.angle_error * cuts.angle_error / (sin2 < 0.98F ? 1.F - sin2 : V{} + 0.02F);
    const auto at_side = (y < 0.F ? -y : y) > x * edge - cuts.edge_width;
    m.vy = cuts.error_y * cuts.error_y + spread * sin2 +
           (at_side ? V{} + cuts.edge_error * cuts.edge_error : V{});
    m.vz = cuts.error_z * cuts.error_z + spread * guide.tan * guide.tan;
}

}  // namespace gna::tpc_tracking
