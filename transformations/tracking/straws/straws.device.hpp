#pragma once

// The rows that the stages of the straw tube finder hand on. Lengths are in cm.

#include "transformations/tracking/ranking.device.hpp"
#include "transformations/tracking/straws/circle.device.hpp"

namespace gna::stt {

using namespace tracking;

/// Its centre, dx/dz and dy/dz, and how far it reaches along z to either side.
struct Wire {
    float x, y, z, slope_x, slope_y, reach;

    bool is_skewed() const { return slope_x != 0 || slope_y != 0; }
};

/// What the finder needs to know of the detector as a whole.
struct Scales {
    float radius;  ///< of a tube
    float gap;     ///< the longest stretch that a track is followed without an axial hit
    float sweep;   ///< the furthest that a skewed wire gets from its centre, across the beam
};

/// The fired tubes, by event and then by position in the geometry, and which of them touch.
struct Cells {
    Span<const int> offsets, tube, event, link_offsets, links;

    int size() const { return tube.size; }
    Range in_event(int k) const { return range_of(offsets, k); }
    Span<const int> linked_to(int cell) const { return links.group(link_offsets, cell); }
    bool is_ambiguous(int cell) const { return range_of(link_offsets, cell).size() > 2; }
};

/// A tracklet is a path or a ring, so it touches two blobs at most.
struct Ends {
    int blob[2];  ///< ascending, and -1 for those that it lacks
};

/// Of a drift radius that comes without one.
inline constexpr float usual_error = 0.015F;

/// A hit at its wire's centre.
struct Reading {
    float x, y, radius, variance;
};

/// Those of all axial cells, and then those of all skewed ones; within a cell by radius.
struct Readings {
    Span<const Reading> all;
    Span<const int> offsets, cell;
    Span<const float> x, y;  ///< again, and `padding` more, for loops that take eight at once

    static constexpr int padding = 8;

    const Reading& operator[](int i) const { return all[i]; }
    int cells() const { return offsets.size / 2; }
    Range axial(Range in) const { return {offsets[in.from], offsets[in.to]}; }
    Range skewed(Range in) const { return axial({cells() + in.from, cells() + in.to}); }
    Range axial(int in) const { return axial({in, in + 1}); }
    Range of(int in) const { return axial(in).size() ? axial(in) : skewed({in, in + 1}); }
    /// Visits those that pass a cheap test, which runs without branches on 32 at a time.
    template <class Test, class Visit>
    void each(Range among, Test test, Visit visit) const {
        for (int first = among.from; first < among.to; first += 32) {
            const float* block_x = x.data + first;
            const float* block_y = y.data + first;
            const int rest = min(32, among.to - first);
            const int count = (rest + 7) & ~7;
            unsigned passed = 0;
            for (int k = 0; k < count; ++k) passed |= unsigned(test(block_x[k], block_y[k])) << k;
            passed &= ~0U >> (32 - rest);
            for (; passed; passed &= passed - 1) visit(first + lowest_bit(passed));
        }
    }

    /// Visits those of some cells that a piece owns.
    template <class Visit>
    void each_of(Range in, Span<const int> owner, int piece, Visit visit) const {
        for (int kind = 0; kind < 2; ++kind) {
            const Range among = kind ? skewed(in) : axial(in);
            for (int i = among.from; i < among.to; ++i) {
                if (owner[i] == piece) visit(i);
            }
        }
    }

    bool is_axial(int i) const { return i < offsets[cells()]; }
};

/// Where a track probably passed a cell's wire. The normal points from the wire to the track.
struct Touch {
    float normal_x, normal_y;
    float kink;  ///< 1 - cos of the angle between the two tangents; `no_touch` without any
};
inline constexpr float no_touch = 2;

/// Where following starts: a circle, and the variances of its offset, angle and curvature.
struct Seed {
    Circle circle;
    Change variance;
};

/// A piece of track is named after the cell that it grew from, and the pass that found it.
inline constexpr int max_passes = 8;

/// A score is the log of a likelihood ratio, times this. A well-measured hit adds about 3.
inline constexpr int score_unit = 16;

/// Which piece has a reading.
struct Claim {
    int piece;  ///< cell * max_passes + pass, or -1
    int score;  ///< of the piece
    int place;  ///< along the piece
    int side;   ///< 1 if the wire is on its left, -1 on its right, and 0 if that is not known

    bool is_free() const { return piece < 0; }
};

/// The first reading that no piece has, or -1. Before the first pass there are no claims.
inline int first_free(Span<const Claim> claims, Range readings) {
    for (int i = readings.from; i < readings.to; ++i) {
        if (!claims.size || claims[i].is_free()) return i;
    }
    return -1;
}

/// The pieces by event. `owner` is the piece of each reading, or -1.
struct Pieces {
    Span<const int> offsets, event, score, owner;

    int size() const { return event.size; }
    Range in_event(int k) const { return range_of(offsets, k); }
    Key rank(int piece) const { return ranking(score[piece], piece); }
};

/// 1 if a piece's axial hits are listed along the circle, and else -1.
inline int direction(const Readings& readings, Span<const int> own, const Circle& circle) {
    const Reading& from = readings[own[max(0, own.size / 2 - 2)]];
    const Reading& to = readings[own[min(own.size - 1, own.size / 2 + 1)]];
    const Circle there = circle.moved_to(0.5F * (from.x + to.x), 0.5F * (from.y + to.y));
    return there.turned(to.x - from.x, to.y - from.y).u < 0 ? -1 : 1;
}

/// The circle of a piece, from its middle and pointing away from the beam axis.
struct Fit {
    Circle circle;
    Symmetric covariance;
    float first, last;  ///< the arcs to its ends
    float chi2;
    float count;  ///< of the axial hits; 0 if they fix no circle

    static Fit none() { return {{0, 0, 1, 0, 0}, {}, 0, 0, 0, 0}; }
    bool is_valid() const { return count > 0; }
};

/// z = z0 + arc tan_lambda, with the arc from the middle of the piece.
struct Slope {
    float z0, tan_lambda, chi2;
    float count;  ///< of the skewed hits; 0 if they fix no line
};

/// A track's helix in its first tube, pointing with the flight.
struct Start {
    Fit fit;
    Slope line;
    float cost;  ///< of several, the lowest is the likeliest
};

/// The detector as a slow particle sees it.
struct Tubes {
    Scales scales;
    float material;  ///< radiation lengths across one
    float inner;     ///< from the beam axis to the furthest wire of the first axial layer
    float outer;     ///< how far they reach from the beam axis

    /// Whether the circle returns before it has left the tubes far behind.
    bool turn_back(const Fit& fit) const {
        const float inside = fit.circle.distance(fit.circle.local(0, 0)) * fit.circle.curvature;
        return 2 - inside < 1.05F * outer * abs(fit.circle.curvature);
    }
};

/// The variance that a track's direction gains in 1 cm, by scattering and by losing energy. Both
/// grow with the curvature. This is that of a slow pion in mylar straws at 1 T.
inline float scattering(float curvature) { return 1e-6F + square(0.07F * curvature); }

/// Where along z, from its centre, a skewed wire is at a given distance from a circle.
struct Crossing {
    Circle circle;
    Local centre, slope;
    float f0, f1, f2;  ///< Circle::power is f0 + f1 l + f2 l^2

    Crossing(const Circle& c, const Wire& wire)
        : circle(c),
          centre(c.local(wire.x, wire.y)),
          slope(c.turned(wire.slope_x, wire.slope_y)),
          f0(c.power(centre)),
          f1(slope.v - c.curvature * (centre.u * slope.u + centre.v * slope.v)),
          f2(-c.curvature * slope.half_square()) {}

    /// The solution nearer to the centre; without any, the point that comes closest.
    float at(float distance) const {
        const float f = f0 - distance * (1 - 0.5F * circle.curvature * distance);
        const float discriminant = f1 * f1 - 4 * f2 * f;
        if (discriminant < 0) return -f1 / (2 * f2);
        const float sum = f1 < 0 ? f1 - sqrt(discriminant) : f1 + sqrt(discriminant);
        return sum == 0 ? 0 : -2 * f / sum;
    }
    Local point(float l) const { return {centre.u + l * slope.u, centre.v + l * slope.v}; }

    /// Of the wire's points, that which is nearest to the circle.
    Local nearest(const Wire& wire) const {
        return point(max(-wire.reach, min(wire.reach, at(0))));
    }
};

}  // namespace gna::stt
