// Strided lines need no transposing if each transform is a four-step FFT: see four_step.cuh.

#include "core/shapes/lines/line_passes.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

using Pass = LinePass;

constexpr int in_a_thread = 16;  // samples

int direction_of(const Pass& transform) { return transform.is_forward() ? 1 : -1; }

/// A, for length = A B: the power of two that makes A and B most alike. It is 0 if a transform of
/// either length would not fit a block.
int first_piece(int length, int shared_memory) {
    const auto fits = [&](int piece) {
        return piece <= machine::lines::longest_piece && fits_registers(piece) &&
               Pass::FourStep{.piece = piece}.shared_bytes(true) <= shared_memory;
    };
    int best = 0;
    for (int piece = in_a_thread;
         length % piece == 0 && length >= machine::lines::shortest_four_step; piece *= 2) {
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
    pass.four_step.starts = direction_of(transform);
    if (pass.four_step.finishes) return;
    pass.four_step.piece = piece;
    pass.four_step.groups = pass.length / pass.four_step.piece;
}

}  // namespace

int LinePass::FourStep::threads() const {
    int count = piece;
    while (count < 192 || count % 32) count *= 2;
    return count;
}

int LinePass::FourStep::shared_bytes(bool with_tables) const {
    const int tables = piece + threads() / piece * (piece + 1);
    return (threads() * in_a_thread + (with_tables ? tables : 0)) * int{sizeof(Sample<float>)};
}

std::vector<LinePass> as_four_step(const std::vector<LinePass>& passes,
                                   const LineProgram& program) {
    if (program.precision != DType::float32 || program.inner < Pass::FourStep::tile_width)
        return {};
    std::vector<Pass> result;
    auto at = passes.begin();
    if (at->kind == Pass::Kind::segment) result.push_back(*at++);
    if (at == passes.end() || (passes[0].gathers() && passes[0].stages[0]->header)) return {};
    while (at != passes.end()) {
        const Pass& transform = *at++;
        const int piece = first_piece(transform.length, program.shared_memory);
        if (transform.kind != Pass::Kind::fourier || !piece) return {};
        const Pass copying = Pass::copying(transform.length);
        if (result.empty() || (result.back().four_step.finishes && result.back().gathers()))
            result.push_back(copying);
        start(result.back(), transform, piece);
        const Pass::FourStep first = result.back().four_step;
        const bool goes_on = at != passes.end() && at->kind == Pass::Kind::segment;
        if (goes_on && !can_finish(*at, at + 1 == passes.end())) return {};
        result.push_back(goes_on ? *at++ : copying);
        result.back().four_step = {.finishes = first.starts,
                                   .piece = first.groups,
                                   .groups = first.piece,
                                   .packed = !first.packed};
    }
    for (Pass& pass : result) pass.kind = Pass::Kind::four_step;
    return result;
}

}  // namespace gna
