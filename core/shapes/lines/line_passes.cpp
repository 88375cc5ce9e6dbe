// cuFFT is several times faster on lines that lie end to end. So a strip of lines is transposed
// by the kernel that gathers and scales before a transform, and back by the one after it.

#include "core/shapes/lines/line_passes.hpp"

#include <algorithm>
#include <bit>

#include "core/shapes/machine.hpp"

namespace gna {
namespace {

constexpr int each_thread = 8;  // samples, in a segment
// A kernel's parameters may take 4096 bytes before CUDA 12.1, and a filter joins three segments.
constexpr std::size_t most_stages = 4000 / sizeof(Tables) / 3;  // in a segment

using Pass = LinePass;

bool fits_filter(int length, const LineProgram& program) {
    const Pass filter{
        .kind = Pass::Kind::filter, .from_length = length, .length = length, .filtered = length};
    return program.precision == DType::float32 && length >= machine::lines::shortest_filter &&
           length <= machine::lines::longest_filter && fits_registers(length) &&
           filter.shape(1).shared_bytes <= program.shared_memory;
}

/// The stage with which a segment only pads or crops before it scales, or null.
const LineProgram::Stage* resizing(const Pass& pass) {
    return pass.kind == Pass::Kind::segment && pass.stages[0]->resizes ? pass.stages[0] : nullptr;
}

/// Joins each transform, factors and inverse transform that fit one kernel, and then the padding
/// and the factors before them and the cropping and the factors behind.
void join_filters(std::vector<Pass>& passes, const LineProgram& program) {
    for (auto at = passes.begin(); passes.end() - at >= 3; ++at) {
        if (!at->is_forward() || !at[1].only_scales() || at[2].kind != Pass::Kind::fourier ||
            at[2].is_forward() || !fits_filter(at->length, program))
            continue;
        *at = {Pass::Kind::filter, at->length, at->length, at[1].stages};
        at->filtered = at->length;
        at = passes.erase(at + 1, at + 3) - 1;
        if (at + 1 != passes.end() && at[1].kind == Pass::Kind::segment) {
            const auto* crop = resizing(at[1]);
            if (crop ? crop->lead <= 0 && crop->length - crop->lead <= at->filtered
                     : at[1].only_scales()) {
                at->after = at[1].stages;
                at->length = at[1].length;
                at->lead_out = at[1].stages[0]->lead;
                at = passes.erase(at + 1) - 1;
            }
        }
        if (at != passes.begin() && resizing(at[-1]) && at[-1].stages.size() == 1) {
            at->from_length = at[-1].from_length;
            at->lead_in = at[-1].stages[0]->lead;
            at = passes.erase(at - 1);
        }
        if (at != passes.begin() && at[-1].only_scales()) {
            at->before = at[-1].stages;
            at = passes.erase(at - 1);
        }
    }
}

/// Where one bin in P is kept, P transforms of every P-th sample give it. A long line then takes
/// one pass of cuFFT instead of two.
void shorten_transforms(std::vector<Pass>& passes) {
    for (auto at = passes.begin(); passes.end() - at >= 2; ++at) {
        if (!at->is_forward() || !at[1].gathers() || !at[1].stages[0]->keeps_one_alias) continue;
        const int phases = at->length / at[1].length;
        if (phases > machine::lines::most_phases) continue;
        if (at == passes.begin() || at[-1].kind != Pass::Kind::segment)
            at = passes.insert(at, Pass::copying(at->length)) + 1;
        at[-1].phases = at->phases = phases;
        at[1].sums_phases = true;
    }
}

std::vector<Pass> arranged(const LineProgram& program) {
    std::vector<Pass> passes;
    for (const auto& stage : program.stages) {
        const auto kind = stage.is_fourier() ? Pass::Kind::fourier : Pass::Kind::segment;
        if (stage.kind != LineStage::Kind::scale || passes.empty() || passes.back().kind != kind ||
            passes.back().stages.size() == most_stages)
            passes.push_back({kind, stage.from_length, stage.length});
        passes.back().stages.push_back(&stage);
    }
    if (auto four_step = as_four_step(passes, program); !four_step.empty()) {
        four_step.front().from_inner = four_step.back().to_inner = program.inner;
        four_step.back().scale = program.scale;
        return four_step;
    }
    join_filters(passes, program);
    shorten_transforms(passes);
    const bool strided = program.inner > 1;
    if (strided && passes.front().kind != Pass::Kind::segment)
        passes.insert(passes.begin(), Pass::copying(program.from_length()));
    passes.front().from_inner = program.inner;
    const auto is_ours = [](const Pass& pass) { return pass.kind != Pass::Kind::fourier; };
    const bool reads_what_it_writes = passes.size() == 1 && !passes[0].works_in_place() &&
                                      program.from_length() == program.length();
    if ((strided && passes.back().kind != Pass::Kind::segment) || reads_what_it_writes ||
        (program.scale != 1 && std::ranges::none_of(passes, is_ours)))
        passes.push_back(Pass::copying(program.length()));
    passes.back().to_inner = program.inner;
    if (program.scale != 1)
        std::find_if(passes.rbegin(), passes.rend(), is_ours)->scale = program.scale;
    return passes;
}

}  // namespace

bool fits_registers(int length) {
    return length % 16 == 0 && length >> std::countr_zero(static_cast<unsigned>(length)) < 16;
}

LinePass::Stages LinePass::all_stages() const {
    Stages all = before;
    for (const Stages* part : {&stages, &after}) all.insert(all.end(), part->begin(), part->end());
    return all;
}

bool LinePass::works_in_place() const {
    if (kind == Kind::four_step) return !gathers();
    if (kind == Kind::filter) return from_length == length;
    if (kind != Kind::segment || (!gathers() && phases == 1)) return true;
    // Then a block reads its lines whole before it writes them.
    return !is_strided() && from_length == length && samples_a_block() % length == 0;
}

int LinePass::threads() const {
    if (kind == Kind::four_step) return four_step.threads();
    // A filter's blocks are small, so that some load while others compute.
    if (kind == Kind::filter) return filtered / 16 * std::max(128 * 16 / filtered, 1);
    const int for_a_line = (length + 32 * each_thread - 1) / (32 * each_thread) * 32;
    return is_strided() || for_a_line > 1024 || !gathers() ? 256 : std::max(for_a_line, 256);
}

int LinePass::samples_a_block() const {
    if (kind == Kind::filter) return threads() * 16 / filtered * length;
    const int most = threads() * each_thread;
    return length <= most ? most / length * length : most;
}

LaunchShape LinePass::shape(Index lines) const {
    if (kind == Kind::four_step) {
        const Index tiles = (lines + FourStep::tile_width - 1) / FourStep::tile_width;
        return {tiles * four_step.groups * four_step.piece / threads(), threads(),
                four_step.shared_bytes(false)};
    }
    if (is_strided()) return {(lines + 31) / 32 * ((length + 63) / 64)};
    return {(lines * length + samples_a_block() - 1) / samples_a_block(), threads(),
            kind == Kind::filter ? threads() * 17 * 8 : 0};
}

std::vector<LinePass> passes_of(const LineProgram& program) {
    std::vector<Pass> passes = arranged(program);
    for (Pass& pass : passes) {
        if (pass.kind != Pass::Kind::fourier) pass.kernel.emplace(kernel_source(program, pass));
    }
    return passes;
}

}  // namespace gna
