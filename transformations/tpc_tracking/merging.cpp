#include <bit>

#include "transformations/tpc_tracking/merging.device.hpp"
#include "transformations/tpc_tracking/ports.hpp"

namespace gna::tpc_tracking {
namespace {

constexpr const char* header =
#include "transformations/tpc_tracking/merging.device.hpp.inc"
    ;

constexpr auto track_member_offsets = integers("joined_offsets", "joined_edge");
constexpr auto track_members = integers("joined_members", "joined_member");
constexpr auto track_seeds = port::states("joined_seeds", "joined");
constexpr auto track_seed_sectors = integers("joined_seed_sectors", "joined");

Joints join(Work& work, const Chamber& chamber, const Segments& segments, const Cuts& cuts) {
    const int size = segments.extents.size;
    const Index events = port::cluster_offsets.in(work).size - 1;
    const Index rows = events * (chamber.sectors.size / 2) * chamber.row_x.size;
    const KeyInnerEnds ends{chamber, segments.extents, work.scratch<Key>(size),
                            work.scratch<int>(size), work.zeros<int>(rows + 1)};
    work.each(size, ends);
    work.scan_only(ends.counts);
    work.sort(ends.keys, ends.order, static_cast<int>(std::bit_width(static_cast<Key>(rows))));
    const Span<Glance> glances = work.scratch<Glance>(size);
    work.each(size, GlanceAtInnerEnds{segments.inner, ends.order, glances});

    const ProposeJoints propose{chamber,
                                medium_of(work, cuts),
                                cuts,
                                segments,
                                ends.order,
                                ends.counts,
                                glances,
                                {work.zeros<int>(size), work.zeros<int>(size)},
                                work.zeros<int>(size),
                                work.scratch<Key>(size),
                                work.scratch<Key>(size)};
    const Span<int> joined = work.scratch<int>(1);
    do {
        work.clear(propose.best_outward);
        work.clear(propose.best_inward);
        work.clear(joined);
        work.each(size, propose);
        work.each(size, JoinMutual{propose.best_outward, propose.best_inward, propose.joints, joined});
    } while (work.fetch(joined, 0));
    return propose.joints;
}

void merge(Work& work, const Cuts& cuts) {
    const Chamber chamber = chamber_of(work);
    const Segments segments{port::inner.in(work), port::outer.in(work), port::extents.in(work)};
    const Span<const int> segment_offsets = port::member_offsets.in(work);
    const Joints joints = join(work, chamber, segments, cuts);
    const Span<int> counts = work.scratch<int>(segments.extents.size);
    work.each(counts.size, CountJoined{segments.extents, segment_offsets, joints, counts});
    const Span<int> firsts = work.compact(counts);
    const Span<int> offsets = track_member_offsets.out(work, firsts.size + 1);
    work.each(firsts.size, tracking::LookUp{counts, firsts, offsets});
    const Span<int> members = track_members.out(work, work.scan(offsets));
    work.each(firsts.size,
              WriteJoined{chamber, segments, segment_offsets, port::members.in(work), joints, firsts,
                          offsets, members, track_seeds.out(work, firsts.size),
                          track_seed_sectors.out(work, firsts.size)});
}

const Registration merging(
    "TpcMerging", "Joins segments within a sector, across sectors and across the cathode.",
    Settings::names(),
    [](const Attributes& attributes) {
        return stage("TpcMerging",
                     {port::cluster_offsets, port::chamber(), port::medium(), port::member_offsets,
                      port::members, port::inner, port::outer, port::extents},
                     {track_member_offsets, track_members, track_seeds, track_seed_sectors},
                     device_code<KeyInnerEnds, GlanceAtInnerEnds, ProposeJoints, JoinMutual,
                                 CountJoined, tracking::LookUp, WriteJoined>(header),
                     [cuts = Settings(attributes).cuts](Work& work) { merge(work, cuts); });
    },
    {});

}  // namespace
}  // namespace gna::tpc_tracking
