#include "transformations/tracking/straws/fitting/z_fit.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* z_fit_header =
#include "transformations/tracking/straws/fitting/z_fit.device.hpp.inc"
    ;

void fit_lines(Work& work, Scales scales) {
    const SkewedHits skewed{cells_of(work),  readings_of(work),   port::wires.in(work),
                            pieces_of(work), port::fits.in(work), scales};
    const int pieces = skewed.pieces.size();
    const Span<const int> before = skewed.pieces.owner;
    const Span<Slope> lines = port::lines.out(work, pieces);
    const Span<Key> bids = work.zeros<Key>(before.size);
    work.each(pieces, VoteOnLines{skewed, lines, bids});
    work.each(pieces, FitLines{skewed, bids, lines});
    work.each(before.size, AwardSkewed{before, bids, lines, port::owner.out(work, before.size)});
}

const Registration z_fit(
    "StrawZFit", "Each piece's z along its arc, and the skewed hits that give it.", scales_and(),
    [](const Attributes& attributes) {
        return stage(
            "StrawZFit",
            {port::all_cells(), port::all_readings(), port::wires, port::all_pieces(), port::fits},
            {port::lines, port::owner},
            device_code<VoteOnLines, FitLines, AwardSkewed>(z_fit_header),
            [scales = scales_from(attributes)](Work& work) { fit_lines(work, scales); });
    },
    {});

}  // namespace
}  // namespace gna::stt
