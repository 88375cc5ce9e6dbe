#pragma once

// Each track's helix in its first tube, with errors that include multiple scattering.

#include "transformations/tracking/straws/fitting/slowing.device.hpp"

namespace gna::stt {

struct CountSkewed {
    Readings readings;
    Span<const int> owner;
    Span<int> counts;

    void operator()(int i, Atomics atomics) const {
        if (!readings.is_axial(i) && owner[i] >= 0) atomics.add(counts[owner[i]], 1);
    }
};

/// A piece's axial hits, as a flight for `Tracer`.
struct PieceFlight {
    Readings readings;
    Span<const Claim> claims;
    Span<const int> own;
    Fit fit;
    int along;  ///< 1 if it flies as the drift fit points, and else -1
    int order = along * direction(readings, own, fit.circle);

    int size() const { return own.size; }
    int at(int k) const { return own[order > 0 ? k : own.size - 1 - k]; }
    const Reading& operator[](int k) const { return readings[at(k)]; }

    /// A circle that touches all hits knows their sides better than following did.
    int side(int k) const {
        if (fit.chi2 > 3 * fit.count) return order * claims[at(k)].side;
        return fit.circle.power(fit.circle.local((*this)[k].x, (*this)[k].y)) > 0 ? along : -along;
    }
};

struct FitStarts {
    static constexpr int grain = 32;
    static constexpr int block_size = 64;

    /// Up to this ratio of the variances from scattering and from the radii, the drift fit is about
    /// as good as the filter.
    static constexpr float stiff = 3;
    /// From this distance to the beam axis on, in cm, a track is no primary.
    static constexpr float displaced = 8;

    Readings readings;
    Span<const Claim> claims;
    Pieces pieces;
    Span<const int> offsets, members, skewed, leader;
    Span<const Fit> fits;
    Span<const Slope> lines;
    Span<const float> field;
    Tubes tubes;
    Span<Start> starts;  ///< at first, those of the loopers
    Span<Key> best;

    /// Its cost is -2 log of how likely a track starts so, up to a constant.
    Start start_of(const PieceFlight& flight, const Traced& traced, Slope line) const {
        const Fit& drift = flight.fit;
        const Circle middle =
            traced.filter.circle.reversed().moved_to(drift.circle.x, drift.circle.y);
        const float first = flight.along > 0 ? drift.first : -drift.last;
        line.tan_lambda *= float(flight.along);
        // Most particles fly outwards at first, and start further in than they end.
        const Reading& from = flight[0];
        const Reading& to = flight[flight.size() - 1];
        const float inwards = (length(from.x, from.y) - length(to.x, to.y)) / tubes.scales.radius;
        const float cost =
            (traced.filter.circle.local(0, 0).u < 0 ? 3 : 0) + max(-2.0F, min(2.0F, inwards / 4));
        return {{middle, traced.filter.covariance, first, first + drift.last - drift.first,
                 traced.chi2, drift.count},
                line,
                cost};
    }

    Start fit(int piece) const {
        const Span<const int> own = members.group(offsets, piece);
        const Fit& drift = fits[piece];
        const Slope& line = lines[piece];
        Start start{drift, line, 0};
        if (!drift.is_valid()) return start;
        const float radius = tubes.scales.radius;
        const Tracer tracer{{field[0], tubes.material},
                            radius,
                            line.count > 3 ? line.tan_lambda : Medium::usual_tan_lambda,
                            skewed[piece]};

        // An even scatterer of length L gives a fitted curvature the variance 10/7 theta^2 / L^2.
        const Straggling each = tracer.medium.tube(drift.circle.curvature, tracer.tan_lambda);
        const float crossed = float(own.size + tracer.skewed);
        const float span = max(radius, drift.last - drift.first);
        const float blur = crossed * (10.0F / 7 * each.angle / square(span) + each.bend / 3) +
                           square(0.5F * crossed * each.loss * drift.circle.curvature);
        start.fit.covariance.bb += blur;
        if (!claims[own[0]].side || blur <= stiff * drift.covariance.bb) return start;

        const PieceFlight outwards{readings, claims, own, drift, 1};
        const Reading& end = outwards[own.size - 1];
        const Traced forth = tracer.trace(outwards, drift.circle.moved_to(end.x, end.y).reversed(),
                                          drift.covariance);
        if (!forth.is_sound(radius)) return start;
        start = start_of(outwards, forth, line);
        if (abs(drift.circle.distance(drift.circle.local(0, 0))) < displaced) return start;

        const PieceFlight inwards{readings, claims, own, drift, -1};
        const Traced back = tracer.trace(inwards, forth.filter.circle.reversed(), drift.covariance);
        if (!back.is_sound(radius)) return start;
        const Start reverse = start_of(inwards, back, line);
        // Only in the right direction does the curvature grow as the energy loss has it.
        return reverse.cost + back.chi2 < start.cost + forth.chi2 ? reverse : start;
    }

    void operator()(int piece, Atomics atomics) const {
        Start& start = starts[piece];
        if (!start.fit.is_valid()) {
            if (leader[piece] != piece) return;
            start = fit(piece);
        }
        // The scale factor of the Particle Data Group, where chi2 is three deviations too high.
        const float ndf = max(1.0F, start.fit.count - 3);
        if (square(max(0.0F, start.fit.chi2 - ndf)) > 18 * ndf)
            start.fit.covariance.bb *= start.fit.chi2 / ndf;
        atomics.max(best[leader[piece]], ranking(int(score_unit * (8 - start.cost)), piece));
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
