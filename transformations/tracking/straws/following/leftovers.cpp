#include "transformations/tracking/straws/following/leftovers.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* leftovers_header =
#include "transformations/tracking/straws/following/leftovers.device.hpp.inc"
    ;

void join_leftovers(Work& work, Scales scales, bool by_tracklet) {
    const Cells cells = cells_of(work);
    const Readings readings = readings_of(work);
    const Pieces pieces = pieces_of(work);
    const Span<const int> tracklet = port::tracklet.in(work);
    const Span<Key> of_tracklet = work.zeros<Key>(port::tracklet_roots.in(work).size);
    if (by_tracklet)
        work.each(readings.all.size, OwnTracklets{readings, pieces, tracklet, of_tracklet});
    work.each(cells.size(),
              JoinLeftovers{cells, readings, port::wires.in(work), pieces, port::fits.in(work),
                            port::lines.in(work), tracklet, of_tracklet, scales, by_tracklet,
                            port::owner.out(work, readings.all.size)});
}

const Registration leftovers(
    "StrawLeftovers", "Gives the cells that no fit has taken to the nearest piece.",
    scales_and({"with_radius"}),
    [](const Attributes& attributes) {
        return stage("StrawLeftovers",
                     {port::all_cells(), port::all_readings(), port::wires, port::all_pieces(),
                      port::fits, port::lines, port::tracklet, port::tracklet_roots},
                     port::owner, device_code<OwnTracklets, JoinLeftovers>(leftovers_header),
                     [scales = scales_from(attributes), exact = attributes.flag("with_radius")](
                         Work& work) { join_leftovers(work, scales, !exact); });
    },
    {});

}  // namespace
}  // namespace gna::stt
