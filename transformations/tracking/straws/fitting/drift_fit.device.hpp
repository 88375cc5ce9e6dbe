#pragma once

// Minimises the sum of (|distance| - radius)^2 / variance over a piece's axial hits.

#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

struct FitDrift {
    static constexpr int grain = 32;
    static constexpr int block_size = 64;
    static constexpr int max_iterations = 8;

    Readings readings;
    Span<const Claim> claims;
    Span<const int> offsets, members;
    Scales scales;
    Span<Fit> fits;

    /// Gauss-Newton. With `sides` of 1 or -1, the first step takes the sides from the claims, as
    /// they are or reversed. Every other step takes the side that the circle passes.
    Fit descend(Span<const int> own, Circle circle, int sides) const {
        Fit fit{circle, {}, 0, 0, 0, 0};
        for (int iteration = 0; iteration < max_iterations; ++iteration, sides = 0) {
            Symmetric normal{};
            Change gradient{};
            float chi2 = 0;
            for (const int i : own) {
                const Reading& at = readings[i];
                const Local p = circle.local(at.x, at.y);
                const float f = circle.power(p);
                const bool left = sides ? sides * claims[i].side > 0 : f > 0;
                // The power of a point at the distance r is r (1 - curvature r / 2).
                const float r = left ? at.radius : -at.radius;
                const float stretch = max(0.25F, fma(-circle.curvature, r, 1.0F));
                const float residual = fma(-r, fma(0.5F, stretch, 0.5F), f);
                const float weight = 1 / (at.variance * stretch * stretch);
                Change lever = Change::lever(circle, p);
                lever.bend -= 0.5F * r * r;
                normal.add(lever, weight);
                const float pull = weight * residual;
                gradient = {fma(pull, lever.offset, gradient.offset),
                            fma(pull, lever.angle, gradient.angle),
                            fma(pull, lever.bend, gradient.bend)};
                chi2 = fma(pull, residual, chi2);
            }
            if (!normal.invert()) break;
            const Change step = normal.times(gradient);
            const float gain = step.dot(gradient);
            circle = circle.changed(step.offset, step.angle, step.bend);
            if (!(abs(circle.curvature) * scales.radius < 1 && chi2 < 1e30F)) break;
            fit = {circle, normal, 0, 0, max(0.0F, chi2 - gain), float(own.size)};
            if (!sides && gain < 0.05F + 1e-3F * chi2) break;
        }
        return fit;
    }

    /// The signed chord grows with the arc, and needs no angle.
    void find_ends(Span<const int> own, Fit& fit) const {
        Local low{}, high{};
        float least = 0, most = 0;
        for (const int i : own) {
            const Local p = fit.circle.local(readings[i].x, readings[i].y);
            const float chord = p.u < 0 ? -p.half_square() : p.half_square();
            if (chord < least) least = chord, low = p;
            if (chord > most) most = chord, high = p;
        }
        fit.first = fit.circle.arc(low);
        fit.last = fit.circle.arc(high);
    }

    /// Of two fits that are about as good, the one that passes nearer to the beam axis is likelier.
    float cost(const Fit& fit) const {
        const float miss = abs(fit.circle.distance(fit.circle.local(0, 0)));
        return fit.chi2 + 3 * miss / (miss + 4 * scales.radius);
    }

    Fit fit(Span<const int> own) const {
        if (!own.size) return Fit::none();
        Moments moments{};
        for (const int i : own) moments.add(readings[i].x, readings[i].y);
        const RiemannFit wires = riemann_fit(moments);
        const Circle start = wires.circle;
        Fit best{start, {}, 0, 0, 0, 0};
        const auto attempt = [&](const Circle& from, int sides) {
            const Fit other = descend(own, from, sides);
            if (other.is_valid() && (!best.is_valid() || cost(other) < cost(best))) best = other;
        };
        if (own.size >= 3) {
            const int sides = claims[own[0]].side ? direction(readings, own, start) : 0;
            attempt(start, sides);
            // Wires in a row cannot tell a track from its mirror image.
            if (sides && (own.size < 12 || wires.variance < square(0.1F * scales.radius)))
                attempt(start, -sides);
            if (!sides || !best.is_valid()) {
                attempt(start.changed(scales.radius / 2, 0, 0), 0);
                attempt(start.changed(-scales.radius / 2, 0, 0), 0);
            }
        }
        if (best.circle.local(0, 0).u > 0) {
            best.circle = best.circle.reversed();
            best.covariance.oa = -best.covariance.oa;
            best.covariance.ab = -best.covariance.ab;
        }
        find_ends(own, best);
        return best;
    }

    void operator()(int piece) const { fits[piece] = fit(members.group(offsets, piece)); }
};

}  // namespace gna::stt
