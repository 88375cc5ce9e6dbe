#pragma once

// The ports of the straw tube finder's stages. A column has one name in all of them.

#include "transformations/tracking/ports.hpp"
#include "transformations/tracking/straws/straws.device.hpp"

namespace gna::stt {

namespace port {

constexpr auto hit_offsets = integers("hit_offsets", "event_edge");
constexpr auto hit_cell = integers("hit_cell", "hit");
constexpr auto radius = numbers("radius", "hit");
constexpr auto error = numbers("error", "hit");
constexpr auto field = numbers("field", "");
constexpr auto bounded = integers("bounded", "event");
constexpr Column<Wire> wires{"wires", DType::float32, "tube", "x y z slope_x slope_y reach"};

constexpr auto cell_offsets = integers("cell_offsets", "event_edge");
constexpr auto cell_tube = integers("cell_tube", "cell");
constexpr auto cell_event = integers("cell_event", "cell");
constexpr auto link_offsets = integers("link_offsets", "cell_edge");
constexpr auto links = integers("links", "link");

constexpr auto tracklet = integers("tracklet", "cell");
constexpr auto tracklet_roots = integers("tracklet_roots", "tracklet");
constexpr auto root = integers("root", "cell");
constexpr auto blob_roots = integers("blob_roots", "blob");
constexpr Column<Ends> ends{"ends", DType::int32, "tracklet", "low high"};
constexpr auto state_offsets = integers("state_offsets", "blob_edge");
constexpr auto states = integers("states", "state");

constexpr Column<Reading> readings{"readings", DType::float32, "reading", "x y radius variance"};
constexpr auto reading_offsets = integers("reading_offsets", "reading_edge");
constexpr auto reading_cell = integers("reading_cell", "reading");
constexpr auto reading_x = numbers("reading_x", "padded_reading");
constexpr auto reading_y = numbers("reading_y", "padded_reading");
constexpr auto reading_hit = integers("reading_hit", "reading");

constexpr Column<Touch> touches{"touches", DType::float32, "cell", "normal_x normal_y kink"};
constexpr auto seed_cell = integers("seed_cell", "seed");  ///< no two seeds have the same
constexpr auto starts = integers("starts", "seed");
constexpr Column<Seed> seeds{"seeds", DType::float32, "seed",
                             "x y tx ty curvature offset_variance angle_variance bend_variance"};
constexpr Column<Claim> claims{"claims", DType::int32, "reading", "piece score place side"};

constexpr auto piece_offsets = integers("piece_offsets", "event_edge");
constexpr auto piece_event = integers("piece_event", "piece");
constexpr auto piece_score = integers("piece_score", "piece");
constexpr auto piece_tube = integers("piece_tube", "piece");
constexpr auto owner = integers("owner", "reading");
constexpr auto member_offsets = integers("member_offsets", "piece_edge");
constexpr auto members = integers("members", "member");
constexpr auto leader = integers("leader", "piece");
constexpr auto track_piece = integers("track_piece", "track");
constexpr Column<Fit> fits{"fits", DType::float32, "piece",
                           "x y tx ty curvature oo oa ob aa ab bb first last chi2 count"};
constexpr Column<Slope> lines{"lines", DType::float32, "piece", "z0 tan_lambda chi2 count"};
constexpr Column<Start> loopers{"loopers", DType::float32, "piece",
                                "x y tx ty curvature oo oa ob aa ab bb first last chi2 count "
                                "z0 tan_lambda z_chi2 z_count cost"};

Ports all_cells();
Ports all_readings();
Ports all_pieces();

}  // namespace port

Cells cells_of(Work& work);
Readings readings_of(Work& work);
Pieces pieces_of(Work& work);

/// From the attribute "pass". Before pass 0 there are no claims.
int pass_from(const Attributes& attributes);
Span<const Claim> claims_of(Work& work, int pass);

/// The attributes that give the scales, and more.
Names scales_and(Names more = {});
Scales scales_from(const Attributes& attributes);
/// The same, with the attributes "material", "inner" and "outer".
Tubes tubes_from(const Attributes& attributes);

}  // namespace gna::stt
