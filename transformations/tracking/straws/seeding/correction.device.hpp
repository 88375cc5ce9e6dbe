#pragma once

// Moves each axial hit from its wire to where its best-aligned common tangents with two
// neighbouring drift circles touch.

#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

/// The unit normals n of the four lines that touch both drift circles, such that a line touches
/// the first at wire + radius n. With e towards the other wire, n.e = (radius +- other's) / length.
struct Tangents {
    float x[4], y[4];

    static Tangents of(const Reading& own, const Reading& other) {
        const float dx = other.x - own.x;
        const float dy = other.y - own.y;
        const float inverse = 1 / sqrt(max(1e-12F, fma(dx, dx, dy * dy)));
        const float ex = dx * inverse;
        const float ey = dy * inverse;
        const float outer = max(-1.0F, min(1.0F, (own.radius - other.radius) * inverse));
        const float inner = min(1.0F, (own.radius + other.radius) * inverse);
        const float outer_across = sqrt(fma(-outer, outer, 1.0F));
        const float inner_across = sqrt(fma(-inner, inner, 1.0F));
        const float along[] = {outer, outer, inner, inner};
        const float across[] = {outer_across, -outer_across, inner_across, -inner_across};
        Tangents normals;
        for (int k = 0; k < 4; ++k) {
            normals.x[k] = fma(along[k], ex, -across[k] * ey);
            normals.y[k] = fma(along[k], ey, across[k] * ex);
        }
        return normals;
    }
};

/// The first axial reading of each cell that no piece has, or -1.
struct FindFree {
    Readings readings;
    Span<const Claim> claims;
    Span<int> free;
    Span<Touch> touches;

    void operator()(int cell) const {
        free[cell] = first_free(claims, readings.axial(cell));
        touches[cell] = {0, 0, no_touch};
    }
};

struct CorrectHits {
    static constexpr int grain = 512;
    /// No more tubes of one size can touch another.
    static constexpr int most = 6;

    Cells cells;
    Readings readings;
    Span<const int> free;
    Span<Touch> touches;

    void operator()(int cell) const {
        if (free[cell] < 0) return;
        int near[most + 1];
        int count = 0;
        for (const int other : cells.linked_to(cell)) {
            near[count] = free[other];
            count = min(most, count + (free[other] >= 0));
        }
        if (count < 2) return;

        // The last bits of a cosine say which pair of tangents it is of.
        Tangents tangents[most];
        int best = 0;
        for (int a = 0; a < count; ++a) {
            const Tangents& first = tangents[a] =
                Tangents::of(readings[free[cell]], readings[near[a]]);
            for (int b = 0; b < a; ++b) {
                const Tangents& second = tangents[b];
#pragma GCC unroll 1
                for (int j = 0; j < 4; ++j) {
                    const auto key = [&](int i) {
                        const float cosine = fma(first.x[i], second.x[j], first.y[i] * second.y[j]);
                        return (int(bits_of(cosine)) & ~1023) | (4 * a + i) << 5 | (4 * b + j);
                    };
                    best = max(best, max(max(key(0), key(1)), max(key(2), key(3))));
                }
            }
        }
        if (best < int(bits_of(0.5F))) return;
        const Tangents& first = tangents[best >> 7 & 7];
        const Tangents& second = tangents[best >> 2 & 7];
        const int i = best >> 5 & 3, j = best & 3;
        const float x = first.x[i] + second.x[j];
        const float y = first.y[i] + second.y[j];
        const float length_squared = fma(x, x, y * y);
        const float inverse = 1 / sqrt(length_squared);
        touches[cell] = {x * inverse, y * inverse, max(0.0F, 2 - length_squared / 2)};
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
        for (const int other : cells.linked_to(cell)) keep[cell] &= touches[other].kink >= kink;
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
