#pragma once

// A slow pion on its way from the vertex through axial and skewed tubes alike: the hits that it may
// begin with, and those that it may take next.

#include "transformations/tracking/straws/fitting/helix_filter.device.hpp"
#include "transformations/tracking/straws/following/lookahead.device.hpp"

namespace gna::stt {

struct SpiralWalk {
    HelixFilter helix;  ///< before the first skewed hit, its tan_lambda has no sign
    Straggling each{};
    float aimed = 0;  ///< the curvature that it left the vertex with
    float sense = 1;  ///< -1 against the flight
    float arc = 0;    ///< from the vertex
    float turned = 0;
    int count = 0;
    int latest[3] = {-1, -1, -1};  ///< cells
    bool has_stereo = false;

    bool has_left(int cell) const {
        return (cell == latest[0]) | (cell == latest[1]) | (cell == latest[2]);
    }
};

struct Spiral {
    /// Of z where the line of the hits meets the beam axis, in cm^2.
    static constexpr float vertex_variance = 1;
    /// tan lambda before anything is known. The variance also serves the first skewed hit's.
    static constexpr float usual_dip = 0.45F, dip_variance = 0.3F;
    /// How far beyond its end a wire may seem to be met, in cm.
    static constexpr float z_slack = 3;
    /// In place of the cell, in an option that sets the dip.
    static constexpr int first_skewed = -1;

    Cells cells;
    Readings readings;
    Span<const Wire> wires;
    Scales scales;
    Medium medium;
    Range event;  ///< its cells

    /// A wire where the track passes it.
    struct Meeting {
        float x, y, z;
        Local p;
        float ahead;
        float rate;  ///< by how much it comes to the left for each cm of z
    };

    /// By the way forward, however long that is.
    [[gnu::noinline]] static float arc_ahead(const Circle& circle, Local p) {
        const float arc = circle.arc(p);
        return arc < 0 ? arc + 2 * pi / max(abs(circle.curvature), 1e-6F) : arc;
    }

    bool is_far(Local p) const {
        return p.half_square() > square(4 * scales.radius + scales.sweep);
    }

    /// The series is that of the arc sine.
    float arc_to(const Circle& circle, Local p) const {
        return is_far(p) ? arc_ahead(circle, p)
                         : p.u * fma(square(circle.curvature * p.u), 1.0F / 6, 1.0F);
    }

    /// A quick test that rules most skewed wires out.
    bool is_aside(const HelixFilter& helix, const Wire& wire) const {
        const float l = helix.z - wire.z;
        const Local p =
            helix.circle.local(fma(l, wire.slope_x, wire.x), fma(l, wire.slope_y, wire.y));
        return int(p.u < -1.2F * scales.radius) |
               (abs(helix.circle.power(p)) > fma(0.15F, p.u, 1.5F * scales.radius));
    }

    Meeting meet(const HelixFilter& helix, const Wire& wire) const {
        const Circle& circle = helix.circle;
        const Local centre = circle.local(wire.x, wire.y);
        if (!wire.is_skewed()) return {wire.x, wire.y, 0, centre, arc_to(circle, centre), 0};
        const Local slope = circle.turned(wire.slope_x, wire.slope_y);
        const auto point = [&](float l) {
            return Local{fma(l, slope.u, centre.u), fma(l, slope.v, centre.v)};
        };
        const float here = helix.z - wire.z;
        const float ahead = arc_to(circle, point(fma(helix.tan_lambda, point(here).u, here)));
        const float l = fma(helix.tan_lambda, ahead, here);
        const Local p = point(l);
        return {fma(l, wire.slope_x, wire.x),
                fma(l, wire.slope_y, wire.y),
                wire.z + l,
                p,
                ahead,
                slope.v - circle.curvature * (p.u * slope.u + p.v * slope.v)};
    }

    /// Whether no neighbouring hit comes before this one, on the way out along the circle `there`.
    /// Those inside the circle may be of later turns.
    bool is_first(int i, const Circle& there) const {
        const Reading& at = readings[i];
        for (const int cell : cells.linked_to(readings.cell[i])) {
            const Range axial = readings.axial(cell);
            if (!axial.size()) continue;
            const Local p =
                there.turned(readings[axial.from].x - at.x, readings[axial.from].y - at.y);
            const float inside = there.curvature < 0 ? -p.v : p.v;
            if (p.u < -scales.radius && inside < scales.radius) return false;
        }
        return true;
    }

    /// Whether no neighbouring hit is a layer nearer to the beam axis.
    bool is_innermost(int i) const {
        const Reading& at = readings[i];
        const float least = square(length(at.x, at.y) - scales.radius);
        for (const int cell : cells.linked_to(readings.cell[i])) {
            const Wire& wire = wires[cells.tube[cell]];
            if (fma(wire.x, wire.x, wire.y * wire.y) < least) return false;
        }
        return true;
    }

    /// Visits the hits that may be the first of a particle on about this circle, each with a cost
    /// that is lowest for an early one on the circle. `inner` is that of `Tubes`.
    template <class Visit>
    void each_entry(const Circle& circle, float inner, Visit visit) const {
        const float width = 4 * scales.radius + 0.2F / abs(circle.curvature);
        const float rim = square(inner + 14 * scales.radius);
        const auto is_near = [&](float x, float y) {
            return int(abs(circle.power(circle.local(x, y))) < width) & (fma(x, x, y * y) < rim);
        };
        readings.each(readings.axial(event), is_near, [&](int i) {
            const Reading& at = readings[i];
            const Circle there = circle.moved_to(at.x, at.y);
            if (there.local(0, 0).u > 0) return;
            const float out = length(at.x, at.y);
            if (!is_first(i, there) && !(out <= inner + 0.01F && is_innermost(i))) return;
            const float aside = abs(circle.distance(circle.local(at.x, at.y)));
            const float arc = arc_ahead(there.reversed(), there.reversed().local(0, 0));
            const float depth = max(0.0F, out - inner) / scales.radius;
            visit(i, (2 * aside + 0.5F * arc) * abs(circle.curvature) + 0.05F * depth);
        });
    }

    /// At the vertex, on the circle through a first hit that has about this curvature.
    SpiralWalk aim(Passage first, float curvature) const {
        const Reading& at = readings[first.reading()];
        const float chord = max(length(at.x, at.y), scales.radius);
        const float sine = max(-0.97F, min(0.97F, 0.5F * curvature * chord));
        const float cosine = sqrt(1 - sine * sine);
        SpiralWalk walk{};
        walk.aimed = curvature;
        walk.helix.circle = {0, 0, (at.x * cosine + at.y * sine) / chord,
                             (at.y * cosine - at.x * sine) / chord, 2 * sine / chord};
        walk.helix.covariance = {square(vertex_spread), 0, 0,
                                 square(0.5F),          0, square(0.25F * curvature)};
        walk.helix.set_dip(usual_dip, dip_variance, 0, vertex_variance);
        return walk;
    }

    bool has_ended(const SpiralWalk& walk) const {
        return !(abs(walk.helix.circle.curvature) * scales.radius < 0.2F);
    }

    /// The energy loss is not linear in the dip. That shows after a step across the hole around the
    /// beam axis, and this variance of the curvature allows for it.
    float bend_doubt(const HelixFilter& helix, float ahead) const {
        return ahead > scales.gap ? helix.covariance.bb : 0;
    }

    /// Offers the hits of a cell, if the track may pass there within `reach`. `has_passed` tells
    /// whether it has a reading already.
    template <class Path>
    void consider(const SpiralWalk& walk, Path has_passed, int cell, float reach,
                  Options& found) const {
        const HelixFilter& helix = walk.helix;
        const Wire& wire = wires[cells.tube[cell]];
        if (wire.is_skewed() && !walk.has_stereo) return consider_dips(walk, cell, reach, found);
        if (wire.is_skewed() && is_aside(helix, wire)) return;
        const Meeting at = meet(helix, wire);
        const float width = (is_far(at.p) ? 8 : 3) * scales.radius;
        if (int(at.ahead < -0.6F * scales.radius) | (at.ahead > reach) |
            (abs(helix.circle.power(at.p)) > width))
            return;
        const float beyond = abs(fma(helix.tan_lambda, at.ahead, helix.z) - wire.z) - wire.reach;
        if (walk.has_stereo && beyond > z_slack &&
            square(beyond - z_slack) > 9 * helix.zz + square(0.1F * at.ahead))
            return;
        const float variance = helix.variance_at(at.p, at.ahead, at.rate) +
                               bend_doubt(helix, at.ahead) * square(at.p.half_square());
        const float distance = helix.distance(at.p);
        const bool has_turned = walk.turned + at.ahead * abs(helix.circle.curvature) > 2 * pi;
        const Range own = readings.of(cell);
        for (int i = own.from; i < own.to; ++i) {
            const Reading& hit = readings[i];
            if (square(abs(distance) - hit.radius) < Options::gate * (variance + hit.variance) &&
                !(has_turned && has_passed(i)))
                found.offer(i, cell, hit, at.ahead, distance, variance);
        }
    }

    /// The dip at which the track passes a skewed wire at this distance.
    float dip_through(const SpiralWalk& walk, const Wire& wire, const Crossing& crossing,
                      float distance, float& ahead) const {
        const Circle& circle = walk.helix.circle;
        const float l = crossing.at(distance);
        const Local p = crossing.point(l);
        const bool met = abs(l) < wire.reach + z_slack && abs(circle.power(p) - distance) < 0.1F &&
                         circle.curvature * p.v < 0.5F;
        ahead = met ? arc_to(circle, p) : 1e30F;
        return (wire.z + l) / max(1.0F, walk.arc + ahead);
    }

    /// The first skewed hit fits on either side, each with a dip of its own.
    [[gnu::noinline]] void consider_dips(const SpiralWalk& walk, int cell, float reach,
                                         Options& found) const {
        const Range own = readings.of(cell);
        const Wire& wire = wires[cells.tube[cell]];
        const Crossing crossing(walk.helix.circle, wire);
        for (int code = 2 * own.from; code < 2 * own.to; ++code) {
            const Passage next{code};
            float ahead = 0;
            const float dip = dip_through(
                walk, wire, crossing, float(next.side()) * readings[next.reading()].radius, ahead);
            const float chi2 =
                square(abs(dip) - walk.helix.tan_lambda) / (walk.helix.tt + dip_variance);
            if (ahead > -0.6F * scales.radius && ahead < reach && chi2 < Options::gate)
                found.add({next, first_skewed, ahead, chi2, square(0.3F * scales.sweep)});
        }
    }

    /// In the tubes that touch the latest.
    template <class Path>
    [[gnu::noinline, gnu::flatten]] void near(const SpiralWalk& walk, Path has_passed,
                                              Options& found) const {
        for (const int cell : cells.linked_to(walk.latest[0])) {
            if (!walk.has_left(cell)) consider(walk, has_passed, cell, scales.gap, found);
        }
    }

    /// Beyond a gap. On its way inwards, it may also cross the hole around the beam axis and begin
    /// another turn.
    template <class Path>
    [[gnu::noinline]] void far(const SpiralWalk& walk, bool turns_again, bool with_skewed,
                               Path has_passed, Options& found) const {
        const Circle& circle = walk.helix.circle;
        const float reach = min(scales.gap, 0.9F / abs(circle.curvature));
        const Local axis = circle.local(0, 0);
        const float round = turns_again && axis.u > 0 ? 2 * arc_ahead(circle, axis) + reach / 2 : 0;
        const auto visit = [&](float most) {
            return [&, most](int i) {
                const int cell = readings.cell[i];
                if (readings.of(cell).from == i && !walk.has_left(cell))
                    consider(walk, has_passed, cell, most, found);
            };
        };
        const auto within = [&](float width, float behind) {
            const float longest = 0.5F * square(reach + behind);
            return [circle, width, behind, longest](float x, float y) {
                const Local p = circle.local(x, y);
                return int(p.half_square() < longest) & int(p.u > -behind) &
                       (abs(circle.power(p)) < width);
            };
        };
        readings.each(readings.axial(event), within(3 * scales.radius, 0), visit(reach));
        if (with_skewed && (axis.u < 0 || !readings.axial(walk.latest[0]).size())) {
            readings.each(readings.skewed(event),
                          within(scales.radius + scales.sweep, scales.sweep), visit(reach));
        }
        if (round <= reach) return;
        const Circle nearest = circle.moved_to(0, 0);
        const float width = 8 * scales.radius;
        const float rim = square(length(circle.x, circle.y) + reach / 2);
        const auto leads_out = [&](float x, float y) {
            const Local p = nearest.local(x, y);
            return int(p.u > 0) & int(fma(x, x, y * y) < rim) & (abs(nearest.power(p)) < width);
        };
        readings.each(readings.axial(event), leads_out, visit(round));
    }

    [[gnu::noinline, gnu::flatten]] Filter::Innovation take(SpiralWalk& walk, Passage next) const {
        HelixFilter& helix = walk.helix;
        const int cell = readings.cell[next.reading()];
        const Wire& wire = wires[cells.tube[cell]];
        const Reading& own = readings[next.reading()];
        const bool sets_dip = !walk.has_stereo && wire.is_skewed();
        if (sets_dip) {
            float ahead = 0;
            const float dip = dip_through(walk, wire, {helix.circle, wire},
                                          float(next.side()) * own.radius, ahead);
            helix.set_dip(dip, dip_variance, walk.arc, vertex_variance);
            walk.has_stereo = true;
        }
        const Meeting met = meet(helix, wire);
        helix.covariance.bb += bend_doubt(helix, met.ahead);
        walk.arc += met.ahead;
        walk.turned += met.ahead * abs(helix.circle.curvature);
        const Reading at{met.x, met.y, own.radius, own.variance};
        const Filter::Innovation seen = helix.update(at, next.side(), met.ahead, met.rate);
        if (!walk.has_stereo)
            helix.tan_lambda = walk.sense * max(0.1F, walk.sense * helix.tan_lambda);
        if (walk.count % 4 == 0 || sets_dip) {
            walk.each = medium.tube(helix.circle.curvature, helix.tan_lambda);
            walk.each.loss *= walk.sense;
        }
        helix.cross(walk.each);
        ++walk.count;
        walk.latest[2] = walk.latest[1], walk.latest[1] = walk.latest[0], walk.latest[0] = cell;
        return seen;
    }
};

}  // namespace gna::stt
