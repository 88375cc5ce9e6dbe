#include "transformations/tracking/straws/fitting/tracks.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* tracks_header =
#include "transformations/tracking/straws/fitting/tracks.device.hpp.inc"
    ;

constexpr auto track_offsets = integers("track_offsets", "event_edge");
constexpr auto entry_offsets = integers("entry_offsets", "event_edge");
constexpr auto entry_track = integers("entry_track", "entry");
constexpr auto entry_hit = integers("entry_hit", "entry");

// In the order of the members of TrackColumns.
constexpr const char* measured[] = {"x",  "y",    "azimuth", "curvature",  "curvature_error",
                                    "pt", "chi2", "z0",      "tan_lambda", "z_chi2"};
constexpr const char* counted[] = {"ndf", "z_ndf", "hits"};
constexpr const char* flagged[] = {"circle_valid", "z_valid"};

Ports track_ports() {
    Ports all;
    for (const char* name : measured) all = {all, numbers(name, "track")};
    for (const char* name : counted) all = {all, integers(name, "track")};
    for (const char* name : flagged) all = {all, flags(name, "track")};
    return all;
}

TrackColumns track_columns(Work& work, int tracks) {
    const auto m = [&](int k) { return work.output<float>(measured[k], tracks); };
    const auto c = [&](int k) { return work.output<int>(counted[k], tracks); };
    const auto f = [&](int k) { return work.output<unsigned char>(flagged[k], tracks); };
    return {m(0), m(1), m(2), m(3), m(4), m(5), m(6), m(7),
            m(8), m(9), c(0), c(1), c(2), f(0), f(1)};
}

void write_tracks(Work& work) {
    const Pieces pieces = pieces_of(work);
    const Span<const int> leader = port::leader.in(work);
    const Span<const Fit> fits = port::fits.in(work);
    const Span<int> offsets = work.zeros<int>(pieces.size() + 1);
    const Span<int> track_of = work.scratch<int>(pieces.size() + 1);
    work.each(pieces.owner.size, CountTrackHits{pieces.owner, leader, offsets});
    work.each(pieces.size(), KeepTracks{offsets, track_of});
    const int tracks = work.scan(track_of);
    const int entries = work.scan(offsets);
    const int edges = pieces.offsets.size;
    const Span<int> event_tracks = track_offsets.out(work, edges);
    work.each(edges, LookUp{track_of, pieces.offsets, event_tracks});
    work.each(edges, LookUp{offsets, pieces.offsets, entry_offsets.out(work, edges)});
    work.each(pieces.size(),
              WriteTracks{fits, port::lines.in(work), track_of, offsets, port::field.in(work),
                          track_columns(work, tracks), port::track_piece.out(work, tracks)});

    const Span<Key> keys = work.scratch<Key>(entries);
    work.each(pieces.owner.size,
              PlaceTrackHits{cells_of(work), readings_of(work), port::wires.in(work), pieces.owner,
                             leader, offsets, fits, work.zeros<int>(pieces.size()), keys});
    work.each(pieces.size(),
              WriteTrackHits{pieces.event, offsets, track_of, event_tracks,
                             port::hit_offsets.in(work), port::reading_hit.in(work), keys,
                             entry_track.out(work, entries), entry_hit.out(work, entries)});
}

const Registration tracks("StrawTracks", "The table of tracks, and that of their hits.", {},
                          [](const Attributes&) {
                              return stage(
                                  "StrawTracks",
                                  {port::hit_offsets, port::all_cells(), port::all_readings(),
                                   port::reading_hit, port::wires, port::all_pieces(), port::fits,
                                   port::lines, port::leader, port::field},
                                  {track_offsets, track_ports(), port::track_piece, entry_offsets,
                                   entry_track, entry_hit},
                                  device_code<CountTrackHits, KeepTracks, LookUp, WriteTracks,
                                              PlaceTrackHits, WriteTrackHits>(tracks_header),
                                  write_tracks);
                          },
                          {});

}  // namespace
}  // namespace gna::stt
