#include "transformations/tracking/straws/following/claims.hpp"
#include "transformations/tracking/straws/following/gaps.device.hpp"

namespace gna::stt {
namespace {

constexpr const char* gaps_header =
#include "transformations/tracking/straws/following/gaps.device.hpp.inc"
    ;

constexpr auto layers = integers("layers", "tube");

void follow_across_gaps(Work& work, const Following& settings) {
    const Cells cells = cells_of(work);
    const ChooseStarts choose{cells, readings_of(work), claims_of(work, settings.pass),
                              work.scratch<int>(cells.size())};
    work.each(cells.size(), choose);
    const Span<int> chosen = work.compact(choose.keep);
    const FollowAcrossGaps follow{{cells, choose.readings, settings.scales, settings.capacity},
                                  layers.in(work),
                                  choose.claims,
                                  port::field.in(work),
                                  chosen,
                                  work.scratch<Passage>(2 * Index{chosen.size} * settings.capacity),
                                  work.scratch<int>(chosen.size),
                                  work.scratch<int>(chosen.size),
                                  port::bounded.copy(work, port::bounded.in(work))};
    work.each(chosen.size, follow);
    award_hits(work, {follow.counts, follow.scores, follow.passages, settings.capacity}, chosen,
               settings);
}

TransformationPtr make_gaps(const Attributes& attributes) {
    const Following settings(attributes);
    return stage(
        "StrawGapFollowing",
        {port::all_cells(), port::all_readings(), layers, port::field, port::bounded,
         Ports(port::claims).only_if(settings.pass)},
        {port::claims, port::bounded},
        device_code<ChooseStarts, FollowAcrossGaps, StandingBids, Bid, KeepWinners, WriteClaims>(
            gaps_header),
        [settings](Work& work) { follow_across_gaps(work, settings); });
}

const Registration gap_following(
    "StrawGapFollowing", "Follows seeds of three free hits through layers that do not touch.",
    Following::attributes(), make_gaps, {});

}  // namespace
}  // namespace gna::stt
