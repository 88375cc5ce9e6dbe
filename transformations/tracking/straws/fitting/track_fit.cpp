#include "transformations/tracking/straws/fitting/track_fit.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* track_fit_header =
#include "transformations/tracking/straws/fitting/track_fit.device.hpp.inc"
    ;

void fit_tracks(Work& work, const Tubes& tubes) {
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
                        tubes,
                        work.scratch<Start>(pieces.size()),
                        work.zeros<Key>(pieces.size())};
    work.copy(port::loopers.in(work), fit.starts);
    work.each(pieces.size(), fit);
    work.each(pieces.size(), TakeStarts{fit.starts, fit.best, port::fits.copy(work, fit.fits),
                                        port::lines.copy(work, fit.lines)});
}

TransformationPtr make_track_fit(const Attributes& attributes) {
    return stage("StrawTrackFit",
                 {port::all_readings(), port::claims, port::all_pieces(), port::member_offsets,
                  port::members, port::leader, port::fits, port::lines, port::loopers, port::field},
                 {port::fits, port::lines},
                 device_code<CountSkewed, FitStarts, TakeStarts>(track_fit_header),
                 [tubes = tubes_from(attributes)](Work& work) { fit_tracks(work, tubes); });
}

const Registration track_fit("StrawTrackFit",
                             "Each track's direction of flight, and its helix in its first tube.",
                             scales_and({"material", "inner", "outer"}), make_track_fit, {});

}  // namespace
}  // namespace gna::stt
