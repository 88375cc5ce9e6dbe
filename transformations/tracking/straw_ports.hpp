#pragma once

// The ports of the straw tube finder's stages. A column has one name in all of them.

#include "core/shapes/step.hpp"
#include "transformations/tracking/straws.device.hpp"

namespace gna::stt {

/// Rows of type T. If that is a struct, `fields` names its members, with spaces between.
template <class T>
struct Column {
    const char* name;
    DType dtype;
    const char* axis;
    const char* fields = "";

    Span<const T> in(Work& work) const { return work.input<T>(name); }
    Span<T> out(Work& work, Index rows) const { return work.output<T>(name, rows); }
    Span<T> zeros(Work& work, Index rows) const {
        const Span<T> column = out(work, rows);
        work.clear(column);
        return column;
    }
    Span<T> copy(Work& work, Span<const T> from) const {
        const Span<T> column = out(work, from.size);
        work.copy(from, column);
        return column;
    }
};

/// Made from columns and from other lists.
struct Ports {
    std::vector<Port> list;

    Ports(std::initializer_list<Ports> parts = {});
    template <class T>
    Ports(const Column<T>& column) : Ports(column.name, column.dtype, column.axis, column.fields) {}
    Ports(const char* name, DType dtype, const char* axis, std::string_view fields);

    Ports only_if(bool wanted) const { return wanted ? *this : Ports(); }
};

constexpr Column<int> integers(const char* name, const char* axis) {
    return {name, DType::int32, axis};
}
constexpr Column<float> numbers(const char* name, const char* axis) {
    return {name, DType::float32, axis};
}
constexpr Column<unsigned char> flags(const char* name, const char* axis) {
    return {name, DType::uint8, axis};
}

namespace port {

constexpr auto hit_offsets = integers("hit_offsets", "event_edge");
constexpr auto hit_cell = integers("hit_cell", "hit");
constexpr auto radius = numbers("radius", "hit");
constexpr auto error = numbers("error", "hit");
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

/// `fallback` if the attribute is absent.
int whole_number(const Attributes& attributes, const std::string& name, int fallback, int low,
                 int high);

TransformationPtr stage(std::string kind, const Ports& inputs, const Ports& outputs,
                        DeviceCode code, std::function<void(Work&)> run);

}  // namespace gna::stt
