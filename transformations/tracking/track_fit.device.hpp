#pragma once

// Where each track starts, and its helix there. A particle that curls passes the tubes outwards and
// inwards, perhaps in several pieces, and only the first tube shows the momentum that it came with.

#include "transformations/tracking/slowing.device.hpp"

namespace gna::stt {

struct CountSkewed {
    Readings readings;
    Span<const int> owner;
    Span<int> counts;

    void operator()(int i, Atomics atomics) const {
        if (!readings.is_axial(i) && owner[i] >= 0) atomics.add(counts[owner[i]], 1);
    }
};

/// A piece as the start of its track.
struct Start {
    Fit fit;
    Slope line;
    float cost;  ///< -2 log of its likelihood to be that, up to a constant
};

struct FitStarts {
    static constexpr int grain = 32;
    static constexpr int block_size = 64;

    /// Up to this ratio of the variances from scattering and from the radii, the drift fit is about
    /// as good as the filter.
    static constexpr float stiff = 2;
    /// Of the point where primaries start, as a helix sees it through the detectors further in; cm.
    static constexpr float vertex_xy = 0.15F, vertex_z = 3;
    /// From this distance on, in cm, a track is as likely a secondary.
    static constexpr float displaced_xy = 8, displaced_z = 40;

    Readings readings;
    Span<const Claim> claims;
    Pieces pieces;
    Span<const int> offsets, members, skewed, leader;
    Span<const Fit> fits;
    Span<const Slope> lines;
    Span<const float> field;
    float material, radius, outer;
    Span<Start> starts;
    Span<Key> best;

    /// Whether the circle turns back before it has left the tubes far behind.
    bool curls(const Fit& fit) const {
        const float inside = fit.circle.distance(fit.circle.local(0, 0)) * fit.circle.curvature;
        return 2 - inside < 1.1F * outer * abs(fit.circle.curvature);
    }

    /// Student's t with two degrees of freedom, on a floor of secondaries.
    static float vertex_cost(float miss, float variance, float displaced) {
        const float far = min(square(miss), square(displaced));
        return 3 * rough_log(variance + far) - 3 * rough_log(variance + square(displaced));
    }

    Start start_of(const Tracer& tracer, const Flight& flight, const Traced& traced,
                   int along) const {
        const Fit& drift = tracer.fit;
        const Circle first = traced.filter.circle.reversed();
        const Circle middle = first.moved_to(drift.circle.x, drift.circle.y);
        const float behind = float(along) * (along > 0 ? drift.first : drift.last);
        Start start{{middle, traced.filter.covariance, behind, behind + drift.last - drift.first,
                     traced.chi2, drift.count},
                    tracer.line,
                    0};
        start.line.tan_lambda *= float(along);

        const Circle& back = traced.filter.circle;
        const Local axis = back.local(0, 0);
        const float variance =
            traced.filter.covariance.along(Change::lever(back, axis)) + square(vertex_xy);
        start.cost = vertex_cost(back.distance(axis), variance, displaced_xy);
        if (start.line.count > 3) {
            const float z0 = start.line.z0 + start.line.tan_lambda * (behind - back.arc(axis));
            start.cost += vertex_cost(z0, square(vertex_z), displaced_z) + 6;
        }
        // Most particles fly outwards at first, and start further in than they end.
        const Reading& from = flight[0];
        const Reading& to = flight[flight.own.size - 1];
        if (axis.u < 0) start.cost += 3;
        const float inwards = sqrt(square(from.x) + square(from.y)) - sqrt(square(to.x) + square(to.y));
        start.cost += max(-2.0F, min(2.0F, inwards / (4 * radius)));
        return start;
    }

    Start fit(int piece) const {
        const Span<const int> own = members.group(offsets, piece);
        const Tracer tracer{{field[0], material}, fits[piece], lines[piece], radius, skewed[piece]};
        const Fit& drift = tracer.fit;
        Start start{drift, tracer.line, 0};
        if (!drift.is_valid()) return start;

        // An even scatterer of length L gives a fitted curvature the variance 10/7 theta^2 / L^2.
        const Straggling each = tracer.medium.tube(drift.circle.curvature, tracer.line);
        const float tubes = float(own.size + tracer.skewed);
        const float blur =
            tubes * (10.0F / 7 * each.angle / square(max(radius, drift.last - drift.first)) +
                     each.bend / 3) +
            square(0.5F * tubes * each.loss * drift.circle.curvature);
        start.fit.covariance.bb += blur;
        const bool returns = curls(drift);
        if (!claims[own[0]].side || (!returns && blur <= stiff * drift.covariance.bb)) return start;

        const Flight outwards{readings, claims, own, direction(readings, own, drift.circle)};
        const Reading& end = outwards[own.size - 1];
        Traced forth = tracer.trace(outwards, drift.circle.moved_to(end.x, end.y).reversed(), 1);
        if (!forth.is_sound(radius)) return start;
        const bool displaced = abs(drift.circle.distance(drift.circle.local(0, 0))) > displaced_xy;
        if (!returns && !displaced) return start_of(tracer, outwards, forth, 1);

        // Each run starts where the other has ended.
        const Flight inwards{readings, claims, own, -outwards.order};
        const Traced back = tracer.trace(inwards, forth.filter.circle.reversed(), -1);
        if (!back.is_sound(radius)) return start_of(tracer, outwards, forth, 1);
        const Traced again = tracer.trace(outwards, back.filter.circle.reversed(), 1);
        if (again.is_sound(radius)) forth = again;
        start = start_of(tracer, outwards, forth, 1);
        Start reverse = start_of(tracer, inwards, back, -1);
        // Only in the right direction does the curvature grow as the energy loss has it.
        start.cost += max(0.0F, forth.chi2 - back.chi2);
        reverse.cost += max(0.0F, back.chi2 - forth.chi2);
        return reverse.cost < start.cost ? reverse : start;
    }

    void operator()(int piece, Atomics atomics) const {
        const bool leads = leader[piece] == piece;
        const bool followed = fits[piece].is_valid() && pieces.score[piece] > 0;
        if (!leads && !(followed && curls(fits[leader[piece]]))) return;
        Start& start = starts[piece] = fit(piece);
        // The scale factor of the Particle Data Group, where chi2 is three deviations too high.
        const float ndf = max(1.0F, start.fit.count - 3);
        if (square(max(0.0F, start.fit.chi2 - ndf)) > 18 * ndf)
            start.fit.covariance.bb *= start.fit.chi2 / ndf;
        const float merit = 1000 - max(-900.0F, min(900.0F, start.cost));
        atomics.max(best[leader[piece]], ranking(int(64 * merit), piece));
    }
};

/// A leader gets the fits of its track's start, and the other pieces keep theirs.
struct TakeStarts {
    Span<const Start> starts;
    Span<const Key> best;
    Span<Fit> fits;
    Span<Slope> lines;

    void operator()(int piece) const {
        if (!best[piece]) return;
        const Start& start = starts[index_of(best[piece])];
        fits[piece] = start.fit;
        lines[piece] = start.line;
    }
};

}  // namespace gna::stt
