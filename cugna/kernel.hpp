#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "cugna/types.hpp"

namespace gna {

struct LaunchShape {
    Index blocks = 1;
    int threads = 256;
    int shared_bytes = 0;
};

/// Enough blocks to fill any GPU, for a kernel that strides over `count` items by the grid's size.
constexpr LaunchShape grid_stride_shape(Index count) {
    return {.blocks = std::min<Index>((count + 255) / 256, 4096), .threads = 256};
}

constexpr const char* cuda_type_name(DType dtype) {
    return dtype == DType::float32 ? "float" : "double";
}

/// As a source's first line: round each product before adding it, as -ffp-contract=off does.
inline constexpr const char* unfused_arithmetic = "// --fmad=false\n";

/// As a source's first line: it is long, and compiles in a third of the time with fewer passes.
inline constexpr const char* quickly_compiled = "// --Ofast-compile=min\n";

/// CUDA C++ source with one `extern "C" __global__ void kernel(...)`, compiled by NVRTC for the
/// GPU at hand and cached in memory and on disk. Construction only queues the source: the first
/// launch of any kernel compiles all that are queued, in parallel.
class Kernel {
   public:
    explicit Kernel(std::string source);

    /// On the main stream. `arguments` points at each argument. No blocks, no launch.
    void launch(LaunchShape shape, std::span<void*> arguments) const;

    template <class... Arguments>
    void operator()(LaunchShape shape, Arguments... arguments) const {
        void* pointers[] = {&arguments...};
        launch(shape, pointers);
    }

    struct State;

   private:
    std::shared_ptr<State> state_;
};

/// Whether NVRTC is there. It needs no GPU.
bool can_compile_kernels();

/// Compile the queued kernels that are still alive, for the GPU at hand or else for an H100.
/// Returns how many there were; throws DeviceError with the compiler's log.
Index compile_queued_kernels();

/// Compile them for a GPU of another compute capability, such as 75, and drop the code.
Index compile_queued_kernels_for(int capability);

/// Compile them for the GPU at hand, but an error waits for the launch of its kernel.
void precompile_kernels();

inline constexpr int max_branches = 16;

/// Calls `work(branch)` for each branch. In a captured graph, what the branches launch may overlap.
void in_branches(int branches, const std::function<void(int branch)>& work);

/// Whether they would overlap now.
bool branches_overlap();

/// The launches that `work` makes on the main stream, recorded once and replayed as one CUDA graph.
/// `work` must not allocate, copy to or from the host, or wait: run it once beforehand.
class CapturedGraph {
   public:
    explicit CapturedGraph(const std::function<void()>& work);
    void replay() const;

   private:
    std::shared_ptr<void> executable_;
};

}  // namespace gna
