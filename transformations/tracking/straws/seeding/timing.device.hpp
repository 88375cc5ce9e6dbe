#pragma once

// Without a trigger, a drift radius depends on when its event is taken to have started.

#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

struct CurvePoint {
    float time, radius;
};

/// The error includes that of the start.
struct DriftRadii {
    Span<const CurvePoint> curve;
    Span<const float> time, start_error;
    Span<float> radius, error, speed;

    void operator()(int hit) const {
        const float t = max(curve[0].time, min(curve[curve.size - 1].time, time[hit]));
        int k = 0;
        for (int count = curve.size - 1; count > 1; count -= count / 2) {
            if (curve[k + count / 2].time <= t) k += count / 2;
        }
        const float span = curve[k + 1].time - curve[k].time;
        speed[hit] = span > 0 ? (curve[k + 1].radius - curve[k].radius) / span : 0;
        radius[hit] = curve[k].radius + speed[hit] * (t - curve[k].time);
        error[hit] = sqrt(square(usual_error) + square(speed[hit] * start_error[0]));
    }
};

/// Counts the hits in bins of the radius, and those that are out of time.
struct TallyTimes {
    /// The places in `counts`. The last four are for `JudgeTimes`.
    static constexpr int bins = 50, strays = bins, bad_row = bins + 1, verdict = bins + 2;
    static constexpr int evidence = verdict + 1, size = evidence + 3;
    /// In longest drift times: how far resolution and time of flight take a hit beyond the curve.
    static constexpr float slack = 0.15F;

    Span<const CurvePoint> curve;
    Span<const float> time, radius;
    Span<int> counts;

    void operator()(int hit, Atomics atomics) const {
        if (!(abs(time[hit]) < 1e38F)) atomics.max(counts[bad_row], time.size - hit);
        // Some thousands tell enough.
        if (hit % (time.size / 16384 + 1)) return;
        const CurvePoint &first = curve[0], &last = curve[curve.size - 1];
        const bool inside = abs(time[hit] - 0.5F * (first.time + last.time)) <=
                            (0.5F + slack) * (last.time - first.time);
        const float share = inside ? max(0.0F, min(0.999F, radius[hit] / last.radius)) : 0;
        atomics.add(counts[inside ? int(share * bins) : strays], 1);
    }
};

/// Writes a verdict on the counts, and the whole numbers that a message about it needs.
struct JudgeTimes {
    static constexpr int fine = 0, not_finite = 1, out_of_time = 2, unfilled = 3;
    /// From so many hits on, their radii fill the tubes evenly.
    static constexpr int many = 300;

    Span<int> counts;
    Span<const CurvePoint> curve;
    int hits;
    float uneven;

    void say(int verdict, int first, int second = 0, int third = 0) const {
        int* out = &counts[TallyTimes::verdict];
        out[0] = verdict, out[1] = first, out[2] = second, out[3] = third;
    }

    void operator()(int) const {
        if (counts[TallyTimes::bad_row]) return say(not_finite, hits - counts[TallyTimes::bad_row]);
        int inside = 0;
        for (int k = 0; k < TallyTimes::bins; ++k) inside += counts[k];
        // A quarter may be out of time, as noise is.
        const int strays = counts[TallyTimes::strays], all = inside + strays;
        if (4 * strays > all + 8)
            return say(out_of_time, int(curve[0].time), int(curve[curve.size - 1].time),
                       100 * strays / all);
        int below = 0;
        float worst = uneven;
        for (int k = 1; k <= TallyTimes::bins && inside >= many; ++k) {
            below += counts[k - 1];
            const float gap = abs(float(below) / float(inside) - float(k) / TallyTimes::bins);
            if (gap <= worst) continue;
            worst = gap;
            say(unfilled, 100 * below / inside, 100 * k / TallyTimes::bins);
        }
    }
};

/// One Gauss-Newton step from the drift fit's minimum, with the start time as a fourth parameter.
/// A later start makes every radius smaller. Hits that are all on one side cannot tell that from a
/// shift of the track, so the start is also held, loosely, where it was assumed.
struct FitStartTimes {
    static constexpr int grain = 256;

    Readings readings;
    Span<const int> piece_of, offsets, members, hit_of, piece_score;
    Span<const Fit> fits;
    Span<const Slope> lines;
    Span<const float> speed, start_error;
    Span<float> delay, weight, score;

    void operator()(int track) const {
        const int piece = piece_of[track];
        const Fit& fit = fits[piece];
        score[track] = float(piece_score[piece]) / score_unit + 2 * lines[piece].count;
        delay[track] = weight[track] = 0;
        if (!fit.is_valid()) return;
        Change coupling{};
        float information = 0, gradient = 0;
        for (const int i : members.group(offsets, piece)) {
            const Reading& at = readings[i];
            const Local p = fit.circle.local(at.x, at.y);
            const float distance = fit.circle.distance(p);
            const float rate = speed[hit_of[i]];
            const float signed_weight = (distance < 0 ? -rate : rate) / at.variance;
            const Change lever = Change::lever(fit.circle, p);
            coupling = {fma(signed_weight, lever.offset, coupling.offset),
                        fma(signed_weight, lever.angle, coupling.angle),
                        fma(signed_weight, lever.bend, coupling.bend)};
            information += rate * rate / at.variance;
            gradient += rate * (at.radius - abs(distance)) / at.variance;
        }
        weight[track] = max(0.0F, information - fit.covariance.along(coupling));
        delay[track] = gradient / (weight[track] + 1 / square(4 * start_error[0]));
    }
};

}  // namespace gna::stt
