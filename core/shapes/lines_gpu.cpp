// Takes strips of lines through the passes, with scratch memory between them.

#include <algorithm>
#include <map>

#include "core/shapes/line_passes.hpp"
#include "cugna/device.hpp"
#include "cugna/fourier.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

constexpr Index smallest_strip = 16 << 20, largest_strip = 128 << 20;  // bytes

using Pass = LinePass;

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
        const Index line_bytes = program_.longest() * sample_bytes_;
        const bool needs_scratch = passes_.size() > 1 || !passes_[0].kernel;
        const Index bytes = needs_scratch ? std::clamp(program_.lines * line_bytes / 6,
                                                       smallest_strip, largest_strip)
                                          : Index{1} << 30;
        strip_ = std::max<Index>(bytes / line_bytes, 1);
        if (strip_ < program_.lines) {  // of even sizes
            const Index strips = (program_.lines + strip_ - 1) / strip_;
            strip_ = (program_.lines + strips - 1) / strips;
        }
        strip_ = std::min(strip_ > 32 ? (strip_ + 31) / 32 * 32 : strip_, program_.lines);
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
        int second_length = 0;
        for (const Pass& pass : passes_) {
            if (!pass.works_in_place() && &pass != &passes_.front() && &pass != &passes_.back())
                second_length = std::max(second_length, pass.length);
            if (pass.kind != Pass::Kind::fourier) continue;
            for (const Index lines : {strip_, (program_.lines - 1) % strip_ + 1}) {
                const auto key = batch_of(pass, lines);
                const auto plan =
                    plans_.try_emplace(key, key.first, key.second, program_.precision);
                workspace = std::max(workspace, plan.first->second.workspace_bytes());
            }
        }
        if (inspector_) faulty_.emplace(1);
        const auto room = [&](int length) {
            return (strip_ * length * sample_bytes_ + 255) / 256 * 256;
        };
        buffer_bytes_ = passes_.size() > 1 ? room(program_.longest()) : 0;
        workspace_at_ = buffer_bytes_ + room(second_length);
        block_ = shared_block(workspace_at_ + workspace);
    }

    void run_strip(const void* from, void* result, Index first, Tables* tables) {
        auto lines = static_cast<int>(std::min(strip_, program_.lines - first));
        char* block = static_cast<char*>(block_.get());
        char* buffer = block;
        for (const Pass& pass : passes_) {
            if (!pass.works_in_place() && from == buffer)
                buffer = buffer == block ? block + buffer_bytes_ : block;
            void* to = &pass == &passes_.back() ? result : buffer;
            if (pass.kernel) {
                void* arguments[] = {&from, &to, &first, &lines, tables};
                pass.kernel->launch(pass.shape(lines), arguments);
            } else {
                plans_.at(batch_of(pass, lines))
                    .run(from, to, !pass.is_forward(), block + workspace_at_);
            }
            from = to;
        }
    }

    static std::pair<int, Index> batch_of(const Pass& pass, Index lines) {
        return {pass.length / pass.phases, lines * pass.phases};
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
