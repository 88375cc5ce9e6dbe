#pragma once

// A Kalman filter for a circle that touches drift circles.

#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

/// To 0.03, which is enough for a score.
inline float rough_log(float x) { return float(int(bits_of(x))) * 8.2629583e-8F - 87.99F; }

/// A reading and the side of its wire, in one int.
struct Passage {
    int code;

    static Passage of(int reading, bool left) { return {2 * reading + left}; }
    int reading() const { return code >> 1; }
    int side() const { return code & 1 ? 1 : -1; }
    Passage flipped() const { return {code ^ 1}; }
};

struct Filter {
    Circle circle;
    Symmetric covariance;

    /// Of the circle's distance from `p`, with the scattering on the way.
    float variance_at(Local p) const {
        return covariance.along(Change::lever(circle, p)) +
               scattering(circle.curvature) * abs(p.u) * p.half_square() * (2.0F / 3);
    }

    /// Of a wire near the circle, by the series of Circle::distance.
    float distance(Local p) const {
        const float f = circle.power(p);
        const float h = 0.5F * circle.curvature * f;
        return fma(f * h, fma(h, fma(h, 5.0F, 2.0F), 1.0F), f);
    }

    /// The way to the point that is nearest to a wire.
    struct Transport {
        float distance;        ///< of the wire
        float sine, cosine;    ///< of the turn
        Change offset, angle;  ///< their derivatives by the state before

        Change operator()(const Change& c) const { return {offset.dot(c), angle.dot(c), c.bend}; }
    };

    struct Innovation {
        float residual;
        float weight;  ///< 1 / its variance
        float sine;    ///< of the turn on the way

        float chi2() const { return abs(residual * residual * weight); }
    };

    /// Moves the covariance to a hit. In each cm on the way, the direction and the curvature gain
    /// the two variances. Each hit waits for the one before, so series and one Newton step stand in
    /// for roots, here and in `correct`.
    Transport predict(const Reading& at, float angle_noise, float bend_noise) {
        const Local wire = circle.local(at.x, at.y);
        const float k = circle.curvature;
        const float d = distance(wire);
        const float stretch = 1 / max(0.25F, fma(-k, d, 1.0F));
        const float u = wire.u * stretch;
        const float sine = k * u;
        const float cosine = fma(-k, wire.v, 1.0F) * stretch;
        const Change offset{cosine, u, Local{u, fma(-d, cosine, wire.v)}.half_square()};
        const Change angle{-k * sine, cosine, u};
        const Change first = covariance.times(offset);
        const Change second = covariance.times(angle);
        const float noise = angle_noise * abs(u);
        covariance = {fma(noise * u, u * (1.0F / 3), offset.dot(first)),
                      fma(noise, 0.5F * u, angle.dot(first)),
                      first.bend,
                      angle.dot(second) + noise,
                      second.bend,
                      fma(bend_noise, abs(u), covariance.bb)};
        return {d, sine, cosine, offset, angle};
    }

    /// Moves the circle after it. `gain` has the covariances with the hit's residual.
    void correct(const Reading& at, const Transport& way, const Change& gain, float residual,
                 float weight) {
        const float pull = residual * weight;
        const float tx = fma(circle.tx, way.cosine, -circle.ty * way.sine);
        const float ty = fma(circle.ty, way.cosine, circle.tx * way.sine);
        const float shift = fma(gain.offset, pull, -way.distance);
        const float turn = max(-0.5F, min(0.5F, gain.angle * pull));
        const float ux = fma(-turn, ty, tx);
        const float uy = fma(turn, tx, ty);
        const float excess = min(1.0F, fma(ux, ux, fma(uy, uy, -1.0F)));
        const float unit = fma(excess, fma(excess, 0.375F, -0.5F), 1.0F);
        circle = {fma(-shift, ty, at.x), fma(shift, tx, at.y), ux * unit, uy * unit,
                  fma(gain.bend, pull, circle.curvature)};
        covariance.add(gain, -weight);
    }

    /// Moves to an axial hit and takes it in.
    Innovation update(const Reading& at, int side, float angle_noise, float bend_noise) {
        const Transport way = predict(at, angle_noise, bend_noise);
        const float residual = fma(float(-side), at.radius, way.distance);
        const float weight = 1 / (covariance.oo + at.variance);
        correct(at, way, {covariance.oo, covariance.oa, covariance.ob}, residual, weight);
        return {residual, weight, way.sine};
    }

    /// The log of how much likelier a hit is on a track than by chance in a tube of this radius.
    static float evidence(const Reading& at, float radius, float weight, float chi2) {
        const float sharpness = weight * fma(20.0F, at.variance, radius * radius);
        return 1 + 0.5F * (rough_log(abs(sharpness)) - min(16.0F, chi2));
    }

    /// An update for a particle of unknown momentum and direction of flight. Returns the evidence.
    float take(const Reading& at, int side, float radius, float& turned) {
        const float k = circle.curvature;
        const Innovation step = update(at, side, scattering(k), square(0.01F * k));
        turned += abs(step.sine);
        return evidence(at, radius, step.weight, step.chi2());
    }
};

}  // namespace gna::stt
