#pragma once

// A pion that decays among the skewed layers leaves a muon at a small angle, and one circle fits
// the axial hits of both. But it then misses the skewed hits, by turns to greater and smaller z.
// This is the score test for a change of direction, beside the five parameters of the helix.

#include "transformations/tracking/straws/fitting/slowing.device.hpp"
#include "transformations/tracking/straws/fitting/z_fit.device.hpp"

namespace gna::stt {

struct Kink {
    int member;  ///< the place of the first axial hit beyond it; 0 if there is no kink
    float arc;
};

/// Least squares in the helix, and in one of several angles.
struct KinkSums {
    static constexpr int helix = 5, places = 3;

    /// The columns are the helix, the angles, and the residual.
    float sums[helix + places + 1][helix + places + 1] = {};

    void add(const float* row, float weight) {
        for (int a = 0; a <= helix + places; ++a) {
            for (int b = 0; b <= helix + places; ++b) sums[a][b] += weight * row[a] * row[b];
        }
    }

    /// Gauss's elimination leaves what the helix cannot take up. False if that is not fixed.
    bool eliminate() {
        for (int p = 0; p < helix; ++p) {
            if (!(sums[p][p] > 0)) return false;
            for (int a = p + 1; a <= helix + places; ++a) {
                const float share = sums[a][p] / sums[p][p];
                for (int b = p; b <= helix + places; ++b) sums[a][b] -= share * sums[p][b];
            }
        }
        return true;
    }

    /// The squared angle over its variance, to which scattering adds `scattered`.
    float chi2(int place, float scattered) const {
        const float weight = sums[helix + place][helix + place];
        if (!(weight > 0)) return 0;
        return square(sums[helix + place][helix + places]) / (weight * (1 + weight * scattered));
    }
};

struct FindKinks {
    static constexpr int grain = 128;
    static constexpr int block_size = 64;

    /// Of the axial hits on either side.
    static constexpr int least = 5;
    /// A kink must be clearer if the circle comes within `displaced` cm of the beam axis.
    static constexpr float least_chi2 = 8, least_chi2_at_vertex = 20, displaced = 0.7F;

    SkewedHits skewed;
    Span<const int> offsets, members;
    Span<const Slope> lines;
    Span<const float> field;
    float material;
    Span<Kink> kinks;
    Span<int> counts;  ///< of the pieces that each becomes

    float arc_of(const Fit& fit, int i) const {
        return fit.circle.arc(fit.circle.local(skewed.readings[i].x, skewed.readings[i].y));
    }

    /// The place of the hit after the longest step, or 0 if none is long.
    int gap_in(Span<const int> own) const {
        int place = 0;
        float longest = square(8 * skewed.scales.radius);
        for (int k = least; k + least <= own.size; ++k) {
            const Reading& a = skewed.readings[own[k - 1]];
            const Reading& b = skewed.readings[own[k]];
            const float step = square(a.x - b.x) + square(a.y - b.y);
            if (step > longest) longest = step, place = k;
        }
        return place;
    }

    /// The lone skewed hits that are free, although they touch one of the piece's.
    int passed_by(int piece) const {
        const Readings& readings = skewed.readings;
        const Range among = skewed.of(piece);
        int count = 0;
        for (int i = among.from; i < among.to; ++i) {
            if (skewed.pieces.owner[i] >= 0 || readings.of(readings.cell[i]).size() > 1) continue;
            bool touches = false;
            for (const int cell : skewed.cells.linked_to(readings.cell[i]))
                touches |= skewed.pieces.owner[readings.of(cell).from] == piece;
            count += touches;
        }
        return count;
    }

    Kink find(int piece) const {
        const Fit& fit = skewed.fits[piece];
        const Slope& line = lines[piece];
        if (line.count < 4) return {};
        const Span<const int> own = members.group(offsets, piece);
        const Range among = skewed.of(piece);
        int crossed = 0;
        for (int i = among.from; i < among.to; ++i) crossed += skewed.pieces.owner[i] == piece;
        // A kink also turns the circle away from the vertex.
        const bool astray = abs(fit.circle.distance(fit.circle.local(0, 0))) > displaced;
        const float off_line = float(crossed + (astray ? passed_by(piece) : 0)) - line.count;
        // A helix that fits well hides no kink.
        if (fit.chi2 - fit.count + line.chi2 - line.count + 10 * off_line < 3) return {};
        const int place = gap_in(own);
        if (!place) return {};

        const float from = arc_of(fit, own[place - 1]), to = arc_of(fit, own[place]);
        const auto at = [&](int k) { return from + (to - from) * float(k + 1) / 4; };
        // A larger angle leaves a line through some of the skewed hits only, and on wrong sides.
        const bool stiff = abs(fit.circle.curvature) * skewed.scales.gap < 0.6F;
        if (astray && stiff && off_line >= 2 && off_line <= line.count && line.count < 7)
            return {place, at(1)};
        KinkSums sums;
        const auto add = [&](Local p, float arc, float rate, float residual, float weight) {
            const Change lever = Change::lever(fit.circle, p);
            const float row[] = {
                lever.offset, lever.angle,          lever.bend,           rate,
                rate * arc,   abs(arc - at(0)) / 2, abs(arc - at(1)) / 2, abs(arc - at(2)) / 2,
                residual};
            sums.add(row, weight);
        };
        for (const int i : own) {
            const Reading& hit = skewed.readings[i];
            const Local p = fit.circle.local(hit.x, hit.y);
            const float distance = fit.circle.distance(p);
            add(p, fit.circle.arc(p), 0, distance - (distance > 0 ? hit.radius : -hit.radius),
                1 / hit.variance);
        }
        for (int i = among.from; i < among.to; ++i) {
            if (skewed.pieces.owner[i] != piece) continue;
            const Reading& hit = skewed.readings[i];
            const Wire& wire = skewed.wires[skewed.cells.tube[skewed.readings.cell[i]]];
            const Crossing crossing(fit.circle, wire);
            const float arc = fit.circle.arc(crossing.nearest(wire));
            const float l = line.z0 + line.tan_lambda * arc - wire.z;
            const float distance = fit.circle.distance(crossing.point(l));
            const float residual = distance - (distance > 0 ? hit.radius : -hit.radius);
            // z scatters too, and one stray hit must not make a kink.
            const float variance = max(2.5F * hit.variance, square(residual) / 16);
            add(crossing.point(l), arc, crossing.f1 + 2 * crossing.f2 * l, residual, 1 / variance);
        }
        if (!sums.eliminate()) return {};

        // About half of the scattering looks like one kink.
        const Medium medium{field[0], material};
        const float scattered = 0.5F * float(own.size + crossed) *
                                medium.tube(fit.circle.curvature, line.tan_lambda).angle;
        Kink kink{};
        float most = astray ? least_chi2 : least_chi2_at_vertex;
        for (int k = 0; k < KinkSums::places; ++k) {
            if (const float chi2 = sums.chi2(k, scattered); chi2 > most)
                most = chi2, kink = {place, at(k)};
        }
        return kink;
    }

    void operator()(int piece) const {
        kinks[piece] = find(piece);
        counts[piece] = kinks[piece].member ? 2 : 1;
    }
};

}  // namespace gna::stt
