#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {

Ports port::all_cells() { return {cell_offsets, cell_tube, cell_event, link_offsets, links}; }
Ports port::all_readings() {
    return {readings, reading_offsets, reading_cell, reading_x, reading_y};
}
Ports port::all_pieces() { return {piece_offsets, piece_event, piece_score, owner}; }

Cells cells_of(Work& work) {
    return {port::cell_offsets.in(work), port::cell_tube.in(work), port::cell_event.in(work),
            port::link_offsets.in(work), port::links.in(work)};
}

Readings readings_of(Work& work) {
    return {port::readings.in(work), port::reading_offsets.in(work), port::reading_cell.in(work),
            port::reading_x.in(work), port::reading_y.in(work)};
}

Pieces pieces_of(Work& work) {
    return {port::piece_offsets.in(work), port::piece_event.in(work), port::piece_score.in(work),
            port::owner.in(work)};
}

int pass_from(const Attributes& attributes) {
    return whole_number(attributes, "pass", 0, 0, max_passes - 2);
}

Span<const Claim> claims_of(Work& work, int pass) {
    return pass ? port::claims.in(work) : Span<const Claim>();
}

Names scales_and(Names more) {
    more.insert(more.end(), {"radius", "gap", "sweep"});
    return more;
}

Scales scales_from(const Attributes& attributes) {
    const auto length = [&](const std::string& name, double fallback) {
        const double value = attributes.has(name) ? attributes.get<double>(name) : fallback;
        if (value >= 1e-3 && value <= 1e5) return static_cast<float>(value);
        throw WiringError(text(name, " must be from 0.001 to 100000 cm, not ", value, "."));
    };
    return {length("radius", 0.5), length("gap", 16), length("sweep", 4)};
}

Tubes tubes_from(const Attributes& attributes) {
    return {scales_from(attributes), real_number(attributes, "material", 0, 0, 1),
            real_number(attributes, "inner", 19, 0, 1e9),
            real_number(attributes, "outer", 41, 0, 1e9)};
}

}  // namespace gna::stt
