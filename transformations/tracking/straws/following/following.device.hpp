#pragma once

// Follows a seed from tube to tube with a Kalman filter on the drift radii, through blobs and
// across layers that have no axial wires.

#include "transformations/tracking/straws/following/claims.device.hpp"
#include "transformations/tracking/straws/following/walk.device.hpp"

namespace gna::stt {

struct FollowSeeds : Follower {
    static constexpr int grain = 16;
    static constexpr int block_size = 64;

    /// The chi2 up to which a hit fits.
    static constexpr float gate = 12;
    /// The same for a step to the next tube, where no later hits are asked.
    static constexpr float step_gate = 9;
    /// So many of the nearest hits beyond a gap are tried, each for so many steps.
    static constexpr int landings = 4;
    static constexpr int trial_steps = 6;
    static constexpr int max_jumps = 8;

    Span<const int> starts;
    Span<const Seed> seeds;
    Span<Passage> passages;
    Span<int> counts, scores, bounded;

    /// To the first of the neighbouring tubes that fits.
    bool step(Walk& walk, Passage* path) const {
        if (!can_grow(walk)) return false;
        Passage next{-1};
        float nearest = 1e30F;
        for (const int cell : cells.linked_to(walk.latest[0])) {
            const Range own = readings.axial(cell);
            if (int(walk.has_left(cell)) | !own.size()) continue;
            const Local p = walk.filter.circle.local(readings[own.from].x, readings[own.from].y);
            if (p.u < -0.6F * scales.radius || p.u >= nearest) continue;
            const Approach near = approach(walk.filter, p);
            const int side = near.distance > 0 ? 1 : -1;
            int fitting = -1;
            float least = step_gate;
            for (int i = own.from; i < own.to; ++i) {
                const float chi2 = near.chi2(readings[i], side);
                if (chi2 < least) least = chi2, fitting = i;
            }
            if ((fitting < 0) | !is_inside(near, 2)) continue;
            next = Passage::of(fitting, side > 0);
            nearest = p.u;
        }
        if (next.code < 0) return false;
        take(walk, path, next);
        return true;
    }

    /// The hits that the track may reach next, nearest first. Returns how many.
    int find_landings(const Walk& walk, const Passage* path, Range event, int* found) const {
        const Circle circle = walk.filter.circle;
        const float reach = min(walk.count < 5 ? 5 * scales.radius : scales.gap,
                                1.3F / max(abs(circle.curvature), 1e-6F));
        // The cone holds all that the filter allows, unless that is almost anything.
        const float far = walk.filter.variance_at({reach, 0.5F * circle.curvature * reach * reach});
        const float spread = min(0.15F, sqrt(gate * far) / reach);
        float chords[landings];
        int count = 0;
        const auto is_ahead = [&](float x, float y) {
            const Local p = circle.local(x, y);
            return int(p.u > 0) & int(p.half_square() <= 0.5F * reach * reach) &
                   (abs(circle.power(p)) <= fma(spread, p.u, 1.3F * scales.radius));
        };
        readings.each(event, is_ahead, [&](int i) {
            const Reading& at = readings[i];
            const Local p = circle.local(at.x, at.y);
            const float chord = p.half_square();
            if (count == landings && chord >= chords[landings - 1]) return;
            const Approach near = approach(walk.filter, p);
            if (near.chi2(at, near.distance > 0 ? 1 : -1) >= gate || !is_inside(near, gate) ||
                has_cell(walk, path, readings.cell[i]))
                return;
            int k = min(count, landings - 1);
            for (; k > 0 && chords[k - 1] > chord; --k)
                chords[k] = chords[k - 1], found[k] = found[k - 1];
            chords[k] = chord, found[k] = i;
            count = min(count + 1, landings);
        });
        return count;
    }

    /// Across a gap, if the hits beyond it make up for the chance that they are another track's.
    bool jump(Walk& walk, Passage* path, Range event) const {
        if (walk.count < 3 || !can_grow(walk)) return false;
        int found[landings];
        const int count = find_landings(walk, path, event, found);
        Passage best{-1};
        float most = 0, price = 0;
        for (int k = 0; k < 2 * count; ++k) {
            const Reading& at = readings[found[k / 2]];
            const Approach near = approach(walk.filter, walk.filter.circle.local(at.x, at.y));
            const Passage landing = Passage::of(found[k / 2], (near.distance > 0) != (k % 2 == 1));
            if (near.chi2(at, landing.side()) >= gate || (k % 2 && at.radius == 0)) continue;
            Walk trial = walk;
            take(trial, path, landing);
            int steps = 0;
            while (steps < trial_steps && step(trial, path)) ++steps;
            const float cost = near.ahead < 5 * scales.radius ? 5 : 7;
            const float gain = trial.score - walk.score - cost;
            if (gain > most) most = gain, best = landing, price = cost;
            if (steps < 4 || trial.score - walk.score < 2.7F * float(steps + 1)) continue;
            // No other landing could do much better.
            walk = trial;
            walk.score -= cost;
            ++walk.jumps;
            return true;
        }
        if (best.code < 0) return false;
        take(walk, path, best);
        walk.score -= price;
        ++walk.jumps;
        return true;
    }

    Walk follow(int start, const Circle& circle, const Change& variance, Passage* path,
                Range event) const {
        Walk walk{{circle, {variance.offset, 0, 0, variance.angle, 0, variance.bend}}};
        take(walk, path,
             Passage::of(start, circle.local(readings[start].x, readings[start].y).v > 0));
        // The first leg only finds an end of the hits that touch, and so learns the curvature.
        Walk first_end = walk;
        for (int leg = 0; leg < 3; ++leg) {
            if (leg) turn_round(walk, path);
            while (true) {
                while (step(walk, path)) {
                }
                if (!leg || walk.jumps == max_jumps || !jump(walk, path, event)) break;
            }
            if (!leg) first_end = walk;
            if (leg != 1) continue;
            first_end.count = walk.count;
            int found[landings];
            if (walk.count < 3 || !find_landings(first_end, path, event, found)) break;
        }
        return walk;
    }

    /// Wires in a row cannot tell a track from its mirror image. If the start is in the midst of
    /// such a row, this turns the circle into that image.
    bool mirror(int start, const Passage* path, int count, Circle& circle) const {
        int at = 0;
        while (path[at].reading() != start) ++at;
        at = max(1, min(at, count - 2));
        const Reading& a = readings[path[at - 1].reading()];
        const Reading& b = readings[path[at].reading()];
        const Reading& c = readings[path[at + 1].reading()];
        const float inverse = 1 / sqrt(max(1e-12F, square(c.x - a.x) + square(c.y - a.y)));
        const Circle row{a.x, a.y, (c.x - a.x) * inverse, (c.y - a.y) * inverse, 0};
        if (abs(row.local(b.x, b.y).v) > 0.1F * scales.radius) return false;
        const float off = 2 * row.local(circle.x, circle.y).v;
        const float across = 2 * row.turned(circle.tx, circle.ty).v;
        circle = {circle.x + off * row.ty, circle.y - off * row.tx, circle.tx + across * row.ty,
                  circle.ty - across * row.tx, -circle.curvature};
        return true;
    }

    /// Where many hits lie close, some fit any circle.
    float crowding(const Passage* path, int count) const {
        float sum = 0;
        for (int k = 0; k < count; ++k) {
            const int cell = readings.cell[path[k].reading()];
            int near = readings.axial(cell).size();
            if (near == 1 && !cells.is_ambiguous(cell)) continue;
            for (const int other : cells.linked_to(cell)) near += readings.axial(other).size();
            sum += near > 4 ? rough_log(0.25F * float(near)) : 0;
        }
        return sum;
    }

    void operator()(int k, Atomics atomics) const {
        Passage* path = &passages[2 * k * capacity];
        const int event = cells.event[readings.cell[starts[k]]];
        const Range all = readings.axial(cells.in_event(event));
        Seed seed = seeds[k];
        int count = 0;
        float score = 0;
        for (int attempt = 0; attempt < 2; ++attempt) {
            Passage* own = path + attempt * capacity;
            const Walk walk = follow(starts[k], seed.circle, seed.variance, own, all);
            if (walk.count == capacity || walk.jumps == max_jumps) atomics.max(bounded[event], 1);
            if (!attempt || walk.score > score) {
                count = walk.count, score = walk.score;
                for (int i = 0; attempt && i < count; ++i) path[i] = own[i];
            }
            if (attempt || count < 3 || (walk.jumps && score > 2.5F * float(count)) ||
                !mirror(starts[k], path, count, seed.circle))
                break;
        }
        counts[k] = count;
        scores[k] = int(score_unit * max(0.0F, score - 1.8F * crowding(path, count)));
    }
};

}  // namespace gna::stt
