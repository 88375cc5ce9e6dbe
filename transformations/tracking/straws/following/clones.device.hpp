#pragma once

// Joins the pieces of one particle: those on one circle, and the turns of a spiral.

#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

struct LinkClones {
    static constexpr int grain = 128;
    static constexpr int block_size = 128;

    Pieces pieces;
    Span<const Fit> fits;
    Scales scales;
    bool with_radius;  ///< without, the errors of a circle are rougher
    Span<int> parent;

    /// Whether `b` lies where `a` leads, beyond one of its ends.
    bool continues(const Fit& a, const Fit& b) const {
        const Local p = a.circle.local(b.circle.x, b.circle.y);
        const float arc = a.circle.arc(p);
        const float beyond = max(a.first - arc, arc - a.last);
        if (beyond < 0.3F * (b.last - b.first)) return false;
        // Two particles that leave the axis back to back may share a circle.
        if (arc < a.circle.arc(a.circle.local(0, 0)) &&
            abs(a.circle.distance(a.circle.local(0, 0))) < 6 * scales.radius)
            return false;
        const Circle there = a.circle.moved_to(b.circle.x, b.circle.y);
        const float noise = scattering(a.circle.curvature) * beyond;
        const float offset = a.covariance.along(Change::lever(a.circle, p)) + b.covariance.oo +
                             noise * beyond * beyond / 3 + square(0.1F * scales.radius);
        const float angle =
            a.covariance.along({0, 1, p.u}) + b.covariance.aa + noise + square(0.02F);
        if (offset > square(4 * scales.radius)) return false;
        return square(a.circle.distance(p)) / offset +
                   square(there.turned(b.circle.tx, b.circle.ty).v) / angle <
               (with_radius ? 3 : 7);
    }

    /// Whether both are small circles about nearly one centre.
    bool spirals(const Fit& a, const Fit& b) const {
        const float ka = abs(a.circle.curvature), kb = abs(b.circle.curvature);
        if (min(ka, kb) * scales.gap < 0.6F) return false;
        const float ra = 1 / a.circle.curvature, rb = 1 / b.circle.curvature;
        const float dx = (a.circle.x - ra * a.circle.ty) - (b.circle.x - rb * b.circle.ty);
        const float dy = (a.circle.y + ra * a.circle.tx) - (b.circle.y + rb * b.circle.tx);
        const float tolerance = 0.15F * max(abs(ra), abs(rb)) + 3 * scales.radius;
        return dx * dx + dy * dy < square(tolerance) && abs(abs(ra) - abs(rb)) < tolerance;
    }

    void operator()(int piece, Atomics atomics) const {
        const Fit own = fits[piece];
        if (!own.is_valid()) return;
        const Range near = pieces.in_event(pieces.event[piece]);
        int host = -1;
        for (int k = near.from; k < near.to; ++k) {
            if (pieces.rank(k) <= pieces.rank(piece) || !fits[k].is_valid()) continue;
            if (host >= 0 && pieces.rank(k) < pieces.rank(host)) continue;
            if (spirals(fits[k], own) || continues(fits[k], own)) host = k;
        }
        if (host >= 0) atomics.unite(parent, piece, host);
    }
};

struct RankClones {
    Pieces pieces;
    Span<int> parent, root;
    Span<Key> best;

    void operator()(int piece, Atomics atomics) const {
        root[piece] = atomics.find(parent, piece);
        atomics.max(best[root[piece]], pieces.rank(piece));
    }
};

/// A track is named after its best piece, and has that piece's fits.
struct LeadClones {
    Span<const Key> best;
    Span<int> root_then_leader;

    void operator()(int piece) const {
        root_then_leader[piece] = index_of(best[root_then_leader[piece]]);
    }
};

}  // namespace gna::stt
