#include "transformations/tracking/straws/seeding/cells.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* cells_header =
#include "transformations/tracking/straws/seeding/cells.device.hpp.inc"
    ;

constexpr auto tube = integers("tube", "hit");
constexpr auto positions = integers("positions", "id");
constexpr auto neighbour_offsets = integers("neighbour_offsets", "tube_edge");
constexpr Column<Neighbours> neighbours{"neighbours", DType::int32, "neighbour", "word mask"};

void find_cells(Work& work, int first_id) {
    const Span<const int> hit_offsets = port::hit_offsets.in(work);
    const Span<const int> ids = tube.in(work);
    const int events = hit_offsets.size - 1;
    const Span<const int> near = neighbour_offsets.in(work);
    const int words = (near.size + 30) / 32;
    const Bitmap map{words, work.zeros<unsigned>(Index{events} * words),
                     work.scratch<int>(Index{events} * words + 1)};

    const Span<int> event = work.scratch<int>(ids.size);
    work.expand(hit_offsets, event);
    const Span<int> hit_cell = port::hit_cell.out(work, ids.size);
    const FirstFault fault{work.zeros<int>(1)};
    work.each(ids.size, MarkTubes{ids, event, positions.in(work), first_id, map, hit_cell, fault});
    work.each(map.bits.size, CountCells{map});
    const int cells = work.scan(map.before);
    if (const int row = fault.fetch(work); row >= 0)
        throw RowError("hit", row, text("there is no tube ", work.fetch(ids, row), "."));

    work.each(events + 1, CellsOfEvents{map, port::cell_offsets.out(work, events + 1)});
    const Span<int> cell_tube = port::cell_tube.out(work, cells);
    const Span<int> cell_event = port::cell_event.out(work, cells);
    work.each(ids.size, CellsOfHits{map, event, hit_cell, cell_tube, cell_event});

    const Adjacency adjacency{map, cell_tube, cell_event, near, neighbours.in(work)};
    const Span<int> offsets = port::link_offsets.out(work, cells + 1);
    work.each(cells, CountLinks{adjacency, offsets});
    work.each(cells, ListLinks{adjacency, offsets, port::links.out(work, work.scan(offsets))});
}

const Registration cells(
    "StrawCells", "The fired tubes of each event, and which of them are neighbours.", {"first_id"},
    [](const Attributes& attributes) {
        const int first_id = whole_number(attributes, "first_id", 0, 0, 1 << 30);
        return stage(
            "StrawCells", {port::hit_offsets, tube, positions, neighbour_offsets, neighbours},
            {port::all_cells(), port::hit_cell},
            device_code<MarkTubes, CountCells, CellsOfEvents, CellsOfHits, CountLinks, ListLinks>(
                cells_header),
            [first_id](Work& work) { find_cells(work, first_id); });
    },
    {});

}  // namespace
}  // namespace gna::stt
