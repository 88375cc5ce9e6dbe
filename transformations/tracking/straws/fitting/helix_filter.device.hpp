#pragma once

// A Kalman filter for a slow pion's helix: the circle, z and tan lambda, with multiple scattering
// and energy loss in each tube (R. Fruhwirth, Nucl. Instrum. Methods A 262 (1987) 444).

#include "transformations/tracking/straws/fitting/slowing.device.hpp"

namespace gna::stt {

struct HelixFilter : Filter {
    float z, tan_lambda;
    Change with_z, with_dip;  ///< their covariances with the circle
    float zz, zt, tt;         ///< and with one another

    /// Of the distance from a wire that is at `p`, this arc ahead, and that comes to the left by
    /// `rate` for each cm of z.
    float variance_at(Local p, float ahead, float rate) const {
        const Change lever = Change::lever(circle, p);
        const float flat = covariance.along(lever);
        if (rate == 0) return flat;
        const float of_z = fma(ahead, fma(ahead, tt, 2 * zt), zz);
        return fma(rate, fma(rate, of_z, -2 * lever.dot(with_z.plus(ahead, with_dip))), flat);
    }

    /// Moves to such a wire and takes its hit in.
    Innovation update(const Reading& at, int side, float ahead, float rate) {
        const Transport way = predict(at, 0, 0);
        with_dip = way(with_dip);
        with_z = way(with_z).plus(ahead, with_dip);
        z = fma(ahead, tan_lambda, z);
        // The arc is good to about 1%.
        zz += ahead * fma(ahead, tt, 2 * zt) + square(0.01F * ahead * tan_lambda);
        zt = fma(ahead, tt, zt);

        const Change gain = Change{covariance.oo, covariance.oa, covariance.ob}.plus(-rate, with_z);
        const float z_gain = fma(-rate, zz, with_z.offset);
        const float dip_gain = fma(-rate, zt, with_dip.offset);
        const float residual = fma(float(-side), at.radius, way.distance);
        const float weight = 1 / (max(0.0F, fma(-rate, z_gain, gain.offset)) + at.variance);
        correct(at, way, gain, residual, weight);
        const float z_share = z_gain * weight, dip_share = dip_gain * weight;
        z = fma(z_share, residual, z);
        tan_lambda = fma(dip_share, residual, tan_lambda);
        with_z = with_z.plus(-z_share, gain);
        with_dip = with_dip.plus(-dip_share, gain);
        zz = fma(-z_share, z_gain, zz);
        zt = fma(-z_share, dip_gain, zt);
        tt = fma(-dip_share, dip_gain, tt);
        return {residual, weight, way.sine};
    }

    /// The matter of one tube.
    void cross(const Straggling& tube) {
        const float secant_squared = fma(tan_lambda, tan_lambda, 1.0F);
        const float growth = tube.loss * circle.curvature;
        // At a given pT the loss goes as 1 / beta^3, so it tells the dip where no skewed hit does.
        const float per_dip = -3 * growth * (1 - tube.speed) * tan_lambda / secant_squared;
        covariance.ob = fma(per_dip, with_dip.offset, covariance.ob);
        covariance.ab = fma(per_dip, with_dip.angle, covariance.ab);
        covariance.bb += per_dip * fma(per_dip, tt, 2 * with_dip.bend);
        with_z.bend = fma(per_dip, zt, with_z.bend);
        with_dip.bend = fma(per_dip, tt, with_dip.bend);

        // Scattering keeps the momentum, so the curvature changes with the dip. The loss
        // fluctuates.
        covariance.aa += tube.angle;
        covariance.bb += tube.bend + 0.5F * square(growth);
        with_dip.bend += tube.angle * circle.curvature * tan_lambda;
        tt += tube.angle * secant_squared;
        circle.curvature += growth;
    }

    /// Against the flight, with little left of what is known.
    void turn_round() {
        circle = circle.reversed();
        covariance = {0.01F, 0, 0, 0.01F, 0, square(0.3F * circle.curvature)};
        tan_lambda = -tan_lambda;
        with_z = with_dip = {};
        zz = 100, zt = 0, tt = 0.2F;
    }

    /// Forgets z and the dip, and starts anew with a line from z = 0 that has come this far.
    void set_dip(float dip, float variance, float arc, float vertex_variance) {
        tan_lambda = dip, z = dip * arc;
        with_z = with_dip = {};
        tt = variance, zt = variance * arc, zz = fma(zt, arc, vertex_variance);
    }
};

}  // namespace gna::stt
