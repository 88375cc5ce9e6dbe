// The stages from segments to fitted tracks.

#include <bit>
#include <limits>

#include "transformations/tracking/tpc/fit.device.hpp"
#include "transformations/tracking/tpc/merging.device.hpp"
#include "transformations/tracking/tpc/overlaps.device.hpp"
#include "transformations/tracking/tpc/ports.hpp"
#include "transformations/tracking/tpc/tracks.device.hpp"

namespace gna::tpc_tracking {
namespace {

constexpr const char* fit_header =
#include "transformations/tracking/tpc/fit.device.hpp.inc"
    ;

template <class Real>
void fit(Work& work, const Cuts& cuts) {
    const Span<const int> members = port::members.in(work);
    const Span<const State<float>> seeds = port::seeds.in(work);
    const int size = seeds.size;
    const Fits fits{port::inner.out(work, size), port::outer.out(work, size),
                    port::fit_chi2.out(work, size), port::extents.out(work, size),
                    port::dropped.zeros(work, members.size)};
    work.each(workers_for(work, size),
              Fit<Real>{chamber_of(work), medium_of(work, cuts), clusters_of(work), cuts,
                        port::member_offsets.in(work), members, seeds, port::seed_sectors.in(work),
                        fits, work.zeros<int>(1)});
}

template <class Real>
TransformationPtr fit_in(const char* kind, const Cuts& cuts) {
    return stage(kind,
                 {port::chamber(), port::medium(), port::clusters(), port::member_offsets,
                  port::members, port::seeds, port::seed_sectors},
                 {port::inner, port::outer, port::fit_chi2, port::extents, port::dropped},
                 device_code<Fit<Real>>(fit_header), [=](Work& work) { fit<Real>(work, cuts); });
}

TransformationPtr fit_stage(const char* kind, const Settings& settings) {
    return (settings.in_double ? fit_in<double> : fit_in<float>)(kind, settings.cuts);
}

const Registration segment_fit("TpcSegmentFit",
                               "Fits each segment outward and inward, for its states at both ends.",
                               Settings::names(),
                               [](const Attributes& attributes) {
                                   return fit_stage("TpcSegmentFit", Settings(attributes));
                               },
                               {});

const Registration final_fit(
    "TpcFinalFit", "Fits each track outward and inward, and drops outliers.", Settings::names(),
    [](const Attributes& attributes) { return fit_stage("TpcFinalFit", Settings(attributes)); },
    {});

constexpr const char* merging_header =
#include "transformations/tracking/tpc/merging.device.hpp.inc"
    ;

constexpr auto track_member_offsets = integers("joined_offsets", "joined_edge");
constexpr auto track_members = integers("joined_members", "joined_member");
constexpr auto track_seeds = port::states("seeds", "joined");
constexpr auto track_seed_sectors = integers("seed_sectors", "joined");
constexpr auto track_of = integers("joined_track", "piece");

Joints join(Work& work, const Chamber& chamber, const Segments& segments, const Cuts& cuts) {
    const int size = segments.extents.size;
    const Index events = port::cluster_offsets.in(work).size - 1;
    const Index rows = events * (chamber.sectors.size / 2) * chamber.row_x.size;
    const KeyInnerEnds ends{chamber, segments.extents, work.scratch<Key>(size),
                            work.scratch<int>(size), work.zeros<int>(rows + 1)};
    work.each(size, ends);
    work.scan_only(ends.counts);
    work.sort(ends.keys, ends.order, static_cast<int>(std::bit_width(static_cast<Key>(rows))));
    const auto field = [&] { return work.zeros<float>(Index{size} + Glances::batch); };
    const Glances glances{field(), field(), field(), field(), field()};
    work.each(size, GlanceAtInnerEnds{chamber, segments, ends.order, glances});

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
        work.each(size,
                  JoinMutual{propose.best_outward, propose.best_inward, propose.joints, joined});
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
    work.each(
        firsts.size,
        WriteJoined{chamber, segments, segment_offsets, port::members.in(work), joints, firsts,
                    offsets, members, track_seeds.out(work, firsts.size),
                    track_seed_sectors.out(work, firsts.size), track_of.zeros(work, counts.size)});
}

const Registration merging(
    "TpcMerging", "Joins segments within a sector, across sectors and across the cathode.",
    Settings::names(),
    [](const Attributes& attributes) {
        return stage(
            "TpcMerging",
            {port::cluster_offsets, port::chamber(), port::medium(), port::member_offsets,
             port::members, port::inner, port::outer, port::extents},
            {track_member_offsets, track_members, track_seeds, track_seed_sectors, track_of},
            device_code<KeyInnerEnds, GlanceAtInnerEnds, ProposeJoints, JoinMutual, CountJoined,
                        tracking::LookUp, WriteJoined>(merging_header),
            [cuts = Settings(attributes).cuts](Work& work) { merge(work, cuts); });
    },
    {});

constexpr const char* overlaps_header =
#include "transformations/tracking/tpc/overlaps.device.hpp.inc"
    ;

constexpr auto clear_members = integers("members", "clear_member");

void drop_overlaps(Work& work, const Cuts& cuts) {
    const Span<const int> offsets = track_member_offsets.in(work);
    const Span<const int> members = track_members.in(work);
    if (cuts.overlap_y == 0 || cuts.overlap_z == 0) {
        port::member_offsets.copy(work, offsets);
        clear_members.copy(work, members);
        return;
    }
    const int size = offsets.size - 1;
    const Span<const int> places = port::places.in(work);
    const Chamber chamber = chamber_of(work);
    const Span<int> owners = work.zeros<int>(places.size);
    work.each(size, NameOwners{offsets, members, owners});
    const Overlaps overlaps{port::points.in(work),
                            row_index_of(work),
                            {cuts.overlap_y, cuts.overlap_z},
                            owners,
                            work.zeros<int>(places.size)};
    work.each(size, MarkAlongTracks{chamber, places, overlaps, offsets, members});
    work.each(2 * Index{work.rows(track_of.name)},
              MarkBeyondEnds{chamber, medium_of(work, cuts), overlaps, port::inner.in(work),
                             port::outer.in(work), port::extents.in(work), track_of.in(work)});

    const Span<int> kept_offsets = port::member_offsets.out(work, offsets.size);
    const Span<int> worst = work.scratch<int>(size);
    work.each(size,
              CountClear{offsets, members, overlaps.risks, cuts.clusters, kept_offsets, worst});
    const Span<int> kept = clear_members.out(work, work.scan(kept_offsets));
    work.each(size, KeepClear{offsets, members, overlaps.risks, worst, kept_offsets, kept});
}

const Registration overlaps(
    "TpcOverlaps", "Takes the clusters whose charge overlaps another's off the tracks.",
    Settings::names(),
    [](const Attributes& attributes) {
        return stage(
            "TpcOverlaps",
            {port::chamber(), port::points, port::places, port::row_index(), port::medium(),
             port::inner, port::outer, port::extents, track_of, track_member_offsets,
             track_members},
            {port::member_offsets, clear_members},
            device_code<NameOwners, MarkAlongTracks, MarkBeyondEnds, CountClear, KeepClear>(
                overlaps_header),
            [cuts = Settings(attributes).cuts](Work& work) { drop_overlaps(work, cuts); });
    },
    {});

constexpr const char* tracks_header =
#include "transformations/tracking/tpc/tracks.device.hpp.inc"
    ;

constexpr auto track_offsets = integers("track_offsets", "event_edge");
constexpr auto entry_offsets = integers("entry_offsets", "event_edge");
constexpr auto entry_track = integers("entry_track", "entry");
constexpr auto entry_hit = integers("entry_hit", "entry");
constexpr Column<Covariance> covariance{"covariance", DType::float32, "track",
                                        "c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 c10 c11 c12 c13 c14"};
constexpr Column<Material> material{"material", DType::float32, "", "wall gas_density"};
constexpr auto threshold = numbers("threshold", "");
constexpr auto accepted = integers("accepted", "event");

void write_tracks(Work& work, const Settings& settings) {
    const Cuts& cuts = settings.cuts;
    const Span<const int> cluster_offsets = port::cluster_offsets.in(work);
    const Span<const Extent> extents = port::extents.in(work);
    const KeepTracks keep{chamber_of(work),
                          cuts,
                          port::inner.in(work),
                          extents,
                          work.scratch<int>(extents.size),
                          track_offsets.zeros(work, cluster_offsets.size),
                          entry_offsets.zeros(work, cluster_offsets.size)};
    work.each(extents.size, keep);
    work.scan_only(keep.track_offsets);
    work.scan_only(keep.entry_offsets);
    const Span<int> kept = work.compact(keep.counts);
    const auto real = [&](const char* name) { return work.output<float>(name, kept.size); };
    const auto whole = [&](const char* name) { return work.output<int>(name, kept.size); };
    work.each(kept.size,
              WriteTracks{
                  keep.chamber,
                  port::field.in(work),
                  {settings.with_material ? material.in(work) : Span<const Material>(), cuts.mass},
                  keep.inner,
                  settings.with_material ? port::outer.in(work) : keep.inner,
                  extents,
                  port::fit_chi2.in(work),
                  kept,
                  std::numeric_limits<float>::quiet_NaN(),
                  real("alpha"),
                  real("x"),
                  real("y"),
                  real("z"),
                  real("sin_phi"),
                  real("tan_lambda"),
                  real("q_over_pt"),
                  real("pt"),
                  real("chi2"),
                  covariance.out(work, kept.size),
                  whole("ndf"),
                  whole("hits"),
                  whole("status")});

    const Span<int> starts = work.scratch<int>(kept.size + 1);
    work.each(kept.size, tracking::LookUp{keep.counts, kept, starts});
    const int entries = work.scan(starts);
    work.each(kept.size,
              WriteEntries{kept, starts, port::member_offsets.in(work), port::members.in(work),
                           port::dropped.in(work), port::sources.in(work), cluster_offsets,
                           keep.track_offsets, entry_track.out(work, entries),
                           entry_hit.out(work, entries)});
}

Ports results() {
    Ports all{track_offsets, entry_offsets, entry_track, entry_hit, covariance};
    for (const char* name :
         {"alpha", "x", "y", "z", "sin_phi", "tan_lambda", "q_over_pt", "pt", "chi2"})
        all = {all, numbers(name, "track")};
    for (const char* name : {"ndf", "hits", "status"}) all = {all, integers(name, "track")};
    return all;
}

const Registration tracks(
    "TpcTracks", "Lists the tracks that have enough clusters, event by event.", Settings::names(),
    [](const Attributes& attributes) {
        return stage(
            "TpcTracks",
            {port::cluster_offsets, port::chamber(), port::field, port::sources,
             port::member_offsets, port::members, port::inner, port::fit_chi2, port::extents,
             port::dropped,
             Ports{material, port::outer}.only_if(Settings(attributes).with_material)},
            results(),
            device_code<KeepTracks, WriteTracks, tracking::LookUp, WriteEntries>(tracks_header),
            [settings = Settings(attributes)](Work& work) { write_tracks(work, settings); });
    },
    {});

void decide(Work& work) {
    const Span<const int> offsets = track_offsets.in(work);
    work.each(offsets.size - 1, Trigger{offsets, work.input<float>("pt"), threshold.in(work),
                                        accepted.out(work, offsets.size - 1)});
}

const Registration trigger("TpcTrigger", "1 for each event that has a track above a pT.", {},
                           [](const Attributes& /*attributes*/) {
                               return stage(
                                   "TpcTrigger", {track_offsets, numbers("pt", "track"), threshold},
                                   {accepted}, device_code<Trigger>(tracks_header), decide);
                           },
                           {});

}  // namespace
}  // namespace gna::tpc_tracking
