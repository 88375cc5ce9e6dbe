#pragma once

// A skewed wire is at its drift radius from the circle in two places. Each gives an arc and a z,
// and those of a track lie on a line.

#include "transformations/tracking/straws.device.hpp"

namespace gna::stt {

struct Stereo {
    float arc[2], z[2];
    float weight;  ///< 1 / variance of z

    float chi2(float z0, float tan_lambda, int k) const {
        return square(z[k] - fma(tan_lambda, arc[k], z0)) * weight;
    }
    int side(float z0, float tan_lambda) const {
        return chi2(z0, tan_lambda, 1) < chi2(z0, tan_lambda, 0);
    }
};

/// Weighted least squares, about the first point.
struct LineFit {
    float arc0 = 0, z0 = 0, w = 0, s = 0, z = 0, ss = 0, sz = 0, zz = 0;
    int count = 0;

    void add(const Stereo& hit, int k) {
        if (!count++) arc0 = hit.arc[k], z0 = hit.z[k];
        const float ds = hit.arc[k] - arc0;
        const float dz = hit.z[k] - z0;
        w += hit.weight, s += hit.weight * ds, z += hit.weight * dz;
        ss += hit.weight * ds * ds, sz += hit.weight * ds * dz, zz += hit.weight * dz * dz;
    }
    Slope solve() const {
        const float spread = count < 3 ? 0 : ss - s * s / w;
        if (!(spread > 1e-4F * ss) || !(spread > 0)) return {};
        const float shared = sz - s * z / w;
        const float tan_lambda = shared / spread;
        return {z0 + z / w - tan_lambda * (arc0 + s / w), tan_lambda,
                max(0.0F, zz - z * z / w - tan_lambda * shared), float(count)};
    }
};

struct SkewedHits {
    /// The chi2 up to which a hit fits.
    static constexpr float gate = 12;

    Cells cells;
    Readings readings;
    Span<const Wire> wires;
    Pieces pieces;
    Span<const Fit> fits;
    Scales scales;

    Range of(int piece) const { return readings.skewed(cells.in_event(pieces.event[piece])); }

    /// False if the wire is out of the piece's reach.
    bool cross(const Fit& fit, int i, Stereo& hit) const {
        const Reading& at = readings[i];
        const Wire& wire = wires[cells.tube[readings.cell[i]]];
        const Crossing crossing(fit.circle, wire);
        const float sweep = wire.reach * (abs(crossing.f1) + abs(crossing.f2) * wire.reach);
        if (abs(crossing.f0) > sweep + 2 * scales.radius) return false;
        const float l[2] = {crossing.at(-at.radius), crossing.at(at.radius)};
        const Local p = crossing.point(0.5F * (l[0] + l[1]));
        const float arc = fit.circle.arc(p);
        const float beyond = max(0.0F, max(fit.first - arc, arc - fit.last));
        const float rate = crossing.f1 + crossing.f2 * (l[0] + l[1]);
        if (beyond > scales.gap || abs(rate) < 0.003F) return false;
        // A track that scatters misses its own circle: that is what chi2 above its due says.
        const float excess = max(1.0F, fit.chi2 / max(1.0F, fit.count - 3));
        const float length = fit.last - fit.first;
        const float variance =
            excess * (at.variance + fit.covariance.along(Change::lever(fit.circle, p))) +
            scattering(fit.circle.curvature) *
                (beyond * beyond * beyond / 3 + length * length / 16);
        hit.weight = rate * rate / variance;
        if (square(max(0.0F, min(abs(l[0]), abs(l[1])) - wire.reach)) * hit.weight > gate)
            return false;
        const float pace = crossing.slope.u * (1 - fit.circle.curvature * p.v) +
                           crossing.slope.v * fit.circle.curvature * p.u;
        for (int k = 0; k < 2; ++k) {
            hit.z[k] = wire.z + l[k];
            hit.arc[k] = arc + pace * 0.5F * (l[k] - l[1 - k]);
        }
        return true;
    }
};

/// Tries lines through pairs of hits, the outermost first, and bids for the hits on the best.
struct VoteOnLines {
    static constexpr int grain = 16;
    static constexpr int block_size = 64;
    /// So many hits choose the line. All the others may still join it.
    static constexpr int voters = 40;
    static constexpr int max_pairs = 36;

    SkewedHits skewed;
    Span<Slope> lines;
    Span<Key> bids;

    /// Each hit that fits adds between 1/2 and 1.
    static float support(const Stereo* hits, int count, float z0, float tan_lambda) {
        float sum = 0;
        for (int k = 0; k < count; ++k) {
            const float chi2 =
                min(hits[k].chi2(z0, tan_lambda, 0), hits[k].chi2(z0, tan_lambda, 1));
            sum += chi2 < SkewedHits::gate ? 1 - chi2 * (0.5F / SkewedHits::gate) : 0;
        }
        return sum;
    }

    static Slope refit(const Stereo* hits, int count, const Slope& line) {
        LineFit sums;
        for (int k = 0; k < count; ++k) {
            const int side = hits[k].side(line.z0, line.tan_lambda);
            if (hits[k].chi2(line.z0, line.tan_lambda, side) < SkewedHits::gate)
                sums.add(hits[k], side);
        }
        return sums.solve();
    }

    void operator()(int piece, Atomics atomics) const {
        lines[piece] = {};
        const Fit fit = skewed.fits[piece];
        if (!fit.is_valid()) return;
        const Range all = skewed.of(piece);
        Stereo hits[voters];
        int reading[voters];
        int count = 0, unseen = all.from;
        for (Stereo hit; unseen < all.to && count < voters; ++unseen) {
            if (!skewed.cross(fit, unseen, hit)) continue;
            int k = count++;
            for (; k > 0 && hits[k - 1].arc[0] > hit.arc[0]; --k)
                hits[k] = hits[k - 1], reading[k] = reading[k - 1];
            hits[k] = hit, reading[k] = unseen;
        }

        Slope best{};
        float most = 2;
        int pairs = 0;
        // A line that skips so many of the outermost hits cannot have more than the rest.
        for (int skipped = 0; float(count - skipped) > most + 0.8F && pairs < max_pairs;
             ++skipped) {
            for (int inner = 0; inner <= skipped; ++inner, ++pairs) {
                const Stereo& a = hits[inner];
                const Stereo& b = hits[count - 1 - (skipped - inner)];
                for (int k = 0; k < 4; ++k) {
                    const float run = b.arc[k / 2] - a.arc[k % 2];
                    if (run < skewed.scales.radius) continue;
                    const float tan_lambda = (b.z[k / 2] - a.z[k % 2]) / run;
                    const float z0 = a.z[k % 2] - tan_lambda * a.arc[k % 2];
                    const float sum = support(hits, count, z0, tan_lambda);
                    if (sum > most) most = sum, best = {z0, tan_lambda, 0, 1};
                }
            }
        }
        if (best.count == 0) return;
        best = lines[piece] = refit(hits, count, best);
        if (best.count == 0) return;

        const float sum = support(hits, count, best.z0, best.tan_lambda);
        const Key key = ranking(int(256 * sum) + skewed.pieces.score[piece], piece);
        // A tube gives its best hit only, and its readings follow one another.
        const auto misfit = [&](const Stereo& hit) {
            return hit.chi2(best.z0, best.tan_lambda, hit.side(best.z0, best.tan_lambda));
        };
        const auto bid = [&](int i, const Stereo& hit) {
            const float chi2 = misfit(hit);
            if (chi2 >= SkewedHits::gate) return;
            const Range rivals = skewed.readings.of(skewed.readings.cell[i]);
            Stereo rival;
            for (int other = rivals.from; other < rivals.to; ++other) {
                if (other == i || !skewed.cross(fit, other, rival)) continue;
                if (misfit(rival) < chi2 || (misfit(rival) == chi2 && other < i)) return;
            }
            atomics.max(bids[i], key);
        };
        for (int k = 0; k < count; ++k) bid(reading[k], hits[k]);
        for (Stereo hit; unseen < all.to; ++unseen) {
            if (skewed.cross(fit, unseen, hit)) bid(unseen, hit);
        }
    }
};

/// On the hits that the piece has won.
struct FitLines {
    static constexpr int grain = 64;
    static constexpr int block_size = 128;

    SkewedHits skewed;
    Span<const Key> bids;
    Span<Slope> lines;

    void operator()(int piece) const {
        const Slope line = lines[piece];
        if (line.count == 0) return;
        const Fit fit = skewed.fits[piece];
        const Range all = skewed.of(piece);
        LineFit sums;
        Stereo hit;
        for (int i = all.from; i < all.to; ++i) {
            if (index_of(bids[i]) == piece && skewed.cross(fit, i, hit))
                sums.add(hit, hit.side(line.z0, line.tan_lambda));
        }
        lines[piece] = sums.solve();
    }
};

struct AwardSkewed {
    Span<const int> before;
    Span<const Key> bids;
    Span<const Slope> lines;
    Span<int> owner;

    void operator()(int i) const {
        const int winner = index_of(bids[i]);
        owner[i] = winner >= 0 && lines[winner].count > 0 ? winner : before[i];
    }
};

}  // namespace gna::stt
