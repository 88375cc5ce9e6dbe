#pragma once

/// Several GPUs in one process. Each has its own memory, streams and loaded kernels, and a thread
/// works on one at a time: the first, unless it says otherwise.
namespace gna {

inline constexpr int max_gpus = 16;

/// The visible GPUs of the first one's generation, which can share its kernels. 0 if none is
/// usable.
int gpu_count();

int current_gpu();

/// While it lives, this thread allocates and launches on another GPU. Beyond `gpu_count()`, the
/// numbers go round the GPUs again.
class GpuScope {
   public:
    explicit GpuScope(int gpu);
    ~GpuScope();
    GpuScope(const GpuScope&) = delete;
    GpuScope& operator=(const GpuScope&) = delete;

   private:
    int outer_;
};

}  // namespace gna
