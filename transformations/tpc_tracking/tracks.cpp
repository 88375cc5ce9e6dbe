#include <limits>

#include "transformations/tpc_tracking/ports.hpp"
#include "transformations/tpc_tracking/tracks.device.hpp"

namespace gna::tpc_tracking {
namespace {

constexpr const char* header =
#include "transformations/tpc_tracking/tracks.device.hpp.inc"
    ;

constexpr auto track_offsets = integers("track_offsets", "event_edge");
constexpr auto entry_offsets = integers("entry_offsets", "event_edge");
constexpr auto entry_track = integers("entry_track", "entry");
constexpr auto entry_hit = integers("entry_hit", "entry");
constexpr Column<Covariance> covariance{"covariance", DType::float32, "track",
                                        "c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 c10 c11 c12 c13 c14"};
constexpr auto threshold = numbers("threshold", "");
constexpr auto accepted = integers("accepted", "event");

void write_tracks(Work& work, const Cuts& cuts) {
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
              WriteTracks{keep.chamber, port::field.in(work), keep.inner, extents,
                          port::fit_chi2.in(work), kept, std::numeric_limits<float>::quiet_NaN(),
                          real("alpha"), real("x"), real("y"), real("z"), real("sin_phi"),
                          real("tan_lambda"), real("q_over_pt"), real("pt"), real("chi2"),
                          covariance.out(work, kept.size), whole("ndf"), whole("hits"), whole("status")});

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
        return stage("TpcTracks",
                     {port::cluster_offsets, port::chamber(), port::field, port::sources,
                      port::member_offsets, port::members, port::inner, port::fit_chi2,
                      port::extents, port::dropped},
                     results(),
                     device_code<KeepTracks, WriteTracks, tracking::LookUp, WriteEntries>(header),
                     [cuts = Settings(attributes).cuts](Work& work) { write_tracks(work, cuts); });
    },
    {});

void decide(Work& work) {
    const Span<const int> offsets = track_offsets.in(work);
    work.each(offsets.size - 1, Trigger{offsets, work.input<float>("pt"), threshold.in(work),
                                        accepted.out(work, offsets.size - 1)});
}

const Registration trigger(
    "TpcTrigger", "1 for each event that has a track above a pT.", {},
    [](const Attributes& /*attributes*/) {
        return stage("TpcTrigger", {track_offsets, numbers("pt", "track"), threshold}, {accepted},
                     device_code<Trigger>(header), decide);
    },
    {});

}  // namespace
}  // namespace gna::tpc_tracking
