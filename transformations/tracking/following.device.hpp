#pragma once

// Follows a seed from tube to tube with a Kalman filter on the drift radii, through blobs and
// across layers that have no axial wires.

#include "transformations/tracking/straws.device.hpp"

namespace gna::stt {

/// A reading and the side of its wire, in one int.
struct Passage {
    int code;

    static Passage of(int reading, bool left) { return {2 * reading + left}; }
    int reading() const { return code >> 1; }
    int side() const { return code & 1 ? 1 : -1; }
    Passage flipped() const { return {code ^ 1}; }
};

/// To 0.03, which is enough for a score.
inline float rough_log(float x) { return float(int(bits_of(x))) * 8.2629583e-8F - 87.99F; }

struct Filter {
    Circle circle;
    Symmetric covariance;

    /// Of the circle's distance from `p`, with the scattering on the way.
    float variance_at(Local p) const {
        return covariance.along(Change::lever(circle, p)) +
               scattering(circle.curvature) * abs(p.u) * p.half_square() * (2.0F / 3);
    }

    /// To the point nearest to a wire. Returns the distance covered.
    float advance(const Reading& to) {
        const Circle next = circle.moved_to(to.x, to.y);
        const Local p = circle.local(next.x, next.y);
        const float k = circle.curvature;
        const Change offset = Change::lever(circle, p);
        const Change angle{-k * k * p.u, offset.offset, p.u};
        const Change first = covariance.times(offset);
        const Change second = covariance.times(angle);
        const float s = abs(p.u);
        const float noise = scattering(k) * s;
        covariance = {offset.dot(first) + noise * s * s / 3,
                      angle.dot(first) + noise * p.u / 2,
                      first.bend,
                      angle.dot(second) + noise,
                      second.bend,
                      covariance.bb + square(0.01F * k) * s};
        circle = next;
        return s;
    }

    /// Moves to a hit and takes it in. Returns the log of how much likelier the hit is on this
    /// track than by chance in a tube of the given radius.
    float take(const Reading& at, int side, float radius, float& turned) {
        turned += advance(at) * abs(circle.curvature);
        const float residual = circle.local(at.x, at.y).v - float(side) * at.radius;
        const float weight = 1 / (covariance.oo + at.variance);
        const Change gain{covariance.oo, covariance.oa, covariance.ob};
        const float pull = residual * weight;
        circle = circle.changed(gain.offset * pull, gain.angle * pull, gain.bend * pull);
        covariance.add(gain, -weight);
        return 1 + 0.5F * (rough_log(weight * radius * radius) - min(residual * pull, 16.0F));
    }
};

/// One track as it grows. A copy is a trial: it writes only beyond the original's end.
struct Walk {
    Filter filter;
    int count = 0;
    float score = 0;
    float turned = 0;
};

struct FollowSeeds {
    static constexpr int grain = 16;
    static constexpr int block_size = 64;

    /// The chi2 up to which a hit fits.
    static constexpr float gate = 12;
    /// So many of the nearest hits beyond a gap are tried, each for so many steps.
    static constexpr int landings = 4;
    static constexpr int trial_steps = 6;
    static constexpr int max_jumps = 8;

    Cells cells;
    Readings readings;
    Span<const int> starts;
    Span<const Seed> seeds;
    Scales scales;
    int capacity;
    Span<Passage> passages;
    Span<int> counts, scores, bounded;

    /// How a reading lies to the track.
    struct Approach {
        float ahead, distance, variance;

        float chi2(const Reading& at, int side) const {
            return square(distance - float(side) * at.radius) / (variance + at.variance);
        }
    };

    static Approach approach(const Filter& filter, Local p) {
        const float f = filter.circle.power(p);
        return {p.u, fma(0.5F * filter.circle.curvature * f, f, f), filter.variance_at(p)};
    }

    bool is_inside(const Approach& near) const {
        return square(max(0.0F, abs(near.distance) - scales.radius)) <= gate * near.variance;
    }

    bool has_cell(const Walk& walk, const Passage* path, int cell) const {
        for (int k = walk.count - 1; k >= 0; --k) {
            if (readings.cell[path[k].reading()] == cell) return true;
        }
        return false;
    }

    bool can_grow(const Walk& walk) const {
        return walk.count < capacity && walk.turned < 1.8F * pi &&
               abs(walk.filter.circle.curvature) * scales.radius < 0.35F;
    }

    void take(Walk& walk, Passage* path, Passage next) const {
        path[walk.count++] = next;
        walk.score +=
            walk.filter.take(readings[next.reading()], next.side(), scales.radius, walk.turned);
    }

    /// To the first of the neighbouring tubes that fits.
    bool step(Walk& walk, Passage* path) const {
        if (!can_grow(walk)) return false;
        const int before = readings.cell[path[max(walk.count - 2, 0)].reading()];
        Passage next{-1};
        float nearest = 1e30F;
        for (const int cell : cells.linked_to(readings.cell[path[walk.count - 1].reading()])) {
            const Range own = readings.axial(cell);
            if (cell == before || !own.size()) continue;
            const Local p = walk.filter.circle.local(readings[own.from].x, readings[own.from].y);
            if (p.u < -0.6F * scales.radius || p.u >= nearest) continue;
            const Approach near = approach(walk.filter, p);
            const int side = near.distance > 0 ? 1 : -1;
            int fitting = -1;
            float least = gate;
            for (int i = own.from; i < own.to; ++i) {
                const float chi2 = near.chi2(readings[i], side);
                if (chi2 < least) least = chi2, fitting = i;
            }
            if (fitting < 0 || !is_inside(near) || has_cell(walk, path, cell)) continue;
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
        const float reach = min(scales.gap, 1.3F / max(abs(circle.curvature), 1e-6F));
        float chords[landings];
        int count = 0;
        for (int i = event.from; i < event.to; ++i) {
            const Reading& at = readings[i];
            const Local p = circle.local(at.x, at.y);
            const float chord = 2 * p.half_square();
            if ((p.u <= 0) | (chord > reach * reach) |
                (abs(circle.power(p)) > 2 * scales.radius + 0.15F * p.u))
                continue;
            if (count == landings && chord >= chords[landings - 1]) continue;
            const Approach near = approach(walk.filter, p);
            if (near.chi2(at, near.distance > 0 ? 1 : -1) >= gate || !is_inside(near) ||
                has_cell(walk, path, readings.cell[i]))
                continue;
            int k = min(count, landings - 1);
            for (; k > 0 && chords[k - 1] > chord; --k)
                chords[k] = chords[k - 1], found[k] = found[k - 1];
            chords[k] = chord, found[k] = i;
            count = min(count + 1, landings);
        }
        return count;
    }

    /// Across a gap, if the hits beyond it make up for the chance that they are another track's.
    bool jump(Walk& walk, Passage* path, Range event) const {
        if (walk.count < 4 || !can_grow(walk)) return false;
        int found[landings];
        const int count = find_landings(walk, path, event, found);
        Passage best{-1};
        float most = 0, price = 0;
        for (int k = 0; k < 2 * count; ++k) {
            const Passage landing = Passage::of(found[k / 2], k % 2);
            const Reading& at = readings[landing.reading()];
            const Approach near = approach(walk.filter, walk.filter.circle.local(at.x, at.y));
            if (near.chi2(at, landing.side()) >= gate || (k % 2 && at.radius == 0)) continue;
            Walk trial = walk;
            take(trial, path, landing);
            int steps = 0;
            while (steps < trial_steps && step(trial, path)) ++steps;
            const float cost = near.ahead < 5 * scales.radius ? 2.5F : 4;
            const float gain = trial.score - walk.score - cost;
            if (gain > most) most = gain, best = landing, price = cost;
            if (steps == trial_steps && gain > 2.5F * trial_steps) break;
        }
        if (best.code < 0) return false;
        take(walk, path, best);
        walk.score -= price;
        return true;
    }

    /// Goes over the hits so far in the other direction, with little left of what they had told.
    void turn_round(Walk& walk, Passage* path) const {
        const int count = walk.count;
        for (int low = 0, high = count - 1; low <= high; ++low, --high) {
            const Passage first = path[low];
            path[low] = path[high].flipped();
            path[high] = first.flipped();
        }
        const Symmetric& c = walk.filter.covariance;
        const float slack = count > 3 ? 16 : 2;
        walk = {
            {walk.filter.circle.reversed(), {slack * c.oo, 0, 0, slack * c.aa, 0, slack * c.bb}}};
        while (walk.count < count) take(walk, path, path[walk.count]);
    }

    void operator()(int k, Atomics atomics) const {
        Passage* path = &passages[k * capacity];
        const int event = cells.event[readings.cell[starts[k]]];
        const Range all = readings.axial(cells.in_event(event));
        const Seed seed = seeds[k];
        const Reading& at = readings[starts[k]];
        Walk walk{{seed.circle,
                   {seed.variance.offset, 0, 0, seed.variance.angle, 0, seed.variance.bend}}};
        take(walk, path, Passage::of(starts[k], seed.circle.local(at.x, at.y).v > 0));
        int jumps = 0;
        // The first leg only finds an end of the hits that touch, and so learns the curvature.
        for (int leg = 0; leg < 3; ++leg) {
            if (leg) turn_round(walk, path);
            while (true) {
                while (step(walk, path)) {
                }
                if (!leg || jumps == max_jumps || !jump(walk, path, all)) break;
                ++jumps;
            }
            if (leg == 1 && walk.count < 3) break;
        }
        counts[k] = walk.count;
        scores[k] = walk.score > 0 ? int(16 * walk.score) : 0;
        if (walk.count == capacity || jumps == max_jumps) atomics.max(bounded[event], 1);
    }
};

}  // namespace gna::stt
