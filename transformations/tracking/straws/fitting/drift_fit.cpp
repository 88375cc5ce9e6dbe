#include "transformations/tracking/straws/fitting/drift_fit.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* drift_fit_header =
#include "transformations/tracking/straws/fitting/drift_fit.device.hpp.inc"
    ;

void fit_pieces(Work& work, Scales scales) {
    const int pieces = port::piece_event.in(work).size;
    work.each(pieces,
              FitDrift{readings_of(work), port::claims.in(work), port::member_offsets.in(work),
                       port::members.in(work), scales, port::fits.out(work, pieces)});
}

const Registration drift_fit(
    "StrawDriftFit", "The circle that touches the drift circles of each piece's axial hits.",
    scales_and(),
    [](const Attributes& attributes) {
        return stage("StrawDriftFit",
                     {port::all_readings(), port::claims, port::piece_event, port::member_offsets,
                      port::members},
                     port::fits, device_code<FitDrift>(drift_fit_header),
                     [scales = scales_from(attributes)](Work& work) { fit_pieces(work, scales); });
    },
    {});

}  // namespace
}  // namespace gna::stt
