#pragma once

// Moves each axial hit from its wire to where its best-aligned common tangents with two
// neighbouring drift circles touch.

#include "transformations/tracking/straws.device.hpp"

namespace gna::stt {

/// The unit normals n of the four lines that touch both drift circles, such that a line touches
/// the first at wire + radius n. With e towards the other wire, n.e = (radius +- other's) / length.
struct Tangents {
    float x[4], y[4];

    Tangents(const Reading& own, const Reading& other) {
        const float dx = other.x - own.x;
        const float dy = other.y - own.y;
        const float inverse = 1 / sqrt(max(1e-12F, fma(dx, dx, dy * dy)));
        const float ex = dx * inverse;
        const float ey = dy * inverse;
        for (int k = 0; k < 4; k += 2) {
            const float sum = k ? own.radius + other.radius : own.radius - other.radius;
            const float along = max(-1.0F, min(1.0F, sum * inverse));
            const float across = sqrt(1 - along * along);
            x[k] = along * ex - across * ey, y[k] = along * ey + across * ex;
            x[k + 1] = along * ex + across * ey, y[k + 1] = along * ey - across * ex;
        }
    }
};

struct CorrectHits {
    static constexpr int grain = 512;

    Cells cells;
    Readings readings;
    Span<const Claim> claims;
    Span<Touch> touches;

    int free_in(int cell) const { return first_free(claims, readings.axial(cell)); }

    void operator()(int cell) const {
        touches[cell] = {0, 0, no_touch};
        const int own = free_in(cell);
        if (own < 0) return;
        const Span<const int> links = cells.linked_to(cell);
        float best = 0, x = 0, y = 0;
        for (int a = 1; a < links.size; ++a) {
            const int one = free_in(links[a]);
            if (one < 0) continue;
            const Tangents first(readings[own], readings[one]);
            for (int b = 0; b < a; ++b) {
                const int other = free_in(links[b]);
                if (other < 0) continue;
                const Tangents second(readings[own], readings[other]);
                float top = 0;
                int pair = 0;
                for (int k = 0; k < 16; ++k) {
                    const float cosine =
                        fma(first.x[k / 4], second.x[k % 4], first.y[k / 4] * second.y[k % 4]);
                    pair = cosine > top ? k : pair;
                    top = max(top, cosine);
                }
                if (top <= best) continue;
                best = top;
                x = first.x[pair / 4] + second.x[pair % 4];
                y = first.y[pair / 4] + second.y[pair % 4];
            }
        }
        if (best < 0.5F) return;
        const float inverse = 1 / sqrt(fma(x, x, y * y));
        touches[cell] = {x * inverse, y * inverse, 1 - best};
    }
};

/// A seed is a corrected hit that is better aligned than its neighbours.
struct ChooseTouches {
    Cells cells;
    Span<const Touch> touches;
    Span<int> keep;

    void operator()(int cell) const {
        const float kink = touches[cell].kink;
        keep[cell] = kink < 0.03F;
        if (!keep[cell]) return;
        int better = 0;
        for (const int other : cells.linked_to(cell)) better += touches[other].kink < kink;
        keep[cell] = better < 2;
    }
};

struct SeedsOfTouches {
    Readings readings;
    Span<const Claim> claims;
    Span<const Touch> touches;
    Span<const int> chosen;
    Scales scales;
    Span<int> starts;
    Span<Seed> seeds;

    void operator()(int k) const {
        const Touch touch = touches[chosen[k]];
        const Reading& at = readings[starts[k] = first_free(claims, readings.axial(chosen[k]))];
        const float pitch = 2 * scales.radius;
        seeds[k] = {{at.x + at.radius * touch.normal_x, at.y + at.radius * touch.normal_y,
                     -touch.normal_y, touch.normal_x, 0},
                    {at.variance, 2 * at.variance / square(pitch),
                     (square(0.03F) + 2 * touch.kink) / square(pitch)}};
    }
};

}  // namespace gna::stt
