#include "transformations/tpc_tracking/ports.hpp"
#include "transformations/tpc_tracking/row_index.device.hpp"

namespace gna::tpc_tracking {
namespace {

constexpr const char* header =
#include "transformations/tpc_tracking/row_index.device.hpp.inc"
    ;

constexpr auto sector = integers("sector", "cluster");
constexpr auto row = integers("row", "cluster");
constexpr auto y = numbers("y", "cluster");
constexpr auto z = numbers("z", "cluster");
constexpr auto error_y = numbers("error_y", "cluster");
constexpr auto error_z = numbers("error_z", "cluster");

std::string cause(Work& work, const Input& input, const Chamber& chamber, int cluster) {
    const Span<int> found = work.scratch<int>(2);
    work.each(1, NameFault{input, chamber, cluster, found});
    const int fault = work.fetch(found, 0);
    if (fault == bad_position) return text("y and z must be finite, and within ", farthest, " cm.");
    if (fault == bad_error) return "error_y and error_z must be from 0.0001 to 100 cm.";
    const bool of_sector = fault == bad_sector;
    return text("there is no ", of_sector ? "sector " : "pad row ", work.fetch(found, 1),
                "; the geometry has 0 to ",
                (of_sector ? chamber.sectors.size : chamber.row_x.size) - 1, ".");
}

void index_rows(Work& work, bool with_errors) {
    const Chamber chamber = chamber_of(work);
    const Input input{port::cluster_offsets.in(work),
                      sector.in(work),
                      row.in(work),
                      y.in(work),
                      z.in(work),
                      with_errors ? error_y.in(work) : Span<const float>(),
                      with_errors ? error_z.in(work) : Span<const float>()};
    const int size = input.y.size;
    const Index count = Index{input.offsets.size - 1} * chamber.sectors.size * chamber.row_x.size;
    const CountRows rows{input, chamber, work.scratch<int>(size), work.zeros<Census>(count),
                         {work.zeros<int>(1)}};
    work.each(size, rows);
    if (const int cluster = rows.fault.fetch(work); cluster >= 0)
        throw RowError("cluster", cluster, cause(work, input, chamber, cluster));

    const Span<Grid> grids = port::grids.out(work, count);
    const Span<int> firsts = work.scratch<int>(count + 1);
    work.each(count, ShapeGrids{chamber, rows.census, grids, firsts});
    const Span<int> cell_offsets = port::cell_offsets.zeros(work, Index{work.scan(firsts)} + 1);
    work.each(count, PlaceGrids{firsts, grids});

    const Span<int> cursors = work.scratch<int>(count + 1);
    const Span<int> places = port::places.out(work, size);
    const Span<Entry> entries = work.scratch<Entry>(size);
    work.each(count, CopyCounts{rows.census, cursors});
    work.scan_only(cursors);
    work.expand(cursors, places);
    work.each(size, SortIntoRows{input, rows.place, cursors, entries});

    const Span<int> cells = rows.place;
    const Span<int> turns = work.scratch<int>(size);
    const Span<Entry> by_cell = work.scratch<Entry>(size);
    work.each(size, CountCells{entries, places, grids, cells, turns, cell_offsets});
    work.scan_only(cell_offsets);
    work.each(size, SortIntoCells{entries, cells, turns, cell_offsets, by_cell});
    work.each(size, OrderCells{input, entries, by_cell, cells, cell_offsets,
                               port::points.out(work, size),
                               port::variances.out(work, with_errors ? size : 0),
                               port::sources.out(work, size)});
}

const Registration row_index(
    "TpcRowIndex", "Sorts the clusters of each pad row into a grid.", Settings::names(),
    [](const Attributes& attributes) {
        const bool with_errors = Settings(attributes).with_errors;
        return stage("TpcRowIndex",
                     {port::cluster_offsets, sector, row, y, z,
                      Ports{error_y, error_z}.only_if(with_errors), port::chamber()},
                     {port::clusters(), port::sources, port::row_index()},
                     device_code<CountRows, NameFault, ShapeGrids, PlaceGrids, CopyCounts,
                                 SortIntoRows, CountCells, SortIntoCells, OrderCells>(header),
                     [with_errors](Work& work) { index_rows(work, with_errors); });
    },
    {});

}  // namespace
}  // namespace gna::tpc_tracking
