#pragma once

// Chains of tracklets across blobs, and the circles through their corrected hits.

#include "transformations/tracking/straws/seeding/automaton.device.hpp"

namespace gna::stt {

/// Following carries a track on from where its chain ends.
inline constexpr int chain_length = 8;

/// How many extensions are tried from one tracklet before its event is flagged.
inline constexpr int chain_trials = 512;

struct Chain {
    int tracklets[chain_length];  ///< -1 after the last
};

struct Points {
    Readings readings;
    Span<const Touch> touches;

    /// A hit that could not be corrected stays at its wire, and counts for less.
    bool add(int cell, Moments& moments) const {
        const Range own = readings.axial(cell);
        if (!own.size()) return false;
        const Reading& at = readings[own.from];
        const Touch touch = touches[cell];
        const bool good = touch.kink < 0.03F;
        const float radius = good ? at.radius : 0;
        moments.add(at.x + radius * touch.normal_x, at.y + radius * touch.normal_y, good ? 1 : 0.1);
        return true;
    }
};

struct SumTracklets {
    static constexpr int grain = 256;

    Tracklets tracklets;
    Points points;
    Span<Moments> moments;
    Span<int> axial;

    void operator()(int k) const {
        Moments sum{};
        int count = 0;
        tracklets.each_cell(k, [&](int cell) { count += points.add(cell, sum); });
        moments[k] = sum;
        axial[k] = count;
    }
};

/// The chain of most axial hits, and then the least residuals, that starts at a tracklet.
struct SearchChains {
    static constexpr int grain = 64;
    static constexpr int block_size = 64;

    Tracklets tracklets;
    Span<const Ends> ends;
    Span<const int> state_offsets, states, axial;
    Span<const Moments> moments;
    Scales scales;
    Span<Chain> chains;
    Span<Key> keys, leading;
    Span<int> bounded;

    /// The place in a multi-state, one for each tracklet of the chain so far.
    struct Frame {
        int tracklet, blob, next;
    };

    /// A chain uses no blob twice, and so no tracklet.
    static bool is_used(const Frame* frames, int depth, int tracklet, int blob) {
        for (int k = 0; k <= depth; ++k) {
            if (frames[k].tracklet == tracklet || frames[k].blob == blob) return true;
        }
        return false;
    }

    void operator()(int start, Atomics atomics) const {
        Chain best;
        for (int k = 0; k < chain_length; ++k) best.tracklets[k] = k ? -1 : start;
        int score = 256 * axial[start];
        int trials = 0;
        for (int end = 0; end < 2 && axial[start] > 1; ++end) {
            const int first = ends[start].blob[end];
            if (first < 0) break;
            Frame frames[chain_length] = {};
            frames[0] = {start, first, state_offsets[first]};
            for (int depth = 0; depth >= 0 && trials <= chain_trials;) {
                Frame& top = frames[depth];
                if (top.next == state_offsets[top.blob + 1]) {
                    --depth;
                    continue;
                }
                const int next = states[top.next++];
                const int beyond = ends[next].blob[ends[next].blob[0] == top.blob];
                ++trials;
                if (is_used(frames, depth, next, beyond)) continue;
                if (axial[next]) {
                    Moments sum = moments[next];
                    int count = axial[next];
                    for (int k = 0; k <= depth; ++k) {
                        sum += moments[frames[k].tracklet];
                        count += axial[frames[k].tracklet];
                    }
                    const float share = riemann_fit(sum).variance / square(0.4F * scales.radius);
                    if (!(share < 1)) continue;
                    if (const int total = 256 * count - int(255 * share); total > score) {
                        score = total;
                        for (int k = 0; k < chain_length; ++k)
                            best.tracklets[k] = k <= depth       ? frames[k].tracklet
                                                : k == depth + 1 ? next
                                                                 : -1;
                    }
                }
                if (beyond >= 0 && depth + 2 < chain_length)
                    frames[++depth] = {next, beyond, state_offsets[beyond]};
            }
        }
        if (trials > chain_trials)
            atomics.max(bounded[tracklets.cells.event[tracklets.roots[start]]], 1);
        chains[start] = best;
        keys[start] = score > 2 * 256 ? ranking(score, start) : 0;
        for (const int k : best.tracklets) {
            if (k >= 0 && keys[start]) atomics.max(leading[k], keys[start]);
        }
    }
};

/// A chain stays if it is the best of those that use its first tracklet.
struct ChooseChains {
    Span<const Key> keys, leading;
    Span<int> keep;

    void operator()(int k) const { keep[k] = keys[k] && leading[k] == keys[k]; }
};

struct GatherChains {
    Span<const int> chosen;
    Span<const Chain> all;
    Span<const Moments> moments;
    Span<Chain> chains;
    Span<Moments> sums;

    void operator()(int k) const {
        Moments sum{};
        for (const int tracklet : (chains[k] = all[chosen[k]]).tracklets) {
            if (tracklet >= 0) sum += moments[tracklet];
        }
        sums[k] = sum;
    }
};

/// The seed is at the hit whose side is the clearest.
struct FitChains {
    static constexpr int grain = 128;
    static constexpr int block_size = 128;

    Tracklets tracklets;
    Points points;
    Span<const Chain> chains;
    Span<const Moments> sums;
    Scales scales;
    Span<int> seed_cell, starts;
    Span<Seed> seeds;

    void operator()(int k) const {
        seed_cell[k] = tracklets.roots[chains[k].tracklets[0]];
        const RiemannFit fit = riemann_fit(sums[k]);
        int start = -1;
        float best = 0;
        const auto consider = [&](int cell) {
            const Range own = points.readings.axial(cell);
            if (!own.size()) return;
            const Reading& at = points.readings[own.from];
            const float distance = abs(fit.circle.power(fit.circle.local(at.x, at.y)));
            const float clarity = min(at.radius, 0.6F * scales.radius) -
                                  2 * abs(distance - at.radius) -
                                  min(points.touches[cell].kink, 0.5F) * scales.radius;
            if (start < 0 || clarity > best) start = own.from, best = clarity;
        };
        for (const int tracklet : chains[k].tracklets) {
            if (tracklet >= 0) tracklets.each_cell(tracklet, consider);
        }
        const Reading& at = points.readings[starts[k] = start];
        const float offset = square(0.2F * scales.radius) + fit.variance + at.variance / 4;
        const float extension = max(fit.extension, square(scales.radius));
        // Following goes first to the nearer end.
        const Circle outwards =
            fit.circle.local(at.x, at.y).u < 0 ? fit.circle.reversed() : fit.circle;
        seeds[k] = {outwards.moved_to(at.x, at.y),
                    {offset, 4 * offset / extension, 8 * offset / square(extension)}};
    }
};

}  // namespace gna::stt
