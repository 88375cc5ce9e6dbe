#pragma once

// Circles in a form that holds for straight lines too, and the Riemann fit.

#include "core/shapes/columns/items.device.hpp"

namespace gna::tracking {

inline constexpr float pi = 3.14159265F;

template <class T>
T square(T x) {
    return x * x;
}

inline float length(float x, float y) { return sqrt(fma(x, x, y * y)); }

/// atan2 to 4e-7, and with the same bits on both devices.
inline float angle_of(float y, float x) {
    const float low = min(abs(x), abs(y));
    const float high = max(abs(x), abs(y));
    if (high == 0) return 0;
    // With |t| at most tan(pi / 8), the series is short.
    const bool upper = low > 0.41421356F * high;
    const float t = upper ? (low - high) / (low + high) : low / high;
    const float tt = t * t;
    float sum = -1.0F / 15;
    for (int n = 13; n > 0; n -= 2) sum = fma(sum, tt, (n % 4 == 1 ? 1.0F : -1.0F) / float(n));
    float angle = t * sum + (upper ? pi / 4 : 0);
    if (abs(y) > abs(x)) angle = pi / 2 - angle;
    if (x < 0) angle = pi - angle;
    return y < 0 ? -angle : angle;
}

/// Along a circle's tangent, and to the left of it.
struct Local {
    float u, v;

    float half_square() const { return 0.5F * fma(u, u, v * v); }
};

/// A point of the circle, the unit tangent there, and the curvature, positive anticlockwise.
struct Circle {
    float x, y, tx, ty, curvature;

    Local turned(float dx, float dy) const { return {fma(dx, tx, dy * ty), fma(dy, tx, -dx * ty)}; }
    Local local(float px, float py) const { return turned(px - x, py - y); }

    /// d - curvature d^2 / 2 for a point at the distance d. It takes no root.
    float power(Local p) const { return fma(-curvature, p.half_square(), p.v); }

    /// Positive to the left.
    float distance(Local p) const {
        const float f = power(p);
        return 2 * f / (1 + sqrt(max(0.0F, 1 - 2 * curvature * f)));
    }

    /// To the point nearest to `p`, by the shorter way round.
    float arc(Local p) const {
        const float sine = curvature * p.u;
        const float cosine = 1 - curvature * p.v;
        if (abs(sine) < 1e-4F * cosine) return p.u / cosine;
        return angle_of(sine, cosine) / curvature;
    }

    /// The same circle, from its point nearest to (px, py).
    Circle moved_to(float px, float py) const {
        const Local p = local(px, py);
        const float sine = curvature * p.u;
        const float cosine = 1 - curvature * p.v;
        const float length = sqrt(fma(sine, sine, cosine * cosine));
        if (length < 1e-6F) return *this;
        const float d = 2 * power(p) / (1 + length);
        const float inverse = 1 / length;
        const float ux = (tx * cosine - ty * sine) * inverse;
        const float uy = (ty * cosine + tx * sine) * inverse;
        return {px + d * uy, py - d * ux, ux, uy, curvature};
    }

    /// Shifted and turned to the left, and bent more.
    Circle changed(float offset, float angle, float bend) const {
        const float ux = tx - angle * ty;
        const float uy = ty + angle * tx;
        const float inverse = 1 / sqrt(fma(ux, ux, uy * uy));
        return {x - offset * ty, y + offset * tx, ux * inverse, uy * inverse, curvature + bend};
    }

    Circle reversed() const { return {x, y, -tx, -ty, -curvature}; }
};

/// One number each for the arguments of `Circle::changed`.
struct Change {
    float offset, angle, bend;

    /// How far each of them moves the circle to the left, at `p`.
    static Change lever(const Circle& circle, Local p) {
        return {1 - circle.curvature * p.v, p.u, p.half_square()};
    }
    float dot(const Change& other) const {
        return fma(offset, other.offset, fma(angle, other.angle, bend * other.bend));
    }
    Change plus(float weight, const Change& other) const {
        return {fma(weight, other.offset, offset), fma(weight, other.angle, angle),
                fma(weight, other.bend, bend)};
    }
};

/// A symmetric matrix over offset, angle and bend.
struct Symmetric {
    float oo, oa, ob, aa, ab, bb;

    Change times(const Change& c) const {
        return {c.dot({oo, oa, ob}), c.dot({oa, aa, ab}), c.dot({ob, ab, bb})};
    }
    float along(const Change& c) const { return c.dot(times(c)); }

    /// Adds weight c c^T.
    void add(const Change& c, float weight) {
        const Change w{weight * c.offset, weight * c.angle, weight * c.bend};
        oo = fma(w.offset, c.offset, oo);
        oa = fma(w.offset, c.angle, oa);
        ob = fma(w.offset, c.bend, ob);
        aa = fma(w.angle, c.angle, aa);
        ab = fma(w.angle, c.bend, ab);
        bb = fma(w.bend, c.bend, bb);
    }

    /// False unless the matrix is clearly positive definite.
    bool invert() {
        if (!(oo > 0)) return false;
        const float first = 1 / oo;
        const float l10 = oa * first;
        const float l20 = ob * first;
        const float pivot = aa - l10 * oa;
        if (!(pivot > 1e-5F * aa)) return false;
        const float second = 1 / pivot;
        const float l21 = (ab - l20 * oa) * second;
        const float last = bb - l20 * ob - l21 * l21 * pivot;
        if (!(last > 1e-5F * bb)) return false;
        *this = {first, 0, 0, 0, 0, 0};
        add({-l10, 1, 0}, second);
        add({l10 * l21 - l20, -l21, 1}, 1 / last);
        return true;
    }
};

/// Weighted sums over points lifted to (x, y, z = x^2 + y^2). Those of two sets add up.
struct Moments {
    double w, x, y, xx, xy, yy, xz, yz, zz;

    void add(double px, double py, double weight = 1) {
        const double z = px * px + py * py;
        const double wx = weight * px;
        const double wy = weight * py;
        *this += {weight, wx, wy, wx * px, wx * py, wy * py, wx * z, wy * z, weight * z * z};
    }
    void operator+=(const Moments& m) {
        *this = {w + m.w,   x + m.x,   y + m.y,   xx + m.xx, xy + m.xy,
                 yy + m.yy, xz + m.xz, yz + m.yz, zz + m.zz};
    }
};

struct RiemannFit {
    Circle circle;    ///< from its point nearest to the points' mean, in either direction
    float variance;   ///< of the points' distances from it
    float extension;  ///< the mean square distance of the points from their mean
};

/// The plane through the lifted points, once they are centred and scaled to unit RMS radius
/// (Strandlie, Wroldsen, Fruhwirth and Lillekjendlie, Comput. Phys. Commun. 131 (2000) 95).
/// Fewer than three distinct points give a line through them.
inline RiemannFit riemann_fit(const Moments& m) {
    const double n = 1 / m.w;
    const double x = m.x * n;
    const double y = m.y * n;
    const double z = (m.xx + m.yy) * n;
    double xx = m.xx * n - x * x;
    double xy = m.xy * n - x * y;
    double yy = m.yy * n - y * y;
    const double extension = xx + yy;
    if (!(extension > 1e-10 * z)) return {{float(x), float(y), 1, 0, 0}, 0, 0};

    // Centring turns z into z - 2 x mean(x) - 2 y mean(y), plus a constant.
    const double raw_xz = m.xz * n - x * z;
    const double raw_yz = m.yz * n - y * z;
    double xz = raw_xz - 2 * (x * xx + y * xy);
    double yz = raw_yz - 2 * (x * xy + y * yy);
    double zz = m.zz * n - z * z - 2 * (x * (raw_xz + xz) + y * (raw_yz + yz));
    const double unit = 1 / extension;
    const double root = sqrt(unit);
    xx *= unit, xy *= unit, yy *= unit, xz *= unit * root, yz *= unit * root, zz *= unit * unit;

    // Newton's method climbs from 0 to the smallest root of the characteristic polynomial.
    const double c2 = xx + yy + zz;
    const double c1 = xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz;
    const double c0 =
        xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz);
    double least = 0;
    for (int k = 0; k < 8; ++k) {
        const double slope = c1 + least * (3 * least - 2 * c2);
        if (!(slope > 1e-9)) break;
        const double step = (c0 - least * (c1 + least * (least - c2))) / slope;
        least += step;
        if (step < 1e-7) break;
    }
    xx -= least, yy -= least, zz -= least;

    // Every column of the adjugate is along the normal. Take the longest.
    const double ax = yy * zz - yz * yz, ay = xx * zz - xz * xz, az = xx * yy - xy * xy;
    const double axy = xz * yz - xy * zz, axz = xy * yz - yy * xz, ayz = xy * xz - xx * yz;
    double a = ax, b = axy, c = axz;
    if (ay > ax) a = axy, b = ay, c = ayz;
    if (az > max(ax, ay)) a = axz, b = ayz, c = az;
    if (max(az, max(ax, ay)) < 1e-9) a = xx > yy ? -xy : yy, b = xx > yy ? xx : -xy, c = 0;

    // The plane is F = a x + b y + c (z - 1) = 0, and a^2 + b^2 + 4 c^2 = 1 makes F a distance.
    const double slope = sqrt(a * a + b * b);
    const double norm = sqrt(slope * slope + 4 * c * c);
    const double nx = slope > 0 ? a / slope : 1;
    const double ny = slope > 0 ? b / slope : 0;
    const double shift = 2 * c / (slope + norm) / root;
    const double variance = max(least, 0.0) * (a * a + b * b + c * c) / (norm * norm) * extension;
    return {{float(x + shift * nx), float(y + shift * ny), float(ny), float(-nx),
             float(-2 * c / norm * root)},
            float(variance),
            float(extension)};
}

}  // namespace gna::tracking
