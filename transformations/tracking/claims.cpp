#include "transformations/tracking/claims.device.hpp"
#include "transformations/tracking/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* header =
#include "transformations/tracking/claims.device.hpp.inc"
    ;

struct Following {
    Scales scales;
    int pass, capacity, least;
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
                             work.scratch<Passage>(Index{count} * settings.capacity),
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
    work.each(count, KeepWinners{candidates, settings.least, bids.first, bids.second});
    work.each(count, WriteClaims{candidates, starts, readings.cell, settings.pass, bids.second,
                                 bids.claims});
}

const Registration following(
    "StrawFollowing", "Follows each seed from tube to tube, and gives each hit to the best piece.",
    {"radius", "gap", "pass", "capacity", "least"},
    [](const Attributes& attributes) {
        const Following settings{scales_from(attributes), pass_from(attributes),
                                 whole_number(attributes, "capacity", 100, 8, 1 << 20),
                                 whole_number(attributes, "least", 5, 3, 1 << 20)};
        return stage("StrawFollowing",
                     {port::all_cells(), port::all_readings(), port::starts, port::seeds,
                      port::bounded, Ports(port::claims).only_if(settings.pass)},
                     {port::claims, port::bounded},
                     device_code<FollowSeeds, StandingBids, Bid, KeepWinners, WriteClaims>(header),
                     [settings](Work& work) { follow(work, settings); });
    },
    {});

void claim_clusters(Work& work, int least) {
    const Readings readings = readings_of(work);
    const Span<const int> cluster = port::cluster.in(work);
    const Span<const int> roots = port::cluster_roots.in(work);
    const Span<Claim> claims = port::claims.copy(work, port::claims.in(work));
    const SizeClusters size{readings, cluster, claims, work.zeros<int>(roots.size),
                            work.zeros<int>(roots.size)};
    work.each(cluster.size, size);
    work.each(cluster.size,
              ClaimClusters{readings, cluster, roots, size.sizes, size.claimed, least, claims});
}

const Registration remains(
    "StrawRemains", "Makes a piece of each cluster in which no track was followed.", {"least"},
    [](const Attributes& attributes) {
        const int least = whole_number(attributes, "least", 5, 1, 1 << 20);
        return stage("StrawRemains",
                     {port::all_readings(), port::cluster, port::cluster_roots, port::claims},
                     port::claims, device_code<SizeClusters, ClaimClusters>(header),
                     [least](Work& work) { claim_clusters(work, least); });
    },
    {});

}  // namespace
}  // namespace gna::stt
