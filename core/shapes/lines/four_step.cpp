// Strided lines need no turning if each transform is done in two halves: see four_step.cuh.

#include "core/shapes/lines/line_passes.hpp"

namespace gna {
namespace {

using Pass = LinePass;

constexpr int shortest = 1 << 10;
constexpr int in_a_thread = 16;  // samples
constexpr int longest_piece = 512;

int direction_of(const Pass& transform) { return transform.is_forward() ? 1 : -1; }

/// The length of the first half's pieces: the power of two that makes the halves most alike. It is
/// 0 if a half would not fit a block.
int first_piece(int length, int shared_memory) {
    const auto fits = [&](int piece) {
        return piece <= longest_piece && fits_registers(piece) &&
               Pass::Halves{.piece = piece}.shared_bytes(true) <= shared_memory;
    };
    int best = 0;
    for (int piece = in_a_thread; length % piece == 0 && length >= shortest; piece *= 2) {
        if (fits(piece) && fits(length / piece) && (!best || piece < length / best)) best = piece;
    }
    return best;
}

/// Whether a segment needs only what one thread holds at the end of a transform.
bool can_finish(const Pass& segment, bool is_last) {
    if (segment.only_scales()) return true;
    const LineStage& gather = *segment.stages[0];
    if (gather.resizes) return is_last && !gather.lead && segment.length <= segment.from_length;
    return gather.keeps_one_alias && in_a_thread % segment.aliases() == 0;
}

void start(Pass& pass, const Pass& transform, int piece) {
    pass.halves.starts = direction_of(transform);
    if (pass.halves.finishes) return;
    pass.halves.piece = piece;
    pass.halves.groups = pass.length / pass.halves.piece;
}

}  // namespace

int LinePass::Halves::threads() const {
    int count = piece;
    while (count < 192 || count % 32) count *= 2;
    return count;
}

int LinePass::Halves::shared_bytes(bool with_tables) const {
    const int tables = piece + threads() / piece * (piece + 1);
    return (threads() * in_a_thread + (with_tables ? tables : 0)) * int{sizeof(Sample<float>)};
}

std::vector<LinePass> in_halves(const std::vector<LinePass>& passes, const LineProgram& program) {
    if (program.precision != DType::float32 || program.inner < Pass::Halves::abreast) return {};
    std::vector<Pass> result;
    auto at = passes.begin();
    if (at->kind == Pass::Kind::segment) result.push_back(*at++);
    if (at == passes.end() || (passes[0].gathers() && passes[0].stages[0]->header)) return {};
    while (at != passes.end()) {
        const Pass& transform = *at++;
        const int piece = first_piece(transform.length, program.shared_memory);
        if (transform.kind != Pass::Kind::fourier || !piece) return {};
        const Pass copying = Pass::copying(transform.length);
        if (result.empty() || (result.back().halves.finishes && result.back().gathers()))
            result.push_back(copying);
        start(result.back(), transform, piece);
        const Pass::Halves first = result.back().halves;
        const bool goes_on = at != passes.end() && at->kind == Pass::Kind::segment;
        if (goes_on && !can_finish(*at, at + 1 == passes.end())) return {};
        result.push_back(goes_on ? *at++ : copying);
        result.back().halves = {.finishes = first.starts,
                                .piece = first.groups,
                                .groups = first.piece,
                                .packed = !first.packed};
    }
    for (Pass& pass : result) pass.kind = Pass::Kind::halves;
    return result;
}

}  // namespace gna
