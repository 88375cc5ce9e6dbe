#include <algorithm>
#include <bit>

#include "transformations/tracking/straws/following/loopers.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* loopers_header =
#include "transformations/tracking/straws/following/loopers.device.hpp.inc"
    ;

/// A beam has 36 kB. On the CPU, one serves several loopers in turn and so stays in the cache.
int beam_count(Device device, int loopers) {
    return std::min(device == Device::cpu ? (loopers + 7) / 8 : loopers, 8192);
}

/// The searches of a warp take different ways, and so run one after another. A few of them are
/// therefore spread over many warps, which up to halves the time of a small chunk.
int spacing_of(Device device, int beams) {
    if (device == Device::cpu) return 1;
    return static_cast<int>(std::bit_floor(unsigned(std::clamp(4095 / std::max(beams, 1), 1, 32))));
}

void follow_loopers(Work& work, const Tubes& tubes, bool join, bool with_radius) {
    const Pieces pieces = pieces_of(work);
    FollowLoopers follow{cells_of(work),
                         readings_of(work),
                         port::wires.in(work),
                         pieces,
                         port::leader.in(work),
                         port::fits.in(work),
                         port::lines.in(work),
                         port::field.in(work),
                         tubes,
                         port::loopers.zeros(work, pieces.size()),
                         work.zeros<Key>(pieces.owner.size),
                         work.scratch<int>(pieces.size())};
    const Span<int> keep = work.scratch<int>(pieces.size());
    work.each(pieces.size(), ChooseLoopers{follow, keep});
    follow.chosen = work.compact(keep);
    follow.beams = work.scratch<Beam>(beam_count(work.device(), follow.chosen.size));
    follow.spacing = spacing_of(work.device(), follow.beams.size);
    follow.queue = work.zeros<int>(1);
    work.each(Index{follow.beams.size} * follow.spacing, follow);
    const Span<int> owner = port::owner.out(work, pieces.owner.size);
    work.each(owner.size, AwardToLoopers{pieces, follow.bids, owner});

    const Span<int> leader = port::leader.copy(work, port::leader.in(work));
    if (!join) return;
    const Span<int> parent = work.scratch<int>(pieces.size());
    const Span<Key> best = work.zeros<Key>(pieces.size());
    work.enumerate(parent);
    work.each(pieces.size(), LinkLoopers{port::member_offsets.in(work), port::members.in(work),
                                         leader, follow.bids, parent});
    work.each(pieces.size(),
              LinkLaterTurns{follow.readings, port::member_offsets.in(work), port::members.in(work),
                             leader, pieces, follow.fits, follow.starts, follow.bids,
                             tubes.scales.radius, parent});
    const Span<int> repeats = work.zeros<int>(pieces.size());
    work.each(owner.size, CountRepeats{follow.readings, owner, repeats});
    const Pieces awarded{pieces.offsets, pieces.event, pieces.score, owner};
    work.each(pieces.size(), LinkWeakPieces{follow.cells, follow.readings, follow.wires, awarded,
                                            follow.fits, tubes.scales, with_radius, parent});
    work.each(pieces.size(), LinkTangles{follow.cells, follow.readings, awarded, repeats, parent});
    work.each(pieces.size(), RankClones{pieces, parent, leader, best});
    work.each(pieces.size(), LeadClones{best, leader});
}

TransformationPtr make_loopers(const Attributes& attributes) {
    return stage(
        "StrawLoopers",
        {port::all_cells(), port::all_readings(), port::wires, port::all_pieces(),
         port::member_offsets, port::members, port::fits, port::lines, port::leader, port::field},
        {port::loopers, port::owner, port::leader},
        device_code<ChooseLoopers, FollowLoopers, AwardToLoopers, LinkLoopers, LinkLaterTurns,
                    LinkWeakPieces, CountRepeats, LinkTangles, RankClones, LeadClones>(
            loopers_header),
        [tubes = tubes_from(attributes), apart = attributes.flag("apart"),
         with_radius = attributes.flag("with_radius")](Work& work) {
            follow_loopers(work, tubes, !apart, with_radius);
        });
}

const Registration loopers(
    "StrawLoopers", "Follows tracks that curl from the vertex, and joins pieces by their hits.",
    scales_and({"material", "inner", "outer", "apart", "with_radius"}), make_loopers, {});

}  // namespace
}  // namespace gna::stt
