// cuFFT is several times faster on lines that lie end to end. So a strip of lines is turned that
// way by the kernel that gathers and scales before a transform, and back by the one after it.

#include <algorithm>
#include <bit>
#include <iomanip>
#include <map>

#include "core/shapes/line_program.hpp"
#include "cugna/device.hpp"
#include "cugna/fourier.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

constexpr const char* samples_header =
#include "core/shapes/samples.device.hpp.inc"
    ;
constexpr const char* kernels =
#include "core/shapes/lines.cuh.inc"
    ;

constexpr Index smallest_strip = 16 << 20, largest_strip = 128 << 20;  // bytes

using Stages = std::vector<const LineProgram::Stage*>;

struct Pass {
    enum class Kind : std::uint8_t { segment, fourier, filter };

    Kind kind;
    int from_length;
    int length;
    Stages stages = {};              ///< a segment's gather comes first
    Stages before = {}, after = {};  ///< of a filter, whose `stages` lie between its transforms
    double scale = 1;
    std::optional<Kernel> kernel = {};

    bool is_forward() const {
        return kind == Kind::fourier && stages[0]->kind == LineStage::Kind::fourier;
    }
    bool gathers() const { return !stages.empty() && stages[0]->kind == LineStage::Kind::gather; }

    /// In a block. A filter's are few, so that some blocks load while others compute.
    int threads() const { return kind == Kind::filter ? std::max(length / 16, 128) : 256; }
    bool only_scales() const { return kind == Kind::segment && !gathers(); }
};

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

std::vector<Pass> passes_of(const LineProgram& program) {
    std::vector<Pass> passes;
    for (const auto& stage : program.stages) {
        const auto kind = stage.is_fourier() ? Pass::Kind::fourier : Pass::Kind::segment;
        if (stage.kind != LineStage::Kind::scale || passes.empty() || passes.back().kind != kind)
            passes.push_back({kind, stage.from_length, stage.length});
        passes.back().stages.push_back(&stage);
    }
    join_filters(passes, program);
    if (program.inner > 1 && passes.front().kind != Pass::Kind::segment)
        passes.insert(passes.begin(), copying(program.from_length()));
    const auto is_ours = [](const Pass& pass) { return pass.kind != Pass::Kind::fourier; };
    const bool reads_what_it_writes =
        passes.size() == 1 && passes[0].gathers() && program.from_length() == program.length();
    if ((program.inner > 1 && passes.back().kind != Pass::Kind::segment) || reads_what_it_writes ||
        (program.scale != 1 && std::ranges::none_of(passes, is_ours)))
        passes.push_back(copying(program.length()));
    if (program.scale != 1)
        std::find_if(passes.rbegin(), passes.rend(), is_ours)->scale = program.scale;
    return passes;
}

class KernelText {
   public:
    KernelText(const LineProgram& program, const Pass& pass) : program_(program), pass_(pass) {}

    std::string source(Index from_inner, Index to_inner) {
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
            ";\nstatic constexpr long long from_inner = ", from_inner, ", to_inner = ", to_inner,
            ";\n", functions, "};\nstruct All { gna::Tables of[", program_.stages.size(),
            "]; };\nextern \"C\" __global__ void __launch_bounds__(", pass_.threads(),
            filters
                ? text(", ", (getenv("GNA_RES") ? atoi(getenv("GNA_RES")) : 512) / pass_.threads())
                : "",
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
        return text(stage.functor, gathers ? "::gather" : "::factor<T>", "(tables[",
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

/// The nodes that one thread runs take turns, so they share the largest block so far.
std::shared_ptr<void> shared_block(Index bytes) {
    thread_local std::weak_ptr<void> latest;
    thread_local Index size = 0;
    auto block = latest.lock();
    if (block && size >= bytes) return block;
    latest = block = allocate(Device::cuda, bytes);
    size = bytes;
    return block;
}

class OnGpu : public Call {
   public:
    explicit OnGpu(LineProgram program)
        : program_(std::move(program)),
          passes_(passes_of(program_)),
          sample_bytes_(2 * size_of(program_.precision)) {
        for (Pass& pass : passes_) {
            if (pass.kind == Pass::Kind::fourier) continue;
            pass.kernel.emplace(KernelText(program_, pass)
                                    .source(&pass == &passes_.front() ? program_.inner : 1,
                                            &pass == &passes_.back() ? program_.inner : 1));
        }
        const Index line_bytes = program_.longest() * sample_bytes_;
        Index bytes =
            passes_.size() == 1 && passes_[0].kernel
                ? Index{1} << 30
                : std::clamp(program_.lines * line_bytes / 8, smallest_strip, largest_strip);
        if (const char* e = getenv("GNA_STRIP"); e && passes_.size() > 1)
            bytes = Index{atoi(e)} << 20;
        strip_ = std::max<Index>(bytes / line_bytes, 1);
        strip_ = std::min(strip_ > 32 ? strip_ / 32 * 32 : strip_, program_.lines);
        if (!program_.unless_finite.empty()) inspector_.emplace(inspector_source());
    }

    void run(const void* const* inputs, void* const* outputs) override {
        if (!block_) start();
        std::vector<Tables> tables;
        for (const auto& stage : program_.stages) tables.push_back(stage.bound(inputs));
        for (Index first = 0; first < program_.lines; first += strip_) {
            const Index skipped = program_.inner > 1 ? 0 : first * sample_bytes_;
            run_strip(static_cast<const char*>(inputs[0]) + skipped * program_.from_length(),
                      static_cast<char*>(outputs[0]) + skipped * program_.length(), first,
                      tables.data());
        }
        if (inspector_ && faulty_)
            (*inspector_)(grid_stride_shape(program_.lines), outputs[0], faulty_->data());
    }

    void check() override {
        if (!faulty_) return;
        synchronize();
        if (std::exchange(*faulty_->data(), 0)) throw EvaluationError(program_.unless_finite);
    }

   private:
    std::string inspector_source() const {
        return text("extern \"C\" __global__ void kernel(const ",
                    cuda_type_name(program_.precision), "* x, volatile int* faulty) {\n",
                    "const long long inner = ", program_.inner, ", length = ", program_.length(),
                    ", lines = ", program_.lines, R"(;
for (long long l = 1LL * blockIdx.x * blockDim.x + threadIdx.x; l < lines; l += 1LL * gridDim.x * blockDim.x) {
    const long long at = 2 * (l / inner * length * inner + l % inner);
    if (!isfinite(x[at] + x[at + 1])) *faulty = 1;
}
})");
    }

    /// At the first run, which is on the card and the thread that will use it.
    void start() {
        Index workspace = 0;
        int buffers = passes_.size() > 1 ? 1 : 0;
        for (const Pass& pass : passes_) {
            if (pass.gathers() && &pass != &passes_.front() && &pass != &passes_.back())
                buffers = 2;
            if (pass.kind != Pass::Kind::fourier) continue;
            for (const Index lines : {strip_, (program_.lines - 1) % strip_ + 1}) {
                const auto plan = plans_.try_emplace({pass.length, lines}, pass.length, lines,
                                                     program_.precision);
                workspace = std::max(workspace, plan.first->second.workspace_bytes());
            }
        }
        if (inspector_) faulty_.emplace(1);
        buffer_bytes_ = (strip_ * program_.longest() * sample_bytes_ + 255) / 256 * 256;
        workspace_at_ = buffers * buffer_bytes_;
        block_ = shared_block(workspace_at_ + workspace);
    }

    void run_strip(const void* from, void* result, Index first, Tables* tables) {
        auto lines = static_cast<int>(std::min(strip_, program_.lines - first));
        char* block = static_cast<char*>(block_.get());
        char* buffer = block;
        for (const Pass& pass : passes_) {
            if (pass.gathers() && from == buffer)
                buffer = buffer == block ? block + buffer_bytes_ : block;
            void* to = &pass == &passes_.back() ? result : buffer;
            if (pass.kernel) {
                void* arguments[] = {&from, &to, &first, &lines, tables};
                pass.kernel->launch(shape_of(pass, lines), arguments);
            } else {
                plans_.at({pass.length, lines})
                    .run(from, to, !pass.is_forward(), block + workspace_at_);
            }
            from = to;
        }
    }

    LaunchShape shape_of(const Pass& pass, Index lines) const {
        if (pass.kind == Pass::Kind::filter) {
            const int threads = pass.threads();
            const int together = threads * 16 / pass.length;
            return {(lines + together - 1) / together, threads, threads * 17 * 8};
        }
        if (program_.inner > 1 && (&pass == &passes_.front() || &pass == &passes_.back()))
            return {(lines + 31) / 32 * ((pass.length + 63) / 64)};
        return {(lines * pass.length + 2047) / 2048};
    }

    LineProgram program_;
    std::vector<Pass> passes_;
    Index sample_bytes_;
    Index strip_ = 1;  ///< lines at once
    std::optional<Kernel> inspector_;

    std::map<std::pair<int, Index>, DeviceFourier> plans_;  ///< by length and lines
    std::shared_ptr<void> block_;  ///< up to two strips, and cuFFT's workspace
    Index buffer_bytes_ = 0;
    Index workspace_at_ = 0;
    std::optional<Flags> faulty_;
};

}  // namespace

std::unique_ptr<Call> lines_on_gpu(LineProgram program) {
    return std::make_unique<OnGpu>(std::move(program));
}

}  // namespace gna
