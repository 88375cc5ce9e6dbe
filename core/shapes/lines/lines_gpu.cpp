// Takes strips of lines through the passes, with scratch memory between them.

#include <algorithm>
#include <map>

#include "core/shapes/lines/line_passes.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/device.hpp"
#include "cugna/fourier.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

using Pass = LinePass;

struct Strips {
    Index lines = 1;   ///< of each
    int branches = 1;  ///< so many at once
};

Strips strips_for_four_step(Index all_lines, Index line_bytes, Index strip_bytes, Index all_bytes) {
    constexpr Index tile_width = Pass::FourStep::tile_width;
    const Index tiles = (all_lines + tile_width - 1) / tile_width;
    const Index lines =
        tile_width * std::clamp<Index>(strip_bytes / line_bytes / tile_width, 1, tiles);
    const Index strips = (all_lines + lines - 1) / lines;
    const Index most = std::min<Index>(strips, max_branches);
    return {lines, static_cast<int>(std::clamp<Index>(all_bytes / line_bytes / lines, 1, most))};
}

Strips strips_for_whole_lines(Index all_lines, Index line_bytes, bool needs_scratch) {
    const Index bytes =
        needs_scratch ? std::clamp(all_lines * line_bytes / machine::lines::strips_an_array,
                                   machine::lines::smallest_strip, machine::lines::largest_strip)
                      : machine::lines::strip_without_scratch;
    const Index most = std::max<Index>(bytes / line_bytes, 1);
    const Index strips = (all_lines + most - 1) / most;
    const Index even = (all_lines + strips - 1) / strips;
    return {std::min(even > 32 ? (even + 31) / 32 * 32 : even, all_lines)};
}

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
        if (passes_[0].kind == Pass::Kind::four_step) {
            single_ =
                strips_for_four_step(program_.lines, line_bytes, machine::lines::single_strip, 0);
            overlapping_ =
                strips_for_four_step(program_.lines, line_bytes, machine::lines::overlapping_strip,
                                     machine::lines::cached_bytes);
        } else {
            const bool needs_scratch = passes_.size() > 1 || !passes_[0].kernel;
            single_ = strips_for_whole_lines(program_.lines, line_bytes, needs_scratch);
            overlapping_ = single_;
        }
        if (!program_.unless_finite.empty()) inspector_.emplace(inspector_source());
        if (device_info().usable) plan_transforms();
    }

    void run(const void* const* inputs, void* const* outputs) override {
        if (!block_) start();
        std::vector<std::vector<Tables>> tables;
        for (const Pass& pass : passes_) {
            auto& own = tables.emplace_back();
            for (const auto* stage : pass.all_stages()) own.push_back(stage->bound(inputs));
            if (own.empty()) own.emplace_back();
        }
        const Strips strips = branches_overlap() ? overlapping_ : single_;
        in_branches(strips.branches, [&](int branch) {
            const Index step = strips.branches * strips.lines;
            for (Index first = branch * strips.lines; first < program_.lines; first += step) {
                const Index skipped = program_.inner > 1 ? 0 : first * sample_bytes_;
                run_strip(static_cast<const char*>(inputs[0]) + skipped * program_.from_length(),
                          static_cast<char*>(outputs[0]) + skipped * program_.length(), first,
                          strips.lines, branch, tables.data());
            }
        });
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

    /// Not at the first run, where cuFFT would load its kernels while a stream's other workers
    /// work.
    void plan_transforms() {
        for (const Pass& pass : passes_) {
            if (pass.kind != Pass::Kind::fourier) continue;
            for (const Index lines : {single_.lines, (program_.lines - 1) % single_.lines + 1}) {
                const auto key = batch_of(pass, lines);
                plans_.try_emplace(key, key.first, key.second, program_.precision);
            }
        }
    }

    /// At the first run, which is on the thread that will use it.
    void start() {
        for (const Pass& pass : passes_) {
            if (!pass.works_in_place() && &pass != &passes_.front() && &pass != &passes_.back())
                second_length_ = std::max(second_length_, pass.length);
        }
        Index workspace = 0;
        for (const auto& [batch, plan] : plans_)
            workspace = std::max(workspace, plan.workspace_bytes());
        if (inspector_) faulty_.emplace(1);
        workspace_at_ = std::max(branch_bytes(single_.lines),
                                 overlapping_.branches * branch_bytes(overlapping_.lines));
        block_ = shared_block(workspace_at_ + workspace);
    }

    Index room(Index lines, int length) const {
        return (lines * length * sample_bytes_ + 255) / 256 * 256;
    }
    Index buffer_bytes(Index lines) const {
        return passes_.size() > 1 ? room(lines, program_.longest()) : 0;
    }
    Index branch_bytes(Index lines) const {
        return buffer_bytes(lines) + room(lines, second_length_);
    }

    void run_strip(const void* from, void* result, Index first, Index strip, int branch,
                   std::vector<Tables>* tables) {
        auto lines = static_cast<int>(std::min(strip, program_.lines - first));
        char* block = static_cast<char*>(block_.get()) + branch * branch_bytes(strip);
        char* buffer = block;
        for (const Pass& pass : passes_) {
            if (!pass.works_in_place() && from == buffer)
                buffer = buffer == block ? block + buffer_bytes(strip) : block;
            void* to = &pass == &passes_.back() ? result : buffer;
            if (pass.kernel) {
                void* arguments[] = {&from, &to, &first, &lines,
                                     tables[&pass - passes_.data()].data()};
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
    Strips single_, overlapping_;
    std::optional<Kernel> inspector_;

    std::map<std::pair<int, Index>, DeviceFourier> plans_;  ///< by length and lines
    std::shared_ptr<void> block_;  ///< up to two strips for each branch, and cuFFT's workspace
    int second_length_ = 0;        ///< of the lines in a second buffer
    Index workspace_at_ = 0;
    std::optional<Flags> faulty_;
};

}  // namespace

std::unique_ptr<Call> lines_on_gpu(LineProgram program) {
    program.shared_memory = device_info().shared_memory;
    return std::make_unique<OnGpu>(std::move(program));
}

}  // namespace gna
