#pragma once

// The mean energy that a particle from the beam line has lost on its way. The filter fits one
// curvature, which is that at the middle of the track.

#include "transformations/digitization/functions.device.hpp"
#include "transformations/tracking/tpc/chamber.device.hpp"

namespace gna::tpc_tracking {

struct Material {
    float wall;         ///< between the beam and the gas, in g/cm^2
    float gas_density;  ///< in g/cm^3
};

/// Bethe's formula in GeV cm^2/g, for light elements: Z/A = 0.5 and I = 80 eV. It holds down to a
/// beta gamma of 0.05.
inline float stopping_power(float beta_gamma2) {
    const float squared = max(beta_gamma2, 0.0025F);
    const float beta2 = squared / (1 + squared);
    return 0.5F * 0.307075e-3F * (tpc::logarithm(2 * 0.511e6F / 80 * squared) / beta2 - 1);
}

/// The momentum before a layer of so many g/cm^2, from that behind it, by the midpoint rule.
inline float momentum_before(float p, float mass, float layer) {
    constexpr int steps = 4;
    const auto power = [mass](float kinetic) {
        return stopping_power(kinetic * (kinetic + 2 * mass) / (mass * mass));
    };
    float kinetic = p * p / (sqrt(p * p + mass * mass) + mass);
    for (int k = 0; k < steps; ++k)
        kinetic += layer / steps * power(kinetic + layer / (2 * steps) * power(kinetic));
    return sqrt(kinetic * (kinetic + 2 * mass));
}

struct Corrected {
    State<float> inner;  ///< at the first cluster
    float pt;            ///< at the origin
};

struct EnergyLoss {
    /// Of the first row's x: a track that passes the axis so closely has come from there.
    static constexpr float near_axis = 0.2F;

    Span<const Material> material;  ///< one, or none for no correction
    float mass;

    /// `chord` is the transverse distance between the track's ends. Other tracks than those from
    /// the beam line may have flown either way, and are not corrected.
    Corrected operator()(const State<float>& inner, float chord, float field, float first_x) const {
        const float curvature = -bending * field * inner.p[Q];
        const float sin = inner.p[SIN];
        const float cos = sqrt(1 - sin * sin);
        const float radius2 = inner.x * inner.x + inner.p[Y] * inner.p[Y];
        // With k the curvature, (k times the distance of the circle's centre)^2 = 1 + k offset.
        const float offset = curvature * radius2 + 2 * (inner.p[Y] * cos - inner.x * sin);
        const float closest = offset / (1 + sqrt(max(1 + curvature * offset, 0.F)));
        if (!material.size || !(abs(closest) < near_axis * first_x && abs(inner.p[Q]) > 1e-6F))
            return {inner, 1 / abs(inner.p[Q])};

        const float secant = sqrt(1 + inner.p[TAN] * inner.p[TAN]);
        const auto half_sine2 = [=](float length) {
            return min(0.25F * curvature * curvature * length * length, 0.96F);
        };
        const auto arc = [&](float length) { return length * arc_over_chord(half_sine2(length)); };
        const auto [wall, density] = material[0];
        const float fitted = secant / abs(inner.p[Q]);
        const float half = arc(chord) / 2;
        const float first = momentum_before(fitted, mass, density * secant * half);
        const float gas = density * (arc(sqrt(radius2)) - arc(first_x));
        const float before = secant * (gas + wall / sqrt(1 - half_sine2(first_x)));

        // A curvature that grows by dk over half the length h adds dk u^3 / 6h to the path, at u
        // from the middle. The fitted circle takes up all of that but dk (u^3 - 0.6 h^2 u) / 6h.
        const float growth = curvature * (1 - fitted / first);
        State<float> state = inner;
        state.p[Y] -= growth * half * half / (15 * cos);
        state.p[SIN] += 0.4F * growth * half * cos;
        state.p[Q] *= fitted / first;
        return {state, momentum_before(first, mass, before) / secant};
    }
};

}  // namespace gna::tpc_tracking
