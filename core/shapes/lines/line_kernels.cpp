// The source of a pass's kernel.

#include <iomanip>

#include "core/shapes/lines/line_passes.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

constexpr const char* samples_header =
#include "core/shapes/lines/samples.device.hpp.inc"
    ;
constexpr const char* transforms =
#include "core/shapes/lines/register_fourier.cuh.inc"
    ;
constexpr const char* whole_lines =
#include "core/shapes/lines/lines.cuh.inc"
    ;
constexpr const char* four_step_lines =
#include "core/shapes/lines/four_step.cuh.inc"
    ;

using Pass = LinePass;
using Stages = Pass::Stages;

class PassText {
   public:
    PassText(const LineProgram& program, const Pass& pass)
        : program_(program), pass_(pass), stages_(pass.all_stages()) {}

    std::string source() {
        const std::string members = constants() + functions();  // which choose the header
        const bool filters = pass_.kind == Pass::Kind::filter;
        const bool four_step = pass_.kind == Pass::Kind::four_step;
        const int resident =
            filters ? machine::lines::resident_filter_threads : machine::lines::resident_threads;
        return text(header_, transforms, whole_lines, four_step ? four_step_lines : "",
                    "using T = ", cuda_type_name(program_.precision),
                    ";\nusing S = gna::Sample<T>;\n", "struct Pass {\n", members,
                    "};\nstruct All { gna::Tables of[", std::max<std::size_t>(stages_.size(), 1),
                    "]; };\nextern \"C\" __global__ void ", "__launch_bounds__(", pass_.threads(),
                    filters || four_step ? text(", ", std::max(resident / pass_.threads(), 1)) : "",
                    ") kernel(const S* from, S* to, long long first, int lines, ",
                    "const __grid_constant__ All all) {\n    gna::run_",
                    filters     ? "filter"
                    : four_step ? "four_step"
                                : "segment",
                    "<Pass>(from, to, first, lines, all.of);\n}\n");
    }

   private:
    std::string constants() const {
        const Pass::FourStep& four_step = pass_.four_step;
        return text("static constexpr int from_length = ", pass_.from_length,
                    ", length = ", pass_.length, ", threads = ", pass_.threads(),
                    ", phases = ", pass_.phases, ", samples_a_block = ", pass_.samples_a_block(),
                    ", padded = ", pads_lines() ? 1 : 0, ", finishes = ", four_step.finishes,
                    ", starts = ", four_step.starts, ", piece = ", four_step.piece,
                    ", groups = ", four_step.groups, ", tile_width = ", Pass::FourStep::tile_width,
                    ", packed = ", four_step.packed ? 1 : 0,
                    ", aliases = ", four_step.finishes ? pass_.aliases() : 1,
                    ", filtered = ", pass_.filtered, ", lead_in = ", pass_.lead_in,
                    ", lead_out = ", pass_.lead_out,
                    ";\nstatic constexpr long long from_inner = ", pass_.from_inner,
                    ", to_inner = ", pass_.to_inner, ";\n");
    }

    /// Whether a functor gathers from whole lines in shared memory.
    bool pads_lines() const {
        return pass_.kind == Pass::Kind::segment && pass_.gathers() && pass_.stages[0]->header &&
               !pass_.is_strided() && pass_.samples_a_block() % pass_.length == 0 &&
               pass_.length >= machine::lines::shortest_padded &&
               pass_.from_length <= 2 * pass_.length &&
               2 * size_of(program_.precision) * (pass_.samples_a_block() / pass_.length) *
                       pass_.from_length <=
                   machine::lines::padded_bytes;
    }

    std::string functions() {
        const std::string scale = text(std::setprecision(17), " * T(", pass_.scale, ")");
        if (pass_.kind == Pass::Kind::filter) {
            return scaling("before", pass_.before, "") + scaling("between", pass_.stages, "") +
                   scaling("after", pass_.after, scale);
        }
        const std::string given = pass_.gathers() ? call(*pass_.stages[0]) : "in[k]";
        return text("template <class In> static S value(const gna::Tables* tables, const In& in, ",
                    "long long line, int k) { return ", given, factors(pass_.stages), scale,
                    "; }\n");
    }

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
        auto tables = std::ranges::find(stages_, &stage) - stages_.begin();
        if (stage.repeats_tables && tables && stages_[tables - 1] == &stage - 1) --tables;
        return text(functor, gathers ? "::gather" : "::factor<T>", "(tables[", tables,
                    gathers ? "], in, int(" : "], int(",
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
    Stages stages_;
    const char* header_ = samples_header;
};

}  // namespace

std::string kernel_source(const LineProgram& program, const LinePass& pass) {
    return PassText(program, pass).source();
}

}  // namespace gna
