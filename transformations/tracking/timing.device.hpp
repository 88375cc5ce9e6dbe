#pragma once

// Without a trigger, a drift radius depends on when its event is taken to have started.

#include "transformations/tracking/straws.device.hpp"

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
