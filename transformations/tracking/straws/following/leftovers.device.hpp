#pragma once

// Cells that no fit has taken join a piece, without changing its fit.

#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

struct OwnTracklets {
    Readings readings;
    Pieces pieces;
    Span<const int> tracklet;
    Span<Key> of_tracklet;

    void operator()(int i, Atomics atomics) const {
        const int piece = pieces.owner[i];
        if (piece < 0) return;
        const int cell = readings.cell[i];
        if (tracklet[cell] >= 0) atomics.max(of_tracklet[tracklet[cell]], pieces.rank(piece));
    }
};

/// To the nearest circle that passes through the tube, or else to the piece that has its tracklet.
/// That is worth its mistakes only without drift radii, where circles are vague.
struct JoinLeftovers {
    static constexpr int grain = 512;

    Cells cells;
    Readings readings;
    Span<const Wire> wires;
    Pieces pieces;
    Span<const Fit> fits;
    Span<const Slope> lines;
    Span<const int> tracklet;
    Span<const Key> of_tracklet;
    Scales scales;
    bool by_tracklet;
    Span<int> owner;

    /// Of the wire from the track.
    float distance(int piece, const Wire& wire) const {
        const Fit& fit = fits[piece];
        const Slope& line = lines[piece];
        Local p = fit.circle.local(wire.x, wire.y);
        if (wire.is_skewed()) {
            const Crossing crossing(fit.circle, wire);
            p = crossing.nearest(wire);
            if (abs(fit.circle.power(p)) > 2 * scales.radius) return 1e30F;
            p = crossing.point(line.z0 + line.tan_lambda * fit.circle.arc(p) - wire.z);
        }
        if (abs(fit.circle.power(p)) > 2 * scales.radius) return 1e30F;
        const float arc = fit.circle.arc(p);
        const float reach = wire.is_skewed() ? scales.gap / 2 : 6 * scales.radius;
        if (arc < fit.first - reach || arc > fit.last + reach) return 1e30F;
        return fit.circle.distance(p);
    }

    void operator()(int cell) const {
        const Range own = readings.of(cell);
        bool taken = false;
        for (int i = own.from; i < own.to; ++i) taken |= (owner[i] = pieces.owner[i]) >= 0;
        if (taken) return;
        const Wire& wire = wires[cells.tube[cell]];
        const Range near = pieces.in_event(cells.event[cell]);
        int piece = tracklet[cell] < 0 || !by_tracklet ? -1 : index_of(of_tracklet[tracklet[cell]]);
        float least = scales.radius;
        for (int k = near.from; k < near.to; ++k) {
            if (!fits[k].is_valid() || (wire.is_skewed() && lines[k].count == 0)) continue;
            if (const float d = abs(distance(k, wire)); d < least) least = d, piece = k;
        }
        int best = own.from;
        for (int i = best + 1; i < own.to; ++i) {
            if (abs(readings[i].radius - least) < abs(readings[best].radius - least)) best = i;
        }
        owner[best] = piece;
    }
};

}  // namespace gna::stt
