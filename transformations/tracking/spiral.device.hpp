#pragma once

// Follows a slow pion from the vertex through axial and skewed tubes alike, with its energy loss.
// Its z is tan_lambda times its arc. That fourth parameter has a filter of its own beside the
// circle's (B. Friedland, IEEE Trans. Autom. Control 14 (1969) 359).

#include "transformations/tracking/lookahead.device.hpp"
#include "transformations/tracking/slowing.device.hpp"
#include "transformations/tracking/z_fit.device.hpp"

namespace gna::stt {

struct SpiralWalk {
    Filter filter;  ///< for a known tan_lambda
    float guessed_dip = 0;
    float tan_lambda = 0.5F;
    float dip_variance = 2;
    Change per_dip{};  ///< how the circle changes with tan_lambda
    float arc = 0;     ///< from the vertex
    float turned = 0;
    float score = 0;
    int count = 0;
    LineFit line{};
    Circle pivot{};  ///< at the last axial hit that enters the final fit
    int pivot_count = 0;
    Straggling each{};
    int latest[3] = {-1, -1, -1};  ///< cells
    bool turns_again = false;      ///< it may cross the hole around the beam axis

    bool has_left(int cell) const {
        return (cell == latest[0]) | (cell == latest[1]) | (cell == latest[2]);
    }
    bool has_stereo() const { return dip_variance < 1.9F; }
    /// A wrong z shows only in a layer of the other skew.
    int depth() const { return line.count < 2 ? 8 : 6; }
    bool knows_dip() const { return dip_variance < 0.05F; }
    float dip() const { return knows_dip() ? tan_lambda : guessed_dip; }
};

/// Where a path has a reading, or -1.
inline int place_in(const Passage* path, int count, int reading) {
    for (int k = 0; k < count; ++k) {
        if (path[k].reading() == reading) return k;
    }
    return -1;
}

/// A model for `advance`.
struct Spiral {
    static constexpr int capacity = 128;
    /// Hits beyond so many add nothing to what is known of the start.
    static constexpr int fitted = 40;
    /// Of z about its line, in cm. It is wide, since scattering moves neighbouring hits alike.
    static constexpr float z_error = 2;

    Cells cells;
    Readings readings;
    Span<const Wire> wires;
    Scales scales;
    Medium medium;
    Range event;  ///< its cells

    /// A wire where the track passes it.
    struct Meeting {
        float x, y;
        Local p;
        float z;
        float rate;  ///< by how much it comes to the left for each cm of z
        bool exists;
    };

    Meeting meet(const SpiralWalk& walk, int cell) const {
        const Wire& wire = wires[cells.tube[cell]];
        const Circle& circle = walk.filter.circle;
        const Local centre = circle.local(wire.x, wire.y);
        if (!wire.is_skewed()) return {wire.x, wire.y, centre, 0, 0, true};
        const Local slope = circle.turned(wire.slope_x, wire.slope_y);
        const float here = fma(walk.tan_lambda, walk.arc, -wire.z);
        const float l = fma(walk.tan_lambda, fma(here, slope.u, centre.u), here);
        const Local p{fma(l, slope.u, centre.u), fma(l, slope.v, centre.v)};
        const float beyond = max(0.0F, abs(l) - wire.reach - z_error);
        return {fma(l, wire.slope_x, wire.x),
                fma(l, wire.slope_y, wire.y),
                p,
                wire.z + l,
                slope.v - circle.curvature * (p.u * slope.u + p.v * slope.v),
                square(beyond) <= 9 * walk.dip_variance * square(walk.arc)};
    }

    /// To a first hit, on a circle through the vertex with about this curvature.
    SpiralWalk enter(Passage first, float curvature, Passage* path,
                     float dip = Medium::usual_tan_lambda) const {
        const Reading& at = readings[first.reading()];
        const float chord = max(length(at.x, at.y), scales.radius);
        const float sine = max(-0.97F, min(0.97F, 0.5F * curvature * chord));
        const float cosine = sqrt(1 - sine * sine);
        const Circle circle{0, 0, (at.x * cosine + at.y * sine) / chord,
                            (at.y * cosine - at.x * sine) / chord, 2 * sine / chord};
        SpiralWalk walk{
            {circle, {square(vertex_spread), 0, 0, square(0.5F), 0, square(0.25F * curvature)}},
            dip};
        take(walk, path, first);
        return walk;
    }

    bool has_ended(const SpiralWalk& walk) const {
        return walk.count == capacity || abs(walk.filter.circle.curvature) * scales.radius > 0.2F;
    }

    /// Offers the hits of a cell that the path lacks, if the track may pass there within `reach`.
    void consider(const SpiralWalk& walk, const Passage* path, int cell, float reach,
                  Options& found) const {
        const Circle& circle = walk.filter.circle;
        const Wire& wire = wires[cells.tube[cell]];
        if (wire.is_skewed() && !walk.has_stereo()) return consider_dips(walk, cell, reach, found);
        const Meeting at = meet(walk, cell);
        const bool far = at.p.half_square() > square(4 * scales.radius + scales.sweep);
        const bool behind = at.p.u < -0.6F * scales.radius && !(far && walk.turns_again);
        if (int(!at.exists) | behind | (abs(circle.power(at.p)) > (far ? 8 : 3) * scales.radius))
            return;
        if (far && !walk.turns_again && at.p.u > reach) return;
        const float ahead = far ? arc_ahead(circle, at.p) : at.p.u;
        if (ahead > reach) return;
        if (far && walk.knows_dip() &&
            abs(walk.tan_lambda * (walk.arc + ahead) - wire.z) > wire.reach + 0.1F * walk.arc)
            return;
        const Change lever = Change::lever(circle, at.p);
        const float sensitivity = at.rate * (walk.arc + ahead) - lever.dot(walk.per_dip);
        const float variance = walk.filter.covariance.along(lever) + square(at.rate * z_error) +
                               square(sensitivity) * walk.dip_variance +
                               square(0.02F) * at.p.half_square();
        const float distance = walk.filter.distance(at.p);
        const Range own = readings.of(cell);
        for (int i = own.from; i < own.to; ++i) {
            const Reading& hit = readings[i];
            if (square(abs(distance) - hit.radius) >= Options::gate * (variance + hit.variance))
                continue;
            // Only a later turn can meet a hit again.
            if (!walk.turns_again || place_in(path, walk.count, i) < 0)
                found.offer(i, cell, hit, ahead, distance, variance);
        }
    }

    /// The dip at which the track passes a skewed wire at this distance.
    [[gnu::noinline]] static float dip_through(const SpiralWalk& walk, const Wire& wire,
                                               float distance, float& ahead) {
        const Crossing crossing(walk.filter.circle, wire);
        const float l = crossing.at(distance);
        const Local p = crossing.point(l);
        const bool met =
            abs(l) < wire.reach + z_error && abs(walk.filter.circle.distance(p) - distance) < 0.1F;
        ahead = met ? walk.filter.circle.arc(p) : 1e30F;
        return (wire.z + l) / max(1.0F, walk.arc + ahead);
    }

    /// The first skewed hit fits on either side, each with a dip of its own.
    [[gnu::noinline]] void consider_dips(const SpiralWalk& walk, int cell, float reach,
                                         Options& found) const {
        const Range own = readings.of(cell);
        for (int code = 2 * own.from; code < 2 * own.to; ++code) {
            const Passage next{code};
            float ahead = 0;
            const float dip =
                dip_through(walk, wires[cells.tube[cell]],
                            float(next.side()) * readings[next.reading()].radius, ahead);
            // Since any hit fits, an axial one comes first.
            const float chi2 = 4 + square(dip - walk.tan_lambda) / walk.dip_variance;
            if (ahead > -0.6F * scales.radius && ahead < reach && chi2 < Options::gate)
                found.add({next, -1, ahead, chi2, square(scales.sweep)});
        }
    }

    /// By the way forward, however long that is.
    [[gnu::noinline]] static float arc_ahead(const Circle& circle, Local p) {
        const float arc = circle.arc(p);
        return arc < 0 ? arc + 2 * pi / max(abs(circle.curvature), 1e-6F) : arc;
    }

    [[gnu::noinline, gnu::flatten]] Options near(const SpiralWalk& walk,
                                                 const Passage* path) const {
        Options found;
        if (has_ended(walk)) return found;
        for (const int cell : cells.linked_to(readings.cell[path[walk.count - 1].reading()])) {
            if (!walk.has_left(cell)) consider(walk, path, cell, scales.gap, found);
        }
        return found;
    }

    /// Beyond a gap, for a walk that has done well. On its way inwards, it may also cross the hole
    /// around the beam axis and begin another turn.
    [[gnu::noinline]] Options far(const SpiralWalk& walk, const Passage* path) const {
        Options found;
        if (has_ended(walk) || walk.count < 4 || walk.score < 1.5F * float(walk.count))
            return found;
        const Circle& circle = walk.filter.circle;
        const float reach = min(scales.gap, 0.9F / abs(circle.curvature));
        const Local axis = circle.local(0, 0);
        const float round =
            walk.turns_again && axis.u > 0 ? 2 * arc_ahead(circle, axis) + reach / 2 : 0;
        const auto search = [&](Range among, float width, float most, float behind) {
            const auto is_near = [&](float x, float y) {
                const Local p = circle.local(x, y);
                return int(p.half_square() < 0.5F * square(most + width)) & int(p.u > -behind) &
                       (abs(circle.power(p)) < width);
            };
            readings.each(among, is_near, [&](int i) {
                const int cell = readings.cell[i];
                if (readings.of(cell).from == i && !walk.has_left(cell))
                    consider(walk, path, cell, most, found);
            });
        };
        search(readings.axial(event), (round > reach ? 8 : 3) * scales.radius, max(reach, round),
               round);
        if (axis.u < 0 || !readings.is_axial(path[walk.count - 1].reading()))
            search(readings.skewed(event), scales.radius + scales.sweep, reach, scales.sweep);
        return found;
    }

    [[gnu::noinline, gnu::flatten]] void take(SpiralWalk& walk, Passage* path, Passage next) const {
        Filter& filter = walk.filter;
        const int cell = readings.cell[next.reading()];
        const Reading& own = readings[next.reading()];
        if (!walk.has_stereo() && !readings.is_axial(next.reading())) {
            float ahead = 0;
            const float dip =
                dip_through(walk, wires[cells.tube[cell]], float(next.side()) * own.radius, ahead);
            walk.score -= 0.5F * square(dip - walk.tan_lambda) / walk.dip_variance;
            walk.tan_lambda = dip;
            walk.dip_variance = 1;
        }
        const Meeting met = meet(walk, cell);
        const Reading at{met.x, met.y, own.radius, own.variance + square(met.rate * z_error)};
        const bool far = met.p.half_square() > square(4 * scales.radius + scales.sweep);
        const float step = far ? arc_ahead(filter.circle, met.p) : met.p.u;
        walk.arc += step;
        walk.turned += step * abs(filter.circle.curvature);
        // There is no matter before the first tube.
        if (walk.count % 4 == 1) walk.each = medium.tube(filter.circle.curvature, walk.dip());
        const Straggling& each = walk.each;
        const float tubes = walk.count ? 1 : 0;
        const float per_length = tubes / max(abs(met.p.u), 0.1F * scales.radius);
        // The energy loss is only roughly known.
        const float drift = 2 * square(each.loss * filter.circle.curvature);
        filter.circle.curvature *= 1 + tubes * each.loss;
        const Filter::Innovation seen = filter.update(at, next.side(), per_length * each.angle,
                                                      per_length * (each.bend + drift));
        const float weight = update_dip(walk, seen, met.rate);
        if (walk.has_stereo()) walk.dip_variance += 0.3F * each.angle;
        if (abs(met.rate) > 0.01F && walk.turned < 2 * pi) {
            const float z = met.z - seen.residual / met.rate;
            walk.line.add({{walk.arc, walk.arc}, {z, z}, square(met.rate) * weight}, {});
        }

        walk.score += Filter::evidence(at, scales.radius, weight, square(seen.residual) * weight);
        if (walk.count && step > 5 * scales.radius) walk.score -= 4;
        path[walk.count++] = next;
        walk.latest[2] = walk.latest[1], walk.latest[1] = walk.latest[0], walk.latest[0] = cell;
        if (walk.count <= fitted && walk.turned < 1.8F * pi && readings.is_axial(next.reading()))
            walk.pivot = filter.circle, walk.pivot_count = walk.count;
    }

    /// Returns 1 / the variance of the residual, with what the dip adds to it.
    static float update_dip(SpiralWalk& walk, const Filter::Innovation& seen, float rate) {
        const Change moved{seen.offset.dot(walk.per_dip), seen.angle.dot(walk.per_dip),
                           walk.per_dip.bend};
        const float sensitivity = rate * walk.arc - moved.offset;
        if (sensitivity == 0) return seen.weight;
        const float follows = seen.weight * sensitivity;
        const Change per_dip = walk.per_dip = {fma(seen.gain.offset, follows, moved.offset),
                                               fma(seen.gain.angle, follows, moved.angle),
                                               fma(seen.gain.bend, follows, moved.bend)};
        walk.dip_variance /= 1 + follows * sensitivity * walk.dip_variance;
        const float change = -walk.dip_variance * follows * seen.residual;
        walk.filter.circle = walk.filter.circle.changed(
            change * per_dip.offset, change * per_dip.angle, change * per_dip.bend);
        walk.tan_lambda += change;
        return seen.weight * max(1e-6F, 1 - follows * sensitivity * walk.dip_variance);
    }
};

}  // namespace gna::stt
