#include "transformations/tracking/straw_ports.hpp"
#include "transformations/tracking/timing.device.hpp"

namespace gna::stt {
namespace {

constexpr const char* header =
#include "transformations/tracking/timing.device.hpp.inc"
    ;

constexpr Column<CurvePoint> curve{"curve", DType::float32, "point", "time radius"};
constexpr auto drift_time = numbers("drift_time", "hit");
constexpr auto start_error = numbers("start_error", "");
constexpr auto speed = numbers("speed", "hit");
constexpr auto delay = numbers("delay", "track");
constexpr auto weight = numbers("delay_weight", "track");
constexpr auto score = numbers("score", "track");

void find_radii(Work& work) {
    if (curve.in(work).size < 2) throw EvaluationError("the curve needs two points at least.");
    const int hits = drift_time.in(work).size;
    work.each(hits, DriftRadii{curve.in(work), drift_time.in(work), start_error.in(work),
                               port::radius.out(work, hits), port::error.out(work, hits),
                               speed.out(work, hits)});
}

const Registration radii("StrawDriftRadii",
                         "Drift radii from drift times, through a calibration curve.", {},
                         [](const Attributes&) {
                             return stage("StrawDriftRadii", {curve, drift_time, start_error},
                                          {port::radius, port::error, speed},
                                          device_code<DriftRadii>(header), find_radii);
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
                                 {delay, weight, score}, device_code<FitStartTimes>(header),
                                 fit_times);
                         },
                         {});

}  // namespace
}  // namespace gna::stt
