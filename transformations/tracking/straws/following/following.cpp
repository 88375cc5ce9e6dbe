#include "transformations/tracking/straws/following/claims.hpp"
#include "transformations/tracking/straws/following/following.device.hpp"

namespace gna::stt {
namespace {

constexpr const char* following_header =
#include "transformations/tracking/straws/following/following.device.hpp.inc"
    ;

void follow(Work& work, const Following& settings) {
    const Span<const int> starts = port::starts.in(work);
    const int count = starts.size;
    const FollowSeeds follow{
        {cells_of(work), readings_of(work), settings.scales, settings.capacity},
        starts,
        port::seeds.in(work),
        work.scratch<Passage>(2 * Index{count} * settings.capacity),
        work.scratch<int>(count),
        work.scratch<int>(count),
        port::bounded.copy(work, port::bounded.in(work))};
    work.each(count, follow);
    award_hits(work, {follow.counts, follow.scores, follow.passages, settings.capacity},
               port::seed_cell.in(work), settings);
}

const Registration following(
    "StrawFollowing", "Follows each seed from tube to tube, and gives each hit to the best piece.",
    Following::attributes(),
    [](const Attributes& attributes) {
        const Following settings(attributes);
        return stage(
            "StrawFollowing",
            {port::all_cells(), port::all_readings(), port::seed_cell, port::starts, port::seeds,
             port::bounded, Ports(port::claims).only_if(settings.pass)},
            {port::claims, port::bounded},
            device_code<FollowSeeds, StandingBids, Bid, KeepWinners, WriteClaims>(following_header),
            [settings](Work& work) { follow(work, settings); });
    },
    {});

}  // namespace
}  // namespace gna::stt
