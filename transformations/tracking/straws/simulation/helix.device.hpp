#pragma once

// A helix along z, and where it passes a straight wire. Lengths are in cm.

#include "core/shapes/columns/items.device.hpp"

namespace gna::generation {

struct Vector {
    double x, y, z;

    Vector operator+(Vector b) const { return {x + b.x, y + b.y, z + b.z}; }
    Vector operator-(Vector b) const { return {x - b.x, y - b.y, z - b.z}; }
    Vector operator*(double k) const { return {k * x, k * y, k * z}; }
    double dot(Vector b) const { return x * b.x + y * b.y + z * b.z; }
    double length() const { return sqrt(dot(*this)); }

    /// Without its part along a unit vector.
    Vector across(Vector unit) const { return *this - unit * dot(unit); }
};

/// The arc length s is measured in the transverse plane.
struct Helix {
    Vector at;
    Vector tangent;    ///< d at / ds = (cos azimuth, sin azimuth, tan lambda)
    double curvature;  ///< positive anticlockwise

    Vector left() const { return {-tangent.y, tangent.x, 0}; }

    /// Exact to rounding for turns of up to a radian, and so for a straight line too.
    Helix advanced(double s) const {
        const double turn = curvature * s;
        double sine = 1;     // sin(turn) / turn
        double versine = 1;  // 2 (1 - cos(turn)) / turn^2
        for (int n = 16; n > 0; n -= 2) {
            if (n > 6 && abs(turn) < 0.04) continue;
            sine = 1 - sine * (turn * turn * (1.0 / (n * (n + 1))));
            versine = 1 - versine * (turn * turn * (1.0 / ((n + 1) * (n + 2))));
        }
        const Vector ahead = {tangent.x, tangent.y, 0};
        const Vector rise = {0, 0, tangent.z};
        const double aside = turn * versine / 2;
        return {at + (ahead * sine + left() * aside + rise) * s,
                ahead * (1 - turn * aside) + left() * (turn * sine) + rise, curvature};
    }
};

struct Wire {
    Vector centre;
    Vector direction;  ///< a unit vector
    double half_length;
    double dead;
};

struct Approach {
    bool inside = false;  ///< the tube
    double s = 0;
    double distance = 0;  ///< positive if the wire is on the left of the track
};

/// The nearest point to a wire, if it is in the tube and within about `reach` along the helix.
/// Both `reach` and `radius` are at most a quarter of the radius of curvature.
inline Approach approach(const Helix& helix, const Wire& wire, double radius, double reach) {
    // The tangent rules most wires out. It strays by curvature s^2 / 2.
    Vector gap = (helix.at - wire.centre).across(wire.direction);
    const Vector velocity = helix.tangent.across(wire.direction);
    const double speed2 = velocity.dot(velocity);
    const double ahead = -gap.dot(velocity);
    const double widest = radius + abs(helix.curvature) * reach * reach;
    if (!(abs(ahead) < reach * (speed2 + 4 * abs(helix.curvature) * (radius + reach)))) return {};
    if ((gap.dot(gap) - widest * widest) * speed2 > ahead * ahead) return {};

    // Newton's method on d |gap|^2 / ds = 0.
    double s = ahead / speed2;
    for (int iteration = 0; iteration < 12; ++iteration) {
        const Helix near = helix.advanced(s);
        const Vector along = near.tangent.across(wire.direction);
        gap = (near.at - wire.centre).across(wire.direction);
        const double bend = along.dot(along) + helix.curvature * gap.dot(near.left());
        const double change = -gap.dot(along) / bend;
        if (abs(change) < 1e-10 * radius) {
            const double distance = gap.length();
            const double l = (near.at - wire.centre).dot(wire.direction);
            return {bend > 0 && distance < radius && abs(l) <= wire.half_length, s,
                    gap.dot(near.left()) < 0 ? distance : -distance};
        }
        s += change;
        if (!(abs(s) < 2 * (reach + radius))) break;
    }
    return {};
}

}  // namespace gna::generation
