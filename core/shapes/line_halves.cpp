// Strided lines need no turning if each transform is done in two halves: see line_halves.cuh.

#include <bit>

#include "core/shapes/line_passes.hpp"

namespace gna {
namespace {

using Pass = LinePass;

constexpr int shortest = 1 << 10, longest = 1 << 18;
constexpr int most_aliases = 16;  // a thread's samples

int direction_of(const Pass& transform) { return transform.is_forward() ? 1 : -1; }

bool has_halves(const Pass& pass) {
    return pass.kind == Pass::Kind::fourier && pass.length >= shortest && pass.length <= longest &&
           std::has_single_bit(static_cast<unsigned>(pass.length));
}

/// Whether a segment needs only what one thread holds at the end of a transform.
bool can_finish(const Pass& segment) {
    return segment.only_scales() || (segment.stages[0]->keeps_one_alias &&
                                     segment.from_length / segment.length <= most_aliases);
}

void start(Pass& pass, const Pass& transform) {
    pass.halves.starts = direction_of(transform);
    if (pass.halves.finishes) return;
    pass.halves.piece = 1 << std::countr_zero(static_cast<unsigned>(pass.length)) / 2;
    pass.halves.groups = pass.length / pass.halves.piece;
}

}  // namespace

std::vector<LinePass> in_halves(const std::vector<LinePass>& passes, const LineProgram& program) {
    if (program.precision != DType::float32 || program.inner < Pass::Halves::abreast) return {};
    std::vector<Pass> result;
    auto at = passes.begin();
    if (at->kind == Pass::Kind::segment) result.push_back(*at++);
    if (at == passes.end() || (passes[0].gathers() && passes[0].stages[0]->header)) return {};
    while (at != passes.end()) {
        const Pass& transform = *at++;
        if (!has_halves(transform)) return {};
        const Pass copying = Pass::copying(transform.length);
        if (result.empty() || (result.back().halves.finishes && result.back().gathers()))
            result.push_back(copying);
        start(result.back(), transform);
        const Pass::Halves first = result.back().halves;
        const bool goes_on = at != passes.end() && at->kind == Pass::Kind::segment;
        if (goes_on && !can_finish(*at)) return {};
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
