#pragma once

// Joins pieces by their hits, where `clone_removal` has compared their circles.

#include "transformations/tracking/straws/following/clones.device.hpp"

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

/// A looper's later turns lie just inside its first. A piece there joins it, unless it has a good
/// start of its own.
struct LinkLaterTurns {
    /// The highest costs of a good start, and of one that later turns are given to.
    static constexpr float good_cost = -45, host_cost = -70;
    /// A steeper particle leaves the tubes within one turn.
    static constexpr float steepest = 1.2F;

    Readings readings;
    Span<const int> offsets, members, leader;
    Pieces pieces;
    Span<const Fit> fits;
    Span<const Start> starts;
    Span<const Key> bids;
    float radius;  ///< of a tube
    Span<int> parent;

    /// Whether it is more curved than the first turn, about parallel to it, and in its outer half.
    bool is_inside(const Circle& first, const Circle& later, Span<const int> own) const {
        const Circle there = first.moved_to(later.x, later.y);
        if (abs(later.curvature) < abs(first.curvature) ||
            abs(there.turned(later.tx, later.ty).v) > 0.5F)
            return false;
        for (const int i : own) {
            const float depth =
                first.distance(first.local(readings[i].x, readings[i].y)) * first.curvature;
            if (depth < -2 * radius * abs(first.curvature) || depth > 0.5F) return false;
        }
        return true;
    }

    void operator()(int piece, Atomics atomics) const {
        const Span<const int> own = members.group(offsets, piece);
        if (leader[piece] != piece || !own.size || !fits[piece].is_valid() ||
            bids[own[own.size / 2]] || starts[piece].cost < good_cost)
            return;
        const Range near = pieces.in_event(pieces.event[piece]);
        for (int k = near.from; k < near.to; ++k) {
            const Start& host = starts[k];
            if (host.cost < host_cost && abs(host.line.tan_lambda) < steepest &&
                is_inside(host.fit.circle, fits[piece].circle, own))
                return atomics.unite(parent, piece, k);
        }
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
    bool with_radius;  ///< without, circles are rougher
    Span<int> parent;

    bool passes(const Fit& fit, const Wire& wire) const {
        const Local p = wire.is_skewed() ? Crossing(fit.circle, wire).nearest(wire)
                                         : fit.circle.local(wire.x, wire.y);
        const float arc = fit.circle.arc(p);
        const float beyond = max(0.0F, max(fit.first - arc, arc - fit.last));
        const bool curls = abs(fit.circle.curvature) * scales.gap > (with_radius ? 0.7F : 0.4F);
        const float width =
            curls ? 3 * scales.radius + 0.05F * beyond : (with_radius ? 1.3F : 2) * scales.radius;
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
