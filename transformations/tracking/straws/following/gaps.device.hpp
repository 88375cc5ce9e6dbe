#pragma once

// Following in a detector whose layers do not touch. A track's hits are no neighbours there, so a
// seed is three hits of different layers, and each further hit is sought along a road.

#include "transformations/tracking/matter.device.hpp"
#include "transformations/tracking/straws/following/claims.device.hpp"
#include "transformations/tracking/straws/following/lookahead.device.hpp"
#include "transformations/tracking/straws/following/walk.device.hpp"

namespace gna::stt {

/// The first pass starts from every third hit, which leaves few for the others.
struct ChooseStarts {
    Cells cells;
    Readings readings;
    Span<const Claim> claims;
    Span<int> keep;

    void operator()(int cell) const {
        const int place = cell - cells.offsets[cells.event[cell]];
        keep[cell] =
            first_free(claims, readings.axial(cell)) >= 0 && (claims.size || place % 3 == 1);
    }
};

/// A model for `advance`.
struct Road {
    Follower follower;
    Span<const int> layers;  ///< of each tube, counting the axial ones only
    Range event;             ///< its axial readings
    float usual_curvature;   ///< the spread of the tracks that are sought

    int layer(int reading) const {
        return layers[follower.cells.tube[follower.readings.cell[reading]]];
    }

    [[gnu::noinline]] Options within(const Walk& walk, const Passage* path, float most) const {
        Options found;
        if (!follower.can_grow(walk)) return found;
        const Readings& readings = follower.readings;
        const float radius = follower.scales.radius;
        const Circle circle = walk.filter.circle;
        const float reach = min(most, 1.3F / max(abs(circle.curvature), 1e-6F));
        const float far = walk.filter.variance_at({reach, 0.5F * circle.curvature * reach * reach});
        const float spread = min(0.2F, sqrt(Options::gate * far) / reach);
        const auto is_ahead = [&](float x, float y) {
            const Local p = circle.local(x, y);
            return int(p.u > -radius) & int(p.half_square() <= 0.5F * reach * reach) &
                   (abs(circle.power(p)) <= fma(spread, p.u, 1.5F * radius));
        };
        readings.each(event, is_ahead, [&](int i) {
            const Local p = circle.local(readings[i].x, readings[i].y);
            // Two particles that leave the axis back to back may share a circle.
            if (p.u > 8 * radius && layer(i) == layer(path[walk.count - 1].reading())) return;
            const Follower::Approach near = Follower::approach(walk.filter, p);
            if (follower.is_inside(near, 4) && !follower.has_cell(walk, path, readings.cell[i]))
                found.offer(i, readings.cell[i], readings[i], p.u, near.distance, near.variance);
        });
        return found;
    }
    Options near(const Walk& walk, const Passage* path) const {
        return within(walk, path, follower.scales.gap);
    }
    Options far(const Walk& walk, const Passage* path) const {
        return within(walk, path, 2.5F * follower.scales.gap);
    }

    /// A layer that has no hit speaks against a track.
    [[gnu::noinline, gnu::flatten]] void take(Walk& walk, Passage* path, Passage next) const {
        if (walk.count) {
            const int layers_on =
                abs(layer(next.reading()) - layer(path[walk.count - 1].reading()));
            walk.score -= float(max(0, layers_on - 1));
        }
        follower.take(walk, path, next);
    }

    /// Takes the first hits of a path afresh, starting near `circle`. Three hits that lie close say
    /// little of the curvature, so what is usual then counts as a measurement of it.
    Walk retake(const Circle& circle, Passage* path, int count) const {
        const float radius = follower.scales.radius;
        const float loose = square(0.1F / radius);
        Walk walk{{circle, {square(radius), 0, 0, square(0.3F), 0, loose}}};
        while (walk.count < 3) take(walk, path, path[walk.count]);
        Filter& filter = walk.filter;
        const Change gain{filter.covariance.ob, filter.covariance.ab, filter.covariance.bb};
        const float k = filter.circle.curvature;
        // With the wide tails of Student's t.
        const float spread = square(usual_curvature) + 0.05F * max(0.0F, k * k - 4 * gain.bend);
        const float weight = 1 / (gain.bend + spread);
        filter.circle = filter.circle.changed(-k * weight * gain.offset, -k * weight * gain.angle,
                                              -k * weight * gain.bend);
        filter.covariance.add(gain, -weight);
        walk.score += 2 + 0.5F * (rough_log(abs(1 + loose * weight)) - k * k * weight);
        while (walk.count < count) take(walk, path, path[walk.count]);
        return walk;
    }
};

struct FollowAcrossGaps {
    static constexpr int grain = 8;
    static constexpr int block_size = 64;

    /// So many of the nearest free hits, further in and further out, are tried for a seed.
    static constexpr int partners = 5;
    /// Of the tracks that are sought, in GeV/c.
    static constexpr float usual_pt = 0.6F;
    /// A seed is judged by so many further hits.
    static constexpr int trial_steps = 4;
    /// With this score, no further seeds are tried.
    static constexpr float good_score = 11;

    Follower follower;
    Span<const int> layers;
    Span<const Claim> claims;
    Span<const float> field;
    Span<const int> seed_cell;
    Span<Passage> passages;
    Span<int> counts, scores, bounded;

    struct Nearest {
        int reading[partners];
        float distance[partners];
        int count = 0;

        void add(int i, float far) {
            if (count == partners && far >= distance[partners - 1]) return;
            int k = min(count, partners - 1);
            for (; k > 0 && distance[k - 1] > far; --k)
                distance[k] = distance[k - 1], reading[k] = reading[k - 1];
            distance[k] = far, reading[k] = i;
            count = min(count + 1, partners);
        }
    };

    /// The circle that touches three drift circles, from the first. False if it is too tight.
    bool touching(const Passage* three, Circle& circle) const {
        const Readings& readings = follower.readings;
        const Reading& from = readings[three[0].reading()];
        const Reading& to = readings[three[2].reading()];
        const float span = max(length(to.x - from.x, to.y - from.y), 1e-6F);
        circle = {from.x, from.y, (to.x - from.x) / span, (to.y - from.y) / span, 0};
        for (int round = 0; round < 3; ++round) {
            float x[3], y[3];
            for (int k = 0; k < 3; ++k) {
                const Reading& at = readings[three[k].reading()];
                const Circle there = circle.moved_to(at.x, at.y);
                const float left = float(three[k].side()) * at.radius;
                x[k] = at.x + left * there.ty, y[k] = at.y - left * there.tx;
            }
            const float ax = x[1] - x[0], ay = y[1] - y[0], bx = x[2] - x[0], by = y[2] - y[0];
            const float aa = ax * ax + ay * ay, bb = bx * bx + by * by;
            // The tangent is along a / |a|^2 - b / |b|^2, as inversion in the first point shows.
            const float tx = ax * bb - bx * aa, ty = ay * bb - by * aa;
            const float size = length(tx, ty);
            if (!(size > 0 && aa < bb)) return false;
            circle = {x[0], y[0], tx / size, ty / size, 2 * (tx * by - ty * bx) / (size * bb)};
            if (!(abs(circle.curvature) * max(span, 10 * follower.scales.radius) < 1.6F))
                return false;
        }
        return true;
    }

    Walk begin(const Road& road, const Passage* three, Passage* path) const {
        Circle circle;
        if (!touching(three, circle)) return {};
        for (int k = 0; k < 3; ++k) path[k] = three[k];
        return road.retake(circle, path, 3);
    }

    /// Of the seeds about one hit, that which leads on best. It has no hits if there is none.
    Walk seed(const Road& road, int middle, Passage* path) const {
        const Readings& readings = follower.readings;
        const Reading& at = readings[middle];
        const float reach = 2 * follower.scales.gap;
        Nearest inner, outer;
        const auto is_near = [&](float x, float y) {
            return square(x - at.x) + square(y - at.y) < square(reach);
        };
        readings.each(road.event, is_near, [&](int i) {
            const int step = road.layer(i) - road.layer(middle);
            if (!step || (claims.size && !claims[i].is_free())) return;
            (step < 0 ? inner : outer).add(i, length(readings[i].x - at.x, readings[i].y - at.y));
        });
        Passage best[3] = {{-1}, {-1}, {-1}};
        float most = 2;
        for (int rank = 0; rank < inner.count + outer.count; ++rank) {
            for (int a = max(0, rank - outer.count + 1); a <= min(rank, inner.count - 1); ++a) {
                for (int sides = 0; sides < 8; ++sides) {
                    const Passage three[] = {Passage::of(inner.reading[a], sides & 1),
                                             Passage::of(middle, sides & 2),
                                             Passage::of(outer.reading[rank - a], sides & 4)};
                    Walk trial = begin(road, three, path);
                    if (!trial.count || !advance_greedily(road, trial, path, trial_steps) ||
                        !(trial.score > most))
                        continue;
                    most = trial.score;
                    for (int k = 0; k < 3; ++k) best[k] = three[k];
                }
                if (most > good_score) return begin(road, best, path);
            }
        }
        return best[0].code < 0 ? Walk{} : begin(road, best, path);
    }

    void operator()(int k, Atomics atomics) const {
        const int cell = seed_cell[k], event = follower.cells.event[cell];
        const Road road{follower, layers, follower.readings.axial(follower.cells.in_event(event)),
                        1e-4F + float(matter::bending) * abs(field[0]) / usual_pt};
        Passage* path = &passages[2 * k * follower.capacity];
        Walk walk = seed(road, first_free(claims, follower.readings.axial(cell)), path);
        for (int leg = 0; leg < 2 && walk.count; ++leg) {
            if (leg) {
                reverse(path, walk.count);
                walk = road.retake(walk.filter.circle.reversed(), path, walk.count);
            }
            advance(road, walk, path, follower.scales.radius, follower.capacity);
        }
        if (walk.count == follower.capacity) atomics.max(bounded[event], 1);
        counts[k] = walk.count;
        scores[k] = walk.score > 0 ? int(score_unit * min(walk.score, 1e6F)) : 0;
    }
};

}  // namespace gna::stt
