#pragma once

// Joins pieces by their hits, where `clone_removal` has compared their circles.

#include "transformations/tracking/clones.device.hpp"

namespace gna::stt {

/// A piece joins the looper that has passed most of its axial hits, and stays with its clones.
struct LinkLoopers {
    Span<const int> offsets, members, leader;
    Span<const Key> bids;
    Span<int> parent;

    void operator()(int piece, Atomics atomics) const {
        if (leader[piece] != piece) atomics.unite(parent, piece, leader[piece]);
        const Span<const int> own = members.group(offsets, piece);
        if (!own.size) return;
        const Key key = bids[own[own.size / 2]];
        int passed = 0;
        for (const int i : own) passed += bids[i] == key;
        if (key && 3 * passed >= 2 * own.size) atomics.unite(parent, piece, index_of(key));
    }
};

/// A piece that has no circle to trust joins the best one that passes all its hits.
struct LinkWeakPieces {
    static constexpr int grain = 128;
    static constexpr int block_size = 128;

    static constexpr int weak_score = 8 * score_unit;

    Cells cells;
    Readings readings;
    Span<const Wire> wires;
    Pieces pieces;
    Span<const Fit> fits;
    Scales scales;
    Span<int> parent;

    bool passes(const Fit& fit, const Wire& wire) const {
        const Local p = wire.is_skewed() ? Crossing(fit.circle, wire).nearest(wire)
                                         : fit.circle.local(wire.x, wire.y);
        const float arc = fit.circle.arc(p);
        const float beyond = max(0.0F, max(fit.first - arc, arc - fit.last));
        const bool curls = abs(fit.circle.curvature) * scales.gap > 0.7F;
        const float width = curls ? 3 * scales.radius + 0.05F * beyond : 1.3F * scales.radius;
        return (curls || beyond < 0.7F * scales.gap) && abs(fit.circle.distance(p)) < width;
    }

    void operator()(int piece, Atomics atomics) const {
        if (fits[piece].is_valid() && pieces.score[piece] >= weak_score) return;
        // So many of its hits stand for all.
        constexpr int sampled = 16;
        int tubes[sampled];
        int count = 0;
        readings.each_of(cells.in_event(pieces.event[piece]), pieces.owner, piece,
                         [&](int i) { tubes[count++ % sampled] = cells.tube[readings.cell[i]]; });
        count = min(count, sampled);
        const Range near = pieces.in_event(pieces.event[piece]);
        int host = piece;
        for (int k = near.from; k < near.to && count; ++k) {
            if (pieces.rank(k) <= pieces.rank(host) || !fits[k].is_valid()) continue;
            int passed = 0;
            while (passed < count && passes(fits[k], wires[tubes[passed]])) ++passed;
            if (passed == count) host = k;
        }
        if (host != piece) atomics.unite(parent, piece, host);
    }
};

/// For each piece, its hits in tubes that have several.
struct CountRepeats {
    Readings readings;
    Span<const int> owner;
    Span<int> repeats;

    void operator()(int i, Atomics atomics) const {
        if (owner[i] >= 0 && readings.of(readings.cell[i]).size() > 1)
            atomics.add(repeats[owner[i]], 1);
    }
};

/// An electron that spirals along z fires the same tubes again and again, and following finds
/// several pieces in that tangle. A piece joins the one that it is entangled with.
struct LinkTangles {
    static constexpr int grain = 256;
    static constexpr int block_size = 128;

    /// So many other pieces are told apart.
    static constexpr int most = 6;
    /// For each of its hits, a piece has so many repeats and so many contacts at least.
    static constexpr float repeated_share = 0.85F, contact_share = 0.7F;
    /// The repeats of the piece that it joins.
    static constexpr int least_host = 8;

    Cells cells;
    Readings readings;
    Pieces pieces;
    Span<const int> repeats;
    Span<int> parent;

    void operator()(int piece, Atomics atomics) const {
        if (repeats[piece] < 3) return;
        int others[most], contacts[most];
        int count = 0, hits = 0, total = 0;
        const auto touch = [&](int cell) {
            const Range there = readings.of(cell);
            for (int i = there.from; i < there.to && there.size() > 1; ++i) {
                const int other = pieces.owner[i];
                if (other < 0 || other == piece) continue;
                int k = 0;
                while (k < count && others[k] != other) ++k;
                if (k == most) continue;
                if (k == count) others[count] = other, contacts[count++] = 0;
                ++contacts[k], ++total;
            }
        };
        readings.each_of(cells.in_event(pieces.event[piece]), pieces.owner, piece, [&](int i) {
            ++hits;
            if (readings.of(readings.cell[i]).size() < 2) return;
            touch(readings.cell[i]);
            for (const int cell : cells.linked_to(readings.cell[i])) touch(cell);
        });
        int best = 0;
        for (int k = 1; k < count; ++k) best = contacts[k] > contacts[best] ? k : best;
        if (count && float(repeats[piece]) >= repeated_share * float(hits) &&
            float(total) >= contact_share * float(hits) && repeats[others[best]] >= least_host)
            atomics.unite(parent, piece, others[best]);
    }
};

}  // namespace gna::stt
