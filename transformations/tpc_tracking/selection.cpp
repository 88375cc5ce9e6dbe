#include "transformations/tpc_tracking/ports.hpp"
#include "transformations/tpc_tracking/selection.device.hpp"

namespace gna::tpc_tracking {
namespace {

constexpr const char* header =
#include "transformations/tpc_tracking/selection.device.hpp.inc"
    ;

void select_segments(Work& work, const Cuts& cuts) {
    const Tracklets tracklets{port::tracklet_offsets.in(work), port::tracklet_clusters.in(work),
                              port::tracklet_chi2.in(work)};
    const Span<const int> places = port::places.in(work);
    const int size = tracklets.chi2.size;
    const Span<Key> owners = work.zeros<Key>(places.size);
    work.each(size, Claim{tracklets, owners});
    const Span<Range> runs = work.scratch<Range>(size);
    const Span<int> counts = work.scratch<int>(size);
    work.each(size, LongestRun{tracklets, owners, places, cuts, runs, counts});

    const Span<int> kept = work.compact(counts);
    const Span<int> offsets = port::member_offsets.out(work, kept.size + 1);
    work.each(kept.size, tracking::LookUp{counts, kept, offsets});
    const Span<int> members = port::members.out(work, work.scan(offsets));
    work.each(kept.size,
              WriteSegments{chamber_of(work), tracklets, port::tracklet_states.in(work), owners,
                            runs, places, kept, offsets, members, port::seeds.out(work, kept.size),
                            port::seed_sectors.out(work, kept.size)});
}

const Registration selection(
    "TpcSelection", "Gives each cluster to the best tracklet that claims it.", Settings::names(),
    [](const Attributes& attributes) {
        return stage(
            "TpcSelection",
            {port::chamber(), port::places, port::tracklet_offsets, port::tracklet_clusters,
             port::tracklet_states, port::tracklet_chi2},
            {port::member_offsets, port::members, port::seeds, port::seed_sectors},
            device_code<Claim, LongestRun, tracking::LookUp, WriteSegments>(header),
            [cuts = Settings(attributes).cuts](Work& work) { select_segments(work, cuts); });
    },
    {});

}  // namespace
}  // namespace gna::tpc_tracking
