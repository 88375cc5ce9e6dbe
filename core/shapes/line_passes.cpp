// cuFFT is several times faster on lines that lie end to end. So a strip of lines is turned that
// way by the kernel that gathers and scales before a transform, and back by the one after it.

#include "core/shapes/line_passes.hpp"

#include <algorithm>
#include <bit>
#include <iomanip>

#include "cugna/device.hpp"

namespace gna {
namespace {

constexpr const char* samples_header =
#include "core/shapes/samples.device.hpp.inc"
    ;
constexpr const char* kernels =
#include "core/shapes/lines.cuh.inc"
    ;

constexpr int each_thread = 8;  // samples, in a segment
constexpr int most_phases = 16;

using Pass = LinePass;
using Stages = Pass::Stages;

Pass copying(int length) { return {Pass::Kind::segment, length, length}; }

bool fits_registers(int length, DType precision) {
    // The longest needs more shared memory than cards before Ampere have.
    const int longest = device_info().usable && device_info().capability < 80 ? 4096 : 8192;
    return precision == DType::float32 && std::has_single_bit(static_cast<unsigned>(length)) &&
           length >= 256 && length <= longest;
}

/// Joins each transform, factors and inverse transform that fit one kernel.
void join_filters(std::vector<Pass>& passes, const LineProgram& program) {
    for (auto at = passes.begin(); passes.end() - at >= 3; ++at) {
        if (!at->is_forward() || !at[1].only_scales() || at[2].kind != Pass::Kind::fourier ||
            at[2].is_forward() || !fits_registers(at->length, program.precision))
            continue;
        *at = {Pass::Kind::filter, at->length, at->length, at[1].stages};
        at = passes.erase(at + 1, at + 3) - 1;
        if (at + 1 != passes.end() && at[1].only_scales()) {
            at->after = at[1].stages;
            at = passes.erase(at + 1) - 1;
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
        if (phases > most_phases) continue;
        if (at == passes.begin() || at[-1].kind != Pass::Kind::segment)
            at = passes.insert(at, copying(at->length)) + 1;
        at[-1].phases = at->phases = phases;
        at[1].sums_phases = true;
    }
}

std::vector<Pass> arranged(const LineProgram& program) {
    std::vector<Pass> passes;
    for (const auto& stage : program.stages) {
        const auto kind = stage.is_fourier() ? Pass::Kind::fourier : Pass::Kind::segment;
        if (stage.kind != LineStage::Kind::scale || passes.empty() || passes.back().kind != kind)
            passes.push_back({kind, stage.from_length, stage.length});
        passes.back().stages.push_back(&stage);
    }
    join_filters(passes, program);
    shorten_transforms(passes);
    const bool strided = program.inner > 1;
    if (strided && passes.front().kind != Pass::Kind::segment)
        passes.insert(passes.begin(), copying(program.from_length()));
    passes.front().from_inner = program.inner;
    const auto is_ours = [](const Pass& pass) { return pass.kind != Pass::Kind::fourier; };
    const bool reads_what_it_writes = passes.size() == 1 && !passes[0].works_in_place() &&
                                      program.from_length() == program.length();
    if ((strided && passes.back().kind != Pass::Kind::segment) || reads_what_it_writes ||
        (program.scale != 1 && std::ranges::none_of(passes, is_ours)))
        passes.push_back(copying(program.length()));
    passes.back().to_inner = program.inner;
    if (program.scale != 1)
        std::find_if(passes.rbegin(), passes.rend(), is_ours)->scale = program.scale;
    return passes;
}

class KernelText {
   public:
    KernelText(const LineProgram& program, const Pass& pass) : program_(program), pass_(pass) {}

    std::string source() {
        const bool filters = pass_.kind == Pass::Kind::filter;
        const std::string scale = text(std::setprecision(17), " * T(", pass_.scale, ")");
        std::string functions;
        if (filters) {
            functions = scaling("before", pass_.before, "") + scaling("between", pass_.stages, "") +
                        scaling("after", pass_.after, scale);
        } else {
            const std::string given = pass_.gathers() ? call(*pass_.stages[0]) : "in[k]";
            functions = text("template <class In> static S value(", "const gna::Tables* tables, ",
                             "const In& in, long long line, int k) { return ", given,
                             factors(pass_.stages), scale, "; }\n");
        }
        return text(
            header_, kernels, "using T = ", cuda_type_name(program_.precision),
            ";\nusing S = gna::Sample<T>;\nstruct Pass {\nstatic constexpr int from_length = ",
            pass_.from_length, ", length = ", pass_.length, ", threads = ", pass_.threads(),
            ", phases = ", pass_.phases, ", samples_a_block = ", pass_.samples_a_block(),
            ";\nstatic constexpr long long from_inner = ", pass_.from_inner,
            ", to_inner = ", pass_.to_inner, ";\n", functions, "};\nstruct All { gna::Tables of[",
            program_.stages.size(), "]; };\nextern \"C\" __global__ void __launch_bounds__(",
            pass_.threads(), filters ? text(", ", 512 / pass_.threads()) : "",
            ") kernel(const S* from, S* to, long long first, int lines, ",
            "const __grid_constant__ All all) {\n    gna::run_", filters ? "filter" : "segment",
            "<Pass>(from, to, first, lines, all.of);\n}\n");
    }

   private:
    std::string call(const LineProgram::Stage& stage) {
        if (stage.header) {
            // Each header holds all that it includes, so a kernel can take only one.
            if (header_ != samples_header && std::string_view(header_) != stage.header)
                throw WiringError("the functors of a node must be defined in one header.");
            header_ = stage.header;
        }
        const bool gathers = stage.kind == LineStage::Kind::gather;
        const std::string functor =
            gathers && pass_.sums_phases
                ? text("gna::SumOfPhases<", stage.from_length / stage.length, ">")
                : stage.functor;
        return text(functor, gathers ? "::gather" : "::factor<T>", "(tables[",
                    &stage - program_.stages.data(), gathers ? "], in, int(" : "], int(",
                    program_.lines >> 31 ? "line" : "unsigned(line)", " / ", stage.across_stride,
                    " % ", stage.across_size, "), k)");
    }

    std::string factors(const Stages& stages) {
        std::string product;
        for (const auto* stage : stages) {
            if (stage->kind == LineStage::Kind::scale) product += " * " + call(*stage);
        }
        return product;
    }

    std::string scaling(const char* name, const Stages& stages, const std::string& scale) {
        return text("static S ", name, "(const gna::Tables* tables, S x, long long line, int k) ",
                    "{ return x", factors(stages), scale, "; }\n");
    }

    const LineProgram& program_;
    const Pass& pass_;
    const char* header_ = samples_header;
};

}  // namespace

bool LinePass::works_in_place() const {
    if (kind != Kind::segment || (!gathers() && phases == 1)) return true;
    // Then a block reads its lines whole before it writes them.
    return !is_strided() && from_length == length && samples_a_block() % length == 0;
}

int LinePass::threads() const {
    // A filter's blocks are small, so that some load while others compute.
    if (kind == Kind::filter) return std::max(length / 16, 128);
    const int for_a_line = (length + 32 * each_thread - 1) / (32 * each_thread) * 32;
    return is_strided() || for_a_line > 1024 || !gathers() ? 256 : std::max(for_a_line, 256);
}

int LinePass::samples_a_block() const {
    const int most = threads() * (kind == Kind::filter ? 16 : each_thread);
    return length <= most ? most / length * length : most;
}

LaunchShape LinePass::shape(Index lines) const {
    if (is_strided()) return {(lines + 31) / 32 * ((length + 63) / 64)};
    return {(lines * length + samples_a_block() - 1) / samples_a_block(), threads(),
            kind == Kind::filter ? threads() * 17 * 8 : 0};
}

std::vector<LinePass> passes_of(const LineProgram& program) {
    std::vector<Pass> passes = arranged(program);
    for (Pass& pass : passes) {
        if (pass.kind != Pass::Kind::fourier)
            pass.kernel.emplace(KernelText(program, pass).source());
    }
    return passes;
}

}  // namespace gna
