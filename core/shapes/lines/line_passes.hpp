#pragma once

#include "core/shapes/lines/line_program.hpp"

namespace gna {

/// One kernel or one call of cuFFT, over a strip of lines.
struct LinePass {
    enum class Kind : std::uint8_t {
        segment,    ///< the stages between two transforms: a gather, factors, or both
        fourier,    ///< cuFFT
        filter,     ///< a transform, factors and the inverse transform
        four_step,  ///< a segment, with the end of one four-step FFT or the start of another
    };
    using Stages = std::vector<const LineProgram::Stage*>;

    /// What a pass does of the transforms before and after its stages. See four_step.cuh.
    struct FourStep {
        static constexpr int tile_width = 16;  ///< lines

        int finishes = 0, starts = 0;
        int piece = 0, groups = 0;  ///< so many transforms of that length
        bool packed = false;

        int threads() const;
        int shared_bytes(bool with_tables) const;
    };

    Kind kind;
    int from_length;
    int length;
    Stages stages = {};              ///< a segment's gather comes first
    Stages before = {}, after = {};  ///< of a filter, whose `stages` lie between its transforms
    double scale = 1;

    /// The length of a filter's transforms, and the `lead` of its padding and of its cropping.
    int filtered = 0, lead_in = 0, lead_out = 0;

    /// A segment writes every so many-th sample together, and a transform takes each such piece by
    /// itself.
    int phases = 1;
    bool sums_phases = false;  ///< its gather then completes that transform
    FourStep four_step = {};
    Index from_inner = 1, to_inner = 1;
    std::optional<Kernel> kernel = {};

    static LinePass copying(int length) { return {Kind::segment, length, length}; }

    bool is_forward() const {
        return kind == Kind::fourier && stages[0]->kind == LineStage::Kind::fourier;
    }
    bool gathers() const { return !stages.empty() && stages[0]->kind == LineStage::Kind::gather; }
    bool only_scales() const { return kind == Kind::segment && !gathers(); }
    int aliases() const {
        return gathers() && stages[0]->keeps_one_alias ? from_length / length : 1;
    }
    bool is_strided() const { return from_inner > 1 || to_inner > 1; }
    bool works_in_place() const;

    /// All its stages, in the order of the `Tables` that its kernel takes.
    Stages all_stages() const;

    int threads() const;
    int samples_a_block() const;
    LaunchShape shape(Index lines) const;
};

/// With their kernels, whose arguments are: from, to, the first line, the lines, and their
/// `Tables`.
std::vector<LinePass> passes_of(const LineProgram& program);

/// Whether register_fourier.cuh has this length.
bool fits_registers(int length);

/// The same work without cuFFT, from segments and transforms. Empty unless all of it fits.
std::vector<LinePass> as_four_step(const std::vector<LinePass>& passes, const LineProgram& program);

std::string kernel_source(const LineProgram& program, const LinePass& pass);

}  // namespace gna
