#pragma once

// The fit of a piece with multiple scattering and energy loss: a Kalman filter that runs against
// the flight, and so ends with the state in the first tube (R. Fruhwirth, Nucl. Instrum. Methods A
// 262 (1987) 444).

#include "transformations/tracking/matter.device.hpp"
#include "transformations/tracking/straws/fitting/drift_filter.device.hpp"

namespace gna::stt {

/// What one tube does to a pion.
struct Straggling {
    float angle;  ///< the variance of its azimuth
    float bend;   ///< the variance of its curvature, since scattering changes the dip
    float loss;   ///< the share of its momentum that it loses
    float speed;  ///< beta^2
};

struct Medium {
    /// Without a field, every particle is taken to have this pT in GeV/c.
    static constexpr float unknown_pt = 1;
    /// Of a piece without skewed hits.
    static constexpr float usual_tan_lambda = 0.7F;
    /// The relative error of the energy loss. Neither the particle's mass nor its dip is certain.
    static constexpr float loss_error = 0.5F;
    /// A pion that loses this share of its momentum in a tube stops within six. What goes on with
    /// so little momentum is an electron.
    static constexpr float stopping = 0.05F;

    float field;
    float material;  ///< radiation lengths across a tube

    Straggling tube(float curvature, float tan_lambda) const {
        const float bent = float(matter::bending) * abs(field);
        const float pt = field == 0 ? unknown_pt : max(0.002F, bent / max(abs(curvature), 1e-7F));
        const float dip = min(abs(tan_lambda), float(matter::longest_crossing));
        const float secant_squared = fma(dip, dip, 1.0F);
        const float p_squared = pt * pt * secant_squared;
        const float thickness = material * sqrt(secant_squared);
        // dp / p = dE / (beta p)
        const float least_loss = float(matter::loss_per_length) * thickness / sqrt(p_squared);
        float slowness = 1 + square(float(matter::pion_mass)) / p_squared;  // 1 / beta^2
        if (least_loss * slowness * sqrt(slowness) > stopping) slowness = 1;
        const float theta_squared =
            square(float(matter::highland)) * thickness * slowness / p_squared;
        return {theta_squared * secant_squared, theta_squared * square(curvature * dip),
                min(least_loss * slowness * sqrt(slowness), 0.03F), 1 / slowness};
    }
};

/// Of the point where primaries start, as a helix sees it through the detectors further in; in cm.
inline constexpr float vertex_spread = 0.15F;

/// The state in the first tube, pointing against the flight.
struct Traced {
    Filter filter;
    float chi2;

    bool is_sound(float radius) const {
        return abs(filter.circle.curvature) * radius < 1 && filter.covariance.bb > 0 &&
               filter.covariance.bb < 1e30F && chi2 < 1e30F;
    }
};

struct Tracer {
    /// A hit beyond this chi2 counts for less.
    static constexpr float outlier = 12;

    Medium medium;
    float radius;
    float tan_lambda;
    int skewed;  ///< the tubes between the axial hits

    /// A flight lists axial hits in order, and has `size()`, `[k]` and `side(k)`. `circle` is near
    /// its last hit and points against it. It has the covariance `known`, which is used loosely.
    template <class Flight>
    Traced trace(const Flight& flight, const Circle& circle, const Symmetric& known) const {
        const int count = flight.size();
        const auto step_after = [&](int k) {
            return k + 1 < count
                       ? length(flight[k + 1].x - flight[k].x, flight[k + 1].y - flight[k].y)
                       : 0;
        };
        // The skewed tubes lie in the long steps.
        float unseen = 1e-6F;
        for (int k = 0; skewed && k < count; ++k) unseen += max(0.0F, step_after(k) - 4 * radius);
        const float usual = abs(circle.curvature);
        const Symmetric loose{square(radius),        0, 0,
                              0.05F + 50 * known.aa, 0, square(0.3F * usual) + 50 * known.bb};
        Traced result{{circle, loose}, 0};
        Filter& filter = result.filter;
        Straggling each{};
        for (int k = count - 1; k >= 0; --k) {
            Reading at = flight[k];
            const float step = step_after(k);
            const float tubes =
                k + 1 < count ? 1 + float(skewed) * max(0.0F, step - 4 * radius) / unseen : 0;
            const float bend = max(0.5F * usual, min(2 * usual, abs(filter.circle.curvature)));
            if ((count - 1 - k) % 8 == 0) each = medium.tube(bend, tan_lambda);
            const float half_loss = max(0.5F, 1 - 0.5F * tubes * each.loss);
            // The error of the loss is common to all tubes. A random walk of the same end stands
            // in.
            const float drift =
                square(Medium::loss_error * each.loss * bend) * float(count + skewed);
            filter.circle.curvature *= half_loss;

            const Local p = filter.circle.local(at.x, at.y);
            const float per_length = tubes / max(abs(p.u), 0.1F * radius);
            const float expected = filter.covariance.along(Change::lever(filter.circle, p)) +
                                   tubes * each.angle * square(step) / 3 + at.variance;
            const float distance = filter.distance(p);
            int side = -flight.side(k);
            if (square(distance - float(side) * at.radius) > outlier * expected) {
                side = distance > 0 ? 1 : -1;
                at.variance += max(0.0F, square(abs(distance) - at.radius) / outlier - expected);
            }
            result.chi2 +=
                filter.update(at, side, per_length * each.angle, per_length * (each.bend + drift))
                    .chi2();
            filter.circle.curvature *= half_loss;
        }
        return result;
    }
};

}  // namespace gna::stt
