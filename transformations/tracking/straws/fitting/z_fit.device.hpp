#pragma once

// A skewed wire is at its drift radius from the circle in two places. Each gives an arc and a z,
// and those of a track lie on a line.

#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

struct Stereo {
    float arc[2], z[2];
    float weight;  ///< 1 / variance of z

    float chi2(float z0, float tan_lambda, int k) const {
        return square(z[k] - fma(tan_lambda, arc[k], z0)) * weight;
    }
    float chi2(const Slope& line, int k) const { return chi2(line.z0, line.tan_lambda, k); }
    float misfit(const Slope& line) const { return min(chi2(line, 0), chi2(line, 1)); }
};

/// Weighted least squares, about the first point.
struct LineFit {
    float arc0 = 0, z0 = 0, w = 0, s = 0, z = 0, ss = 0, sz = 0, zz = 0;
    int count = 0;

    /// The solution that is nearer to `line`.
    void add(const Stereo& hit, const Slope& line) {
        const float far = hit.chi2(line, 1) < hit.chi2(line, 0) ? 1 : 0;
        const float arc = fma(far, hit.arc[1] - hit.arc[0], hit.arc[0]);
        const float height = fma(far, hit.z[1] - hit.z[0], hit.z[0]);
        if (!count++) arc0 = arc, z0 = height;
        const float ds = arc - arc0;
        const float dz = height - z0;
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

    /// Visits the readings whose wires the piece may have met.
    template <class Visit>
    void each(const Fit& fit, Range among, Visit visit) const {
        const Circle circle = fit.circle;
        const float reach = max(-fit.first, fit.last) + scales.gap + scales.sweep;
        const float wide = scales.sweep + 2 * scales.radius;
        const float width = wide * (1 + 0.5F * abs(circle.curvature) * wide);
        const auto is_near = [&](float x, float y) {
            const Local p = circle.local(x, y);
            return int(abs(circle.power(p)) <= width) & (p.half_square() <= 0.5F * reach * reach);
        };
        readings.each(among, is_near, [&](int i) {
            if (Stereo hit; cross(fit, i, hit)) visit(i, hit);
        });
    }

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
        if (variance - at.variance > 0.6F * square(scales.radius)) return false;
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

/// The hits that choose a piece's line, by column, so that a CPU takes eight at once.
struct Voters {
    static constexpr int capacity = 40;
    /// What a hit on the line adds to its support. One at the gate adds half, and others nothing.
    static constexpr int vote = 2 * 16 * int(SkewedHits::gate);

    float arc[2][capacity], z[2][capacity], weight[capacity];
    int reading[capacity];
    int order[capacity];  ///< by arc
    int count = 0;

    Stereo operator[](int k) const {
        return {{arc[0][k], arc[1][k]}, {z[0][k], z[1][k]}, weight[k]};
    }

    void set(int k, const Stereo& hit) {
        for (int side = 0; side < 2; ++side) arc[side][k] = hit.arc[side], z[side][k] = hit.z[side];
        weight[k] = hit.weight;
    }
    void add(int i, const Stereo& hit) {
        set(count, hit);
        reading[count] = i;
        int k = count;
        for (; k > 0 && arc[0][order[k - 1]] > hit.arc[0]; --k) order[k] = order[k - 1];
        order[k] = count++;
    }
    void pad() {
        for (int k = count; k % 8; ++k) set(k, {{0, 0}, {1e9F, 1e9F}, 1});
    }

    /// In whole numbers, whose sum does not depend on the order.
    int support(float z0, float tan_lambda) const {
        int sum = 0;
        const int padded = (count + 7) & ~7;
        for (int k = 0; k < padded; ++k) {
            const Stereo hit = (*this)[k];
            const float chi2 = min(hit.chi2(z0, tan_lambda, 0), hit.chi2(z0, tan_lambda, 1));
            const int rest = vote - int(16 * min(SkewedHits::gate, chi2));
            sum += rest > vote / 2 ? rest : 0;
        }
        return sum;
    }

    Slope refit(const Slope& line) const {
        LineFit sums;
        for (int k = 0; k < count; ++k) {
            const Stereo hit = (*this)[k];
            if (hit.misfit(line) < SkewedHits::gate) sums.add(hit, line);
        }
        return sums.solve();
    }

    /// Tries lines through pairs of hits, the outermost first.
    Slope choose(float least_run) const {
        constexpr int most_skipped = 7;
        Slope best{};
        int most = 2 * vote;
        // A line that skips so many of the outermost hits cannot have more than the rest.
        for (int skipped = 0;
             skipped <= most_skipped && (count - skipped) * vote > most + vote * 4 / 5; ++skipped) {
            for (int inner = 0; inner <= skipped; ++inner) {
                const int a = order[inner];
                const int b = order[count - 1 - (skipped - inner)];
                for (int k = 0; k < 4; ++k) {
                    const float run = arc[k / 2][b] - arc[k % 2][a];
                    if (run < least_run) continue;
                    const float tan_lambda = (z[k / 2][b] - z[k % 2][a]) / run;
                    const float z0 = z[k % 2][a] - tan_lambda * arc[k % 2][a];
                    const int sum = support(z0, tan_lambda);
                    if (sum > most) most = sum, best = {z0, tan_lambda, 0, 1};
                }
            }
        }
        return best.count > 0 ? refit(best) : best;
    }
};

/// Chooses a line, and bids for the hits on it: also for those that had no room among the voters.
struct VoteOnLines {
    static constexpr int grain = 16;
    static constexpr int block_size = 64;

    SkewedHits skewed;
    Span<Slope> lines;
    Span<Key> bids;

    /// A tube gives its best hit only.
    bool has_rival(const Fit& fit, const Slope& line, int i, float chi2) const {
        const int cell = skewed.readings.cell[i];
        const Range rivals = skewed.readings.skewed({cell, cell + 1});
        Stereo rival;
        for (int other = rivals.from; other < rivals.to; ++other) {
            if (other == i || !skewed.cross(fit, other, rival)) continue;
            if (rival.misfit(line) < chi2 || (rival.misfit(line) == chi2 && other < i)) return true;
        }
        return false;
    }

    void operator()(int piece, Atomics atomics) const {
        lines[piece] = {};
        const Fit fit = skewed.fits[piece];
        if (!fit.is_valid()) return;
        const Range all = skewed.of(piece);
        Voters voters;
        int unseen = all.to;
        skewed.each(fit, all, [&](int i, const Stereo& hit) {
            if (voters.count < Voters::capacity) return voters.add(i, hit);
            unseen = min(unseen, i);
        });
        voters.pad();
        const Slope line = voters.choose(skewed.scales.radius);
        if (line.count == 0) return;

        const Key key =
            ranking(voters.support(line.z0, line.tan_lambda) + skewed.pieces.score[piece], piece);
        LineFit sums;
        const auto bid = [&](int i, const Stereo& hit) {
            const float chi2 = hit.misfit(line);
            if (chi2 >= SkewedHits::gate || has_rival(fit, line, i, chi2)) return;
            atomics.max(bids[i], key);
            sums.add(hit, line);
        };
        for (int k = 0; k < voters.count; ++k) bid(voters.reading[k], voters[k]);
        skewed.each(fit, {unseen, all.to}, bid);
        lines[piece] = sums.solve();
    }
};

/// Again, if the piece has lost some of its hits.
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
        int won = 0;
        for (int i = all.from; i < all.to; ++i) won += names(bids[i], piece);
        if (won == int(line.count)) return;
        LineFit sums;
        Stereo hit;
        for (int i = all.from; i < all.to; ++i) {
            if (names(bids[i], piece) && skewed.cross(fit, i, hit)) sums.add(hit, line);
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
