#include "transformations/tracking/straws/following/late_pieces.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* late_pieces_header =
#include "transformations/tracking/straws/following/late_pieces.device.hpp.inc"
    ;

struct Scraps {
    Span<int> cells;   ///< all that are free
    Span<int> root;    ///< of each of those
    Span<int> before;  ///< each cell of the table
    int count;
};

Scraps find_scraps(Work& work, const Cells& cells, const Pieces& pieces) {
    const FindFreeCells find{readings_of(work), pieces.owner, work.scratch<int>(cells.size()),
                             work.scratch<int>(cells.size())};
    work.each(cells.size(), find);
    const Span<int> chosen = work.compact(find.is_free);
    work.each(chosen.size, UniteFreeCells{cells, chosen, find.is_free, find.parent});
    const SizeScraps size{chosen, find.parent, work.scratch<int>(chosen.size),
                          work.zeros<int>(cells.size() + 1)};
    work.each(chosen.size, size);
    work.each(chosen.size, KeepScraps{chosen, size.sizes});
    return {chosen, size.root, size.sizes, work.scan(size.sizes)};
}

void add_pieces(Work& work, const Tubes& tubes) {
    const SkewedHits skewed{cells_of(work),  readings_of(work),   port::wires.in(work),
                            pieces_of(work), port::fits.in(work), tubes.scales};
    const Pieces& pieces = skewed.pieces;
    const FindKinks find{skewed,
                         port::member_offsets.in(work),
                         port::members.in(work),
                         port::lines.in(work),
                         port::field.in(work),
                         tubes.material,
                         work.scratch<Kink>(pieces.size()),
                         work.scratch<int>(pieces.size() + 1)};
    work.each(pieces.size(), find);
    const Scraps scraps = find_scraps(work, skewed.cells, pieces);
    const int count = work.scan(find.counts) + scraps.count;

    const Renumbering number{skewed.cells, pieces, find.counts, scraps.before};
    const PieceColumns out{port::piece_offsets.out(work, pieces.offsets.size),
                           port::piece_event.out(work, count),
                           port::piece_score.out(work, count),
                           port::leader.out(work, count),
                           port::member_offsets.out(work, count + 1),
                           port::owner.out(work, pieces.owner.size),
                           port::fits.out(work, count),
                           port::lines.out(work, count)};
    const FitDrift drift{skewed.readings, port::claims.in(work), find.offsets,
                         find.members,    tubes.scales,          {}};
    work.each(pieces.offsets.size, RenumberEvents{number, find.members.size, out});
    work.each(pieces.size(), RenumberPieces{number, drift, find.kinks, port::leader.in(work),
                                            skewed.fits, find.lines, out});
    work.each(pieces.owner.size,
              RenumberOwners{number, skewed.readings, skewed.wires, find.kinks, find.offsets,
                             find.members, skewed.fits, out.owner});
    work.each(scraps.cells.size,
              AddScraps{number, skewed.readings, scraps.cells, scraps.root, find.offsets, out});
}

TransformationPtr make_late_pieces(const Attributes& attributes) {
    const Ports of_pieces{port::all_pieces(), port::leader, port::member_offsets, port::fits,
                          port::lines};
    Ports renumbered = of_pieces;
    for (Port& column : renumbered.list) {
        if (column.axis.starts_with("piece")) column.axis.insert(0, "late_");
    }
    return stage(
        "StrawLatePieces",
        {port::all_cells(), port::all_readings(), port::wires, port::claims, port::members,
         of_pieces, port::field},
        renumbered,
        device_code<FindKinks, FindFreeCells, UniteFreeCells, SizeScraps, KeepScraps,
                    RenumberEvents, RenumberPieces, RenumberOwners, AddScraps>(late_pieces_header),
        [tubes = tubes_from(attributes)](Work& work) { add_pieces(work, tubes); });
}

const Registration late_pieces("StrawLatePieces",
                               "Cuts pieces at kinks, and makes one of each cluster of free cells.",
                               scales_and({"material", "inner", "outer"}), make_late_pieces, {});

}  // namespace
}  // namespace gna::stt
