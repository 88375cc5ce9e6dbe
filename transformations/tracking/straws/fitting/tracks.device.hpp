#pragma once

// The finder's result: a row for each track, and its hits in order.

#include "transformations/tracking/matter.device.hpp"
#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

struct CountTrackHits {
    Span<const int> owner, leader;
    Span<int> counts;

    void operator()(int i, Atomics atomics) const {
        if (owner[i] >= 0) atomics.add(counts[leader[owner[i]]], 1);
    }
};

struct KeepTracks {
    static constexpr int least = 4;

    Span<int> counts, keep;

    void operator()(int piece) const {
        keep[piece] = counts[piece] >= least;
        if (!keep[piece]) counts[piece] = 0;
    }
};

struct TrackColumns {
    Span<float> x, y, azimuth, curvature, curvature_error, pt, chi2, z0, tan_lambda, z_chi2;
    Span<int> ndf, z_ndf, hits;
    Span<unsigned char> circle_valid, z_valid;
};

/// What a fit could not tell is NaN.
struct WriteTracks {
    Span<const Fit> fits;
    Span<const Slope> lines;
    Span<const int> track_of, hit_offsets;
    Span<const float> field;
    TrackColumns out;
    Span<int> piece_of;

    void operator()(int piece) const {
        if (!range_of(track_of, piece).size()) return;
        const int k = track_of[piece];
        piece_of[k] = piece;
        const Fit& fit = fits[piece];
        const Slope& line = lines[piece];
        const float unknown = sqrt(-1 - float(k));
        const auto circle = [&](float value) { return fit.is_valid() ? value : unknown; };
        const auto z = [&](float value) { return line.count > 3 ? value : unknown; };
        const Circle start = fit.circle.moved_to(0, 0);
        out.x[k] = circle(start.x);
        out.y[k] = circle(start.y);
        out.azimuth[k] = circle(angle_of(start.ty, start.tx));
        out.curvature[k] = circle(start.curvature);
        out.curvature_error[k] = circle(sqrt(fit.covariance.bb));
        out.pt[k] = circle(
            field[0] == 0 ? unknown : float(matter::bending) * abs(field[0] / start.curvature));
        out.chi2[k] = circle(fit.chi2);
        out.ndf[k] = max(0, int(fit.count) - 3);
        // Of the turns that pass the axis, it is the one next to the first hit.
        float arc = fit.circle.arc(fit.circle.local(0, 0));
        if ((arc - fit.first) * abs(start.curvature) > pi) arc -= 2 * pi / abs(start.curvature);
        out.z0[k] = z(line.z0 + line.tan_lambda * arc);
        out.tan_lambda[k] = z(line.tan_lambda);
        out.z_chi2[k] = z(line.chi2);
        out.z_ndf[k] = line.count > 3 ? int(line.count) - 2 : 0;
        out.hits[k] = range_of(hit_offsets, piece).size();
        out.circle_valid[k] = fit.is_valid();
        out.z_valid[k] = line.count > 3;
    }
};

/// Lists each track's readings in any order, with keys that sort them along its circle.
struct PlaceTrackHits {
    Cells cells;
    Readings readings;
    Span<const Wire> wires;
    Span<const int> owner, leader, hit_offsets;
    Span<const Fit> fits;
    Span<int> filled;
    Span<Key> keys;

    void operator()(int i, Atomics atomics) const {
        if (owner[i] < 0) return;
        const int piece = leader[owner[i]];
        const Range places = range_of(hit_offsets, piece);
        if (!places.size()) return;
        const Fit& fit = fits[piece];
        Local p = fit.circle.local(readings[i].x, readings[i].y);
        float order = square(readings[i].x) + square(readings[i].y);
        if (fit.is_valid()) {
            const Wire& wire = wires[cells.tube[readings.cell[i]]];
            if (wire.is_skewed()) p = Crossing(fit.circle, wire).nearest(wire);
            order = p.u < 0 ? -p.half_square() : p.half_square();
        }
        const unsigned bits = order < 0 ? ~bits_of(order) : bits_of(order) | 0x80000000U;
        keys[places.from + atomics.add(filled[piece], 1)] = Key(bits) << 32 | unsigned(i);
    }
};

struct WriteTrackHits {
    static constexpr int grain = 256;

    Span<const int> event, hit_offsets, track_of, event_tracks, event_hits, hit_of;
    Span<Key> keys;
    Span<int> track, hit;

    void operator()(int piece) const {
        const Range own = range_of(hit_offsets, piece);
        sort_few(keys.part(own.from, own.to));
        const int number = track_of[piece] - event_tracks[event[piece]];
        const int first_hit = event_hits[event[piece]];
        for (int k = own.from; k < own.to; ++k) {
            track[k] = number;
            hit[k] = hit_of[int(keys[k] & 0x7fffffff)] - first_hit;
        }
    }
};

}  // namespace gna::stt
