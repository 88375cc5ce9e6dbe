#pragma once

// A track between pad rows, and its Kalman filter. Units: cm, T, GeV/c. V is a number, or a pack
// with one for each of several tracks, so nothing here branches on a track.

#include "core/shapes/columns/items.device.hpp"
#include "cugna/lanes.device.hpp"

namespace gna::tpc_tracking {

using lanes::square_root;

constexpr float bending = 0.00299792458F;  ///< curvature = -bending B q/pT
constexpr float steepest = 0.99F;          ///< the greatest |sin phi|

enum Parameter { Y, Z, SIN, TAN, Q };

/// In the lower triangle, row by row.
constexpr int at(int i, int j) { return i < j ? j * (j + 1) / 2 + i : i * (i + 1) / 2 + j; }

/// (y, z, sin phi, tan lambda, q/pT) at x in a sector's frame, with their covariance.
template <class V>
struct State {
    V x, p[5], c[15];

    void forget(float position, float sine, float tangent, float q) {
        for (V& element : c) element = V{};
        c[at(Y, Y)] = c[at(Z, Z)] = V{} + position;
        c[at(SIN, SIN)] = V{} + sine;
        c[at(TAN, TAN)] = V{} + tangent;
        c[at(Q, Q)] = V{} + q;
    }
};

/// What the equations are linearised about.
template <class V>
struct Guide {
    V sin, tan, q;
};

template <class V>
Guide<V> guide_of(const State<V>& state) {
    return {state.p[SIN], state.p[TAN], state.p[Q]};
}

/// Of a sector's azimuth.
template <class V>
struct Frame {
    V cos, sin;
};

struct FieldTerm {
    float x, y, z;
};

struct Medium {
    Span<const float> field;      ///< one number: Bz, or the polynomial's factor
    Span<const FieldTerm> terms;  ///< of X^i Y^j Z^k in units of 256 cm; i, then j, then k fall
    int degree;                   ///< with 0, the field is uniform and along z
    float scattering;             ///< 0.0136^2 / X0
    float mass;                   ///< of the particles

    template <class V>
    void polynomial(V x, V y, V z, V (&b)[3]) const {
        const FieldTerm* term = terms.data;
        for (V& part : b) part = V{};
        for (int i = degree; i >= 0; --i) {
            V in_y[3] = {};
            for (int j = degree - i; j >= 0; --j) {
                V in_z[3] = {};
                for (int k = degree - i - j; k >= 0; --k, ++term) {
                    in_z[0] = in_z[0] * z + term->x;
                    in_z[1] = in_z[1] * z + term->y;
                    in_z[2] = in_z[2] * z + term->z;
                }
                for (int n = 0; n < 3; ++n) in_y[n] = in_y[n] * y + in_z[n];
            }
            for (int n = 0; n < 3; ++n) b[n] = b[n] * x + in_y[n];
        }
    }
};

/// asin(h) / h, to 10^-5 for turns of up to a radian.
template <class V>
V arc_over_chord(V h2) {
    V sum = h2 * (231.F / 13312) + 63.F / 2816;
    sum = (sum * h2 + 35.F / 1152) * h2 + 5.F / 112;
    return ((sum * h2 + 3.F / 40) * h2 + 1.F / 6) * h2 + 1.F;
}

/// The elements by which the Jacobian of a step differs from the identity.
template <class V>
struct Jacobian {
    V y_sin, y_q, z_sin, z_tan, z_q, sin_q;

    void apply(V& y, V& z, V& sin, V tan, V q) const {
        y += y_sin * sin + y_q * q;
        z += z_sin * sin + z_tan * tan + z_q * q;
        sin += sin_q * q;
    }
};

/// C becomes F C F^T. F changes only the first three parameters.
template <class V, class F>
void transform(V (&c)[15], const F& f) {
    // The first three columns of F C, and then its rows times F^T.
    V yy = c[at(Y, Y)], zy = c[at(Z, Y)], sy = c[at(SIN, Y)];
    V yz = zy, zz = c[at(Z, Z)], sz = c[at(SIN, Z)];
    V ys = sy, zs = sz, ss = c[at(SIN, SIN)];
    f.apply(yy, zy, sy, c[at(TAN, Y)], c[at(Q, Y)]);
    f.apply(yz, zz, sz, c[at(TAN, Z)], c[at(Q, Z)]);
    f.apply(ys, zs, ss, c[at(TAN, SIN)], c[at(Q, SIN)]);
    f.apply(c[at(Y, TAN)], c[at(Z, TAN)], c[at(SIN, TAN)], c[at(TAN, TAN)], c[at(Q, TAN)]);
    f.apply(c[at(Y, Q)], c[at(Z, Q)], c[at(SIN, Q)], c[at(TAN, Q)], c[at(Q, Q)]);
    f.apply(yy, yz, ys, c[at(Y, TAN)], c[at(Y, Q)]);
    f.apply(zy, zz, zs, c[at(Z, TAN)], c[at(Z, Q)]);
    f.apply(sy, sz, ss, c[at(SIN, TAN)], c[at(SIN, Q)]);
    c[at(Y, Y)] = yy;
    c[at(Z, Y)] = zy;
    c[at(Z, Z)] = zz;
    c[at(SIN, Y)] = sy;
    c[at(SIN, Z)] = sz;
    c[at(SIN, SIN)] = ss;
}

/// Moves a state and its guide to x, and gives 1. One that would turn back stays, and gives 0.
template <class V>
V propagate(State<V>& state, Guide<V>& guide, V x, const Frame<V>& frame, const Medium& medium) {
    const V zero{};
    const auto steep = [](V sine) { return !(sine * sine < steepest * steepest); };
    const V s1 = steep(guide.sin) ? zero : guide.sin;
    const V c1 = square_root(1.F - s1 * s1);
    const V t = guide.tan;
    const V q = guide.q;
    V dx = x - state.x;
    V g = zero - bending * medium.field[0];
    V lift = zero;  // d lambda / ds, over the secant of lambda
    if (medium.degree > 0) {
        // At the middle of the step. The field along the track's transverse direction bends a
        // dipping track too, and that across it changes the dip.
        const V half = dx * 0.5F / c1;
        const V mx = state.x + half * c1;
        const V my = state.p[Y] + half * s1;
        V b[3];
        medium.polynomial((mx * frame.cos - my * frame.sin) * (1.F / 256),
                          (mx * frame.sin + my * frame.cos) * (1.F / 256),
                          (state.p[Z] + half * t) * (1.F / 256), b);
        const V bx = b[0] * frame.cos + b[1] * frame.sin;
        const V by = b[1] * frame.cos - b[0] * frame.sin;
        lift = -g * q * (by * c1 - bx * s1);
        g *= b[2] - t * (bx * c1 + by * s1);
    }
    const auto stuck = steep(guide.sin) || steep(s1 + g * q * dx);
    dx = stuck ? zero : dx;

    const V turn = g * q * dx;
    const V s2 = s1 + turn;
    const V c2 = square_root(1.F - s2 * s2);
    const V over_sum = 1.F / (c1 + c2);
    const V over_product = 1.F / (c1 * c2);
    const V slope = (s1 + s2) * over_sum;
    const V dy = dx * slope;
    const V secant2 = 1.F + slope * slope;
    const V ds = dx * square_root(secant2) * arc_over_chord(0.25F * turn * turn * secant2);
    const V y_sin = dx * (1.F + c1 * c2 + s1 * s2) * over_product * over_sum;
    const V z_sin = t * dy * over_product;
    const Jacobian<V> f{y_sin, g * dx * y_sin * c1 * over_sum, z_sin,
                        ds,    0.5F * g * dx * z_sin,          g * dx};

    const V dip2 = 1.F + t * t;
    const V dt = lift * ds * dip2;
    const V dq = lift * ds * t * q;
    V off_sin = state.p[SIN] - guide.sin;
    f.apply(state.p[Y], state.p[Z], off_sin, state.p[TAN] - t, state.p[Q] - q);
    guide = {guide.sin + turn, t + dt, q + dq};
    state.x = stuck ? state.x : x;
    state.p[Y] += dy;
    state.p[Z] += (t + 0.5F * dt) * ds;
    state.p[SIN] = guide.sin + off_sin;
    state.p[TAN] += dt;
    state.p[Q] += dq;

    transform(state.c, f);
    const V over_p2 = q * q / dip2;
    const V theta2 = medium.scattering * over_p2 * (1.F + medium.mass * medium.mass * over_p2) *
                     (ds < 0.F ? -ds : ds) * square_root(dip2);
    state.c[at(SIN, SIN)] += theta2 * dip2 * c2 * c2;
    state.c[at(TAN, TAN)] += theta2 * dip2 * dip2;
    return stuck ? zero : zero + 1.F;
}

/// A cluster's position and variances.
template <class V>
struct Measurement {
    V y, z, vy, vz;
};

/// The increment of chi2. The state takes the cluster only where that is at most `limit`.
template <class V>
V update(State<V>& state, const Measurement<V>& m, V limit) {
    V(&c)[15] = state.c;
    const V syy = c[at(Y, Y)] + m.vy;
    const V szz = c[at(Z, Z)] + m.vz;
    const V syz = c[at(Z, Y)];
    const V ry = m.y - state.p[Y];
    const V rz = m.z - state.p[Z];
    V over = 1.F / (syy * szz - syz * syz);
    const V chi2 = (ry * (szz * ry - syz * rz) + rz * (syy * rz - syz * ry)) * over;
    over = chi2 <= limit ? over : V{};

    // Joseph's form: with A = (1 - K H) C, it is A + (K V - A H^T) K^T.
    V cy[5], cz[5], ky[5], kz[5];
    for (int i = 0; i < 5; ++i) {
        cy[i] = c[at(i, Y)];
        cz[i] = c[at(i, Z)];
        ky[i] = (cy[i] * szz - cz[i] * syz) * over;
        kz[i] = (cz[i] * syy - cy[i] * syz) * over;
        state.p[i] += ky[i] * ry + kz[i] * rz;
    }
    for (int i = 0; i < 5; ++i) {
        const auto a = [&](V element, int j) { return element - ky[i] * cy[j] - kz[i] * cz[j]; };
        const V by = ky[i] * m.vy - a(cy[i], Y);
        const V bz = kz[i] * m.vz - a(cz[i], Z);
        for (int j = 0; j <= i; ++j) c[at(i, j)] = a(c[at(i, j)], j) + (by * ky[j] + bz * kz[j]);
    }
    return chi2;
}

template <class Real>
struct Rotation {
    Real y_y, z_y, sin_y, sin_sin;

    void apply(Real& y, Real& z, Real& sin, Real /*tan*/, Real /*q*/) const {
        z += z_y * y;
        sin = sin_sin * sin + sin_y * y;
        y *= y_y;
    }
};

/// Of one track, into another sector's frame. False, with nothing changed, if it would point
/// backwards there.
template <class Real>
bool rotate(State<Real>& state, Guide<Real>& guide, Frame<Real> from, Frame<Real> to, Real field) {
    const Real cos = to.cos * from.cos + to.sin * from.sin;
    const Real sin = to.sin * from.cos - to.cos * from.sin;
    if (!(abs(guide.sin) < steepest)) return false;
    const Real c1 = sqrt(1 - guide.sin * guide.sin);
    const Real s2 = guide.sin * cos - c1 * sin;
    const Real c2 = c1 * cos + guide.sin * sin;
    if (!(c2 > 0 && abs(s2) < steepest)) return false;
    const Real x = state.x;
    state.x = x * cos + state.p[Y] * sin;
    state.p[Y] = state.p[Y] * cos - x * sin;
    state.p[SIN] = s2 + (state.p[SIN] - guide.sin) * (c2 / c1);
    transform(state.c, Rotation<Real>{c1 / c2, -guide.tan * sin / c2,
                                      bending * field * guide.q * sin, c2 / c1});
    guide.sin = s2;
    return true;
}

template <class Real, class V>
State<Real> state_in(const State<V>& pack, int lane) {
    State<Real> one;
    one.x = Real(lanes::get(pack.x, lane));
    for (int i = 0; i < 5; ++i) one.p[i] = Real(lanes::get(pack.p[i], lane));
    for (int i = 0; i < 15; ++i) one.c[i] = Real(lanes::get(pack.c[i], lane));
    return one;
}

template <class Real, class V>
void put(State<V>& pack, int lane, const State<Real>& one) {
    lanes::set(pack.x, lane, one.x);
    for (int i = 0; i < 5; ++i) lanes::set(pack.p[i], lane, one.p[i]);
    for (int i = 0; i < 15; ++i) lanes::set(pack.c[i], lane, one.c[i]);
}

}  // namespace gna::tpc_tracking
