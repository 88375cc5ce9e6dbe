#pragma once

// The ports and attributes of the TPC tracker's stages. A column has one name in all of them.

#include "transformations/tracking/ports.hpp"
#include "transformations/tracking/tpc/chamber.device.hpp"

namespace gna::tpc_tracking {

using tracking::Column;
using tracking::integers;
using tracking::numbers;
using tracking::Ports;
using tracking::stage;

namespace port {

constexpr Column<State<float>> states(const char* name, const char* axis) {
    return {name, DType::float32, axis,
            "x y z sin_phi tan_lambda q_over_pt c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 c10 c11 c12 c13 c14"};
}

constexpr auto row_x = numbers("row_x", "pad_row");
constexpr Column<Sector> sectors{"sectors", DType::float32, "sector", "cos sin alpha edge"};
constexpr auto field = numbers("field", "");
constexpr Column<FieldTerm> field_terms{"field_terms", DType::float32, "term", "x y z"};

constexpr auto cluster_offsets = integers("cluster_offsets", "event_edge");
constexpr Column<Point> points{"points", DType::float32, "cluster", "y z"};
constexpr Column<Point> variances{"variances", DType::float32, "variance", "y z"};
constexpr auto places = integers("places", "cluster");
constexpr auto sources = integers("sources", "cluster");  ///< positions in the input
constexpr Column<Grid> grids{"grids", DType::int32, "place", "y0 z0 per_y per_z ny nz first"};
constexpr auto cell_offsets = integers("cell_offsets", "cell_edge");

constexpr auto next = integers("next", "cluster");
constexpr auto chain_starts = integers("chain_starts", "chain");
constexpr auto chain_lengths = integers("chain_lengths", "chain");

constexpr auto tracklet_offsets = integers("tracklet_offsets", "tracklet_edge");
constexpr auto tracklet_clusters = integers("tracklet_clusters", "claim");
constexpr auto tracklet_states = states("tracklet_states", "tracklet");
constexpr auto tracklet_chi2 = numbers("tracklet_chi2", "tracklet");

// Segments, and after merging tracks: their clusters from the inside out, and where a fit starts.
constexpr auto member_offsets = integers("member_offsets", "piece_edge");
constexpr auto members = integers("members", "member");
constexpr auto seeds = states("seeds", "piece");
constexpr auto seed_sectors = integers("seed_sectors", "piece");

constexpr auto inner = states("inner", "piece");
constexpr auto outer = states("outer", "piece");
constexpr auto fit_chi2 = numbers("fit_chi2", "piece");
constexpr Column<Extent> extents{"extents", DType::int32, "piece", "inner outer turn count"};
constexpr auto dropped = tracking::flags("dropped", "member");

Ports chamber();
Ports medium();
Ports clusters();
Ports row_index();

}  // namespace port

/// Every stage takes the same attributes.
struct Settings {
    Cuts cuts;
    bool with_errors, with_material, in_double;

    explicit Settings(const Attributes& attributes);
    static Names names();
};

Chamber chamber_of(Work& work);
Medium medium_of(Work& work, const Cuts& cuts);
Clusters clusters_of(Work& work);
RowIndex row_index_of(Work& work);

/// How many items of a loop should share a queue of tracks.
int workers_for(const Work& work, int tracks);

}  // namespace gna::tpc_tracking
