#include "transformations/tracking/straws/following/pieces.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* pieces_header =
#include "transformations/tracking/straws/following/pieces.device.hpp.inc"
    ;

void list_pieces(Work& work) {
    const Cells cells = cells_of(work);
    const Readings readings = readings_of(work);
    const Span<const Claim> claims = port::claims.in(work);
    const Span<unsigned> passes = work.zeros<unsigned>(cells.size());
    const Span<int> before = work.scratch<int>(cells.size() + 1);
    work.each(claims.size, MarkPieces{claims, passes});
    work.each(cells.size(), CountPieces{passes, before});
    const int pieces = work.scan(before);
    work.each(cells.offsets.size,
              LookUp{before, cells.offsets, port::piece_offsets.out(work, cells.offsets.size)});

    const Span<int> owner = port::owner.out(work, claims.size);
    const Span<int> offsets = port::member_offsets.zeros(work, pieces + 1);
    work.each(claims.size,
              NumberPieces{cells, readings, claims, passes, before, owner,
                           port::piece_event.out(work, pieces), port::piece_score.out(work, pieces),
                           port::piece_tube.out(work, pieces), offsets});
    const Span<Key> keys = work.scratch<Key>(work.scan(offsets));
    work.each(claims.size,
              ListMembers{readings, claims, owner, offsets, work.zeros<int>(pieces), keys});
    work.each(pieces, SortMembers{offsets, keys, port::members.out(work, keys.size)});
}

const Registration pieces(
    "StrawPieces", "The pieces of track that have hits, and the axial hits of each.", {},
    [](const Attributes&) {
        return stage(
            "StrawPieces", {port::all_cells(), port::all_readings(), port::claims},
            {port::all_pieces(), port::piece_tube, port::member_offsets, port::members},
            device_code<MarkPieces, CountPieces, LookUp, NumberPieces, ListMembers, SortMembers>(
                pieces_header),
            list_pieces);
    },
    {});

}  // namespace
}  // namespace gna::stt
