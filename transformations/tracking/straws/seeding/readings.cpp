#include "transformations/tracking/straws/seeding/readings.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* readings_header =
#include "transformations/tracking/straws/seeding/readings.device.hpp.inc"
    ;

using port::error;
using port::radius;

struct Given {
    bool radius, error;
    float default_error, widest;
};

void find_readings(Work& work, const Given& given) {
    const Cells cells = cells_of(work);
    const Span<const Wire> wires = port::wires.in(work);
    const Hits hits{port::hit_cell.in(work), given.radius ? radius.in(work) : Span<const float>(),
                    given.error ? error.in(work) : Span<const float>(), given.default_error,
                    given.widest};
    const CountHits count{
        hits, work.zeros<int>(cells.size()), {work.zeros<int>(1)}, {work.zeros<int>(1)}};
    work.each(hits.cell.size, count);
    const Span<int> offsets = port::reading_offsets.out(work, 2 * Index{cells.size()} + 1);
    const Span<int> repeats = work.scratch<int>(cells.size() + 1);
    work.each(cells.size(), CountReadings{cells, wires, count.counts, offsets, repeats,
                                          port::bounded.zeros(work, cells.offsets.size - 1)});
    work.scan_only(repeats);
    const int total = work.scan(offsets);
    if (const int row = count.bad_radius.fetch(work); row >= 0)
        throw RowError("hit", row, "the drift radius must be finite.");
    if (const int row = count.bad_error.fetch(work); row >= 0)
        throw RowError("hit", row, "the drift radius's error must be from 1e-6 to 1e6 cm.");

    const ReadingWriter out{hits,
                            cells,
                            wires,
                            offsets,
                            port::readings.out(work, total),
                            port::reading_cell.out(work, total),
                            port::reading_hit.out(work, total),
                            port::reading_x.zeros(work, total + Readings::padding),
                            port::reading_y.zeros(work, total + Readings::padding)};
    const Span<int> repeated = work.scratch<int>(hits.cell.size);
    work.each(hits.cell.size, PlaceHits{out, repeats, count.counts, repeated});
    work.each(cells.size(), SortRepeats{out, repeats, repeated});
}

const Registration readings(
    "StrawReadings", "The hits of each cell, with their wires' positions.",
    scales_and({"with_radius", "with_error"}),
    [](const Attributes& attributes) {
        const bool has_radius = attributes.flag("with_radius");
        // Without a drift radius, a track is anywhere across the tube.
        const Given given{has_radius, attributes.flag("with_error"),
                          has_radius ? usual_error : scales_from(attributes).radius / sqrt(3.0F),
                          2 * scales_from(attributes).radius};
        return stage("StrawReadings",
                     {port::all_cells(), port::hit_cell, port::wires,
                      Ports(radius).only_if(given.radius), Ports(error).only_if(given.error)},
                     {port::all_readings(), port::reading_hit, port::bounded},
                     device_code<CountHits, CountReadings, PlaceHits, SortRepeats>(readings_header),
                     [given](Work& work) { find_readings(work, given); });
    },
    {});

}  // namespace
}  // namespace gna::stt
