#include "transformations/tracking/straw_ports.hpp"
#include "transformations/tracking/track_fit.device.hpp"

namespace gna::stt {
namespace {

constexpr const char* header =
#include "transformations/tracking/track_fit.device.hpp.inc"
    ;

struct Settings {
    float material, radius, outer;
};

void fit_tracks(Work& work, const Settings& settings) {
    const Pieces pieces = pieces_of(work);
    const Readings readings = readings_of(work);
    const Span<int> skewed = work.zeros<int>(pieces.size());
    work.each(pieces.owner.size, CountSkewed{readings, pieces.owner, skewed});
    const FitStarts fit{readings,
                        port::claims.in(work),
                        pieces,
                        port::member_offsets.in(work),
                        port::members.in(work),
                        skewed,
                        port::leader.in(work),
                        port::fits.in(work),
                        port::lines.in(work),
                        port::field.in(work),
                        settings.material,
                        settings.radius,
                        settings.outer,
                        work.scratch<Start>(pieces.size()),
                        work.zeros<Key>(pieces.size())};
    work.each(pieces.size(), fit);
    work.each(pieces.size(), TakeStarts{fit.starts, fit.best, port::fits.copy(work, fit.fits),
                                        port::lines.copy(work, fit.lines)});
}

TransformationPtr make(const Attributes& attributes) {
    const Settings settings{real_number(attributes, "material", 0, 0, 1),
                            scales_from(attributes).radius,
                            real_number(attributes, "outer", 41, 0, 1e9)};
    return stage("StrawTrackFit",
                 {port::all_readings(), port::claims, port::all_pieces(), port::member_offsets,
                  port::members, port::leader, port::fits, port::lines, port::field},
                 {port::fits, port::lines}, device_code<CountSkewed, FitStarts, TakeStarts>(header),
                 [settings](Work& work) { fit_tracks(work, settings); });
}

const Registration track_fit(
    "StrawTrackFit", "Each track's direction of flight, and its helix in its first tube.",
    scales_and({"material", "outer"}), make, {});

}  // namespace
}  // namespace gna::stt
