#include "transformations/tracking/straws/seeding/timing.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* timing_header =
#include "transformations/tracking/straws/seeding/timing.device.hpp.inc"
    ;

constexpr Column<CurvePoint> curve{"curve", DType::float32, "point", "time radius"};
constexpr auto drift_time = numbers("drift_time", "hit");
constexpr auto start_error = numbers("start_error", "");
constexpr auto speed = numbers("speed", "hit");
constexpr auto delay = numbers("delay", "track");
constexpr auto weight = numbers("delay_weight", "track");
constexpr auto score = numbers("score", "track");

/// Refuses times in another unit or from another zero. `uneven` bounds the Kolmogorov distance of
/// the radii from those of evenly filled tubes.
void check_times(Work& work, Span<const float> radius, float uneven, const std::string& whose) {
    const TallyTimes tally{curve.in(work), drift_time.in(work), radius,
                           work.zeros<int>(TallyTimes::size)};
    work.each(radius.size, tally);
    work.each(1, JudgeTimes{tally.counts, curve.in(work), radius.size, uneven});
    const auto count = [&](int place) { return work.fetch(tally.counts, place); };
    const int verdict = count(TallyTimes::verdict);
    if (verdict == JudgeTimes::fine) return;
    const char* remedy = " Give times in ns after the trigger, and the calibration of these tubes.";
    const int first = count(TallyTimes::evidence), second = count(TallyTimes::evidence + 1);
    if (verdict == JudgeTimes::not_finite)
        throw EvaluationError(text("the drift time of row ", first, " must be finite."));
    if (verdict == JudgeTimes::out_of_time) {
        throw EvaluationError(text(count(TallyTimes::evidence + 2),
                                   "% of the drift times lie outside the calibration's ", first,
                                   " to ", second, " ns.", remedy));
    }
    throw EvaluationError(text("the drift times do not fill the tubes by the ", whose,
                               " calibration: ", first, "% of the radii are in the inner ", second,
                               "% of a tube's radius.", remedy));
}

/// `checked` is "default" or "given" for the calibration of times after a trigger, or else empty.
void find_radii(Work& work, const std::string& checked) {
    if (curve.in(work).size < 2) throw EvaluationError("the curve needs two points at least.");
    const int hits = drift_time.in(work).size;
    const DriftRadii convert{curve.in(work),
                             drift_time.in(work),
                             start_error.in(work),
                             port::radius.out(work, hits),
                             port::error.out(work, hits),
                             speed.out(work, hits)};
    work.each(hits, convert);
    if (!checked.empty())
        check_times(work, convert.radius, checked == "default" ? 0.15F : 0.6F, checked);
}

const Registration radii("StrawDriftRadii",
                         "Drift radii from drift times, through a calibration curve.", {"checked"},
                         [](const Attributes& attributes) {
                             const std::string checked =
                                 attributes.has("checked") ? attributes.get<std::string>("checked")
                                                           : "";
                             return stage(
                                 "StrawDriftRadii", {curve, drift_time, start_error},
                                 {port::radius, port::error, speed},
                                 device_code<DriftRadii, TallyTimes, JudgeTimes>(timing_header),
                                 [checked](Work& work) { find_radii(work, checked); });
                         },
                         {});

void fit_times(Work& work) {
    const Span<const int> piece = port::track_piece.in(work);
    work.each(piece.size,
              FitStartTimes{readings_of(work), piece, port::member_offsets.in(work),
                            port::members.in(work), port::reading_hit.in(work),
                            port::piece_score.in(work), port::fits.in(work), port::lines.in(work),
                            speed.in(work), start_error.in(work), delay.out(work, piece.size),
                            weight.out(work, piece.size), score.out(work, piece.size)});
}

const Registration times("StrawStartTimes", "How much later than was assumed each track started.",
                         {},
                         [](const Attributes&) {
                             return stage(
                                 "StrawStartTimes",
                                 {port::all_readings(), port::reading_hit, port::track_piece,
                                  port::member_offsets, port::members, port::piece_score,
                                  port::fits, port::lines, speed, start_error},
                                 {delay, weight, score}, device_code<FitStartTimes>(timing_header),
                                 fit_times);
                         },
                         {});

}  // namespace
}  // namespace gna::stt
