#include "transformations/tracking/claims.device.hpp"
#include "transformations/tracking/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* header =
#include "transformations/tracking/claims.device.hpp.inc"
    ;

struct Following {
    Scales scales;
    int pass, capacity;
};

void follow(Work& work, const Following& settings) {
    const Readings readings = readings_of(work);
    const Span<const int> starts = port::starts.in(work);
    const int count = starts.size;
    const FollowSeeds follow{cells_of(work),
                             readings,
                             starts,
                             port::seeds.in(work),
                             settings.scales,
                             settings.capacity,
                             work.scratch<Passage>(2 * Index{count} * settings.capacity),
                             work.scratch<int>(count),
                             work.scratch<int>(count),
                             port::bounded.copy(work, port::bounded.in(work))};
    work.each(count, follow);

    const Candidates candidates{follow.counts, follow.scores, follow.passages, settings.capacity};
    const int size = readings.all.size;
    const StandingBids bids{claims_of(work, settings.pass), work.scratch<Key>(size),
                            work.scratch<Key>(size), port::claims.out(work, size)};
    work.each(size, bids);
    work.each(count, Bid{candidates, bids.first});
    work.each(count, KeepWinners{candidates, bids.first, bids.second});
    work.each(count, WriteClaims{candidates, port::seed_cell.in(work), settings.pass, bids.second,
                                 bids.claims});
}

const Registration following(
    "StrawFollowing", "Follows each seed from tube to tube, and gives each hit to the best piece.",
    scales_and({"pass", "capacity"}),
    [](const Attributes& attributes) {
        const Following settings{scales_from(attributes), pass_from(attributes),
                                 whole_number(attributes, "capacity", 100, 8, 1 << 20)};
        return stage("StrawFollowing",
                     {port::all_cells(), port::all_readings(), port::seed_cell, port::starts,
                      port::seeds, port::bounded, Ports(port::claims).only_if(settings.pass)},
                     {port::claims, port::bounded},
                     device_code<FollowSeeds, StandingBids, Bid, KeepWinners, WriteClaims>(header),
                     [settings](Work& work) { follow(work, settings); });
    },
    {});

}  // namespace
}  // namespace gna::stt
