#include "transformations/tracking/straws/seeding/correction.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* correction_header =
#include "transformations/tracking/straws/seeding/correction.device.hpp.inc"
    ;

void correct_hits(Work& work, int pass) {
    const Cells cells = cells_of(work);
    const FindFree find{readings_of(work), claims_of(work, pass), work.scratch<int>(cells.size()),
                        port::touches.out(work, cells.size())};
    work.each(cells.size(), find);
    work.each(cells.size(), CorrectHits{cells, find.readings, find.free, find.touches});
}

const Registration correction(
    "StrawHitCorrection", "Where tangents to neighbouring drift circles touch each free hit's.",
    {"pass"},
    [](const Attributes& attributes) {
        const int pass = pass_from(attributes);
        return stage("StrawHitCorrection",
                     {port::all_cells(), port::all_readings(), Ports(port::claims).only_if(pass)},
                     port::touches, device_code<FindFree, CorrectHits>(correction_header),
                     [pass](Work& work) { correct_hits(work, pass); });
    },
    {});

void seed_touches(Work& work, Scales scales) {
    const Cells cells = cells_of(work);
    const ChooseTouches choose{cells, port::touches.in(work), work.scratch<int>(cells.size())};
    work.each(cells.size(), choose);
    const Span<int> chosen = port::seed_cell.copy(work, work.compact(choose.keep));
    work.each(chosen.size, SeedsOfTouches{readings_of(work), port::claims.in(work), choose.touches,
                                          chosen, scales, port::starts.out(work, chosen.size),
                                          port::seeds.out(work, chosen.size)});
}

const Registration seeds(
    "StrawTangentSeeds", "Seeds along the best-aligned tangents of the free hits.", scales_and(),
    [](const Attributes& attributes) {
        return stage(
            "StrawTangentSeeds",
            {port::all_cells(), port::all_readings(), port::claims, port::touches},
            {port::seed_cell, port::starts, port::seeds},
            device_code<ChooseTouches, SeedsOfTouches>(correction_header),
            [scales = scales_from(attributes)](Work& work) { seed_touches(work, scales); });
    },
    {});

}  // namespace
}  // namespace gna::stt
