#include "cugna/gpus.hpp"

#include "cugna/backend.hpp"

namespace gna {
namespace {

thread_local int gpu_of_thread = 0;

}  // namespace

int gpu_count() { return device_info().usable ? backend::count_gpus() : 0; }

int current_gpu() { return gpu_of_thread; }

GpuScope::GpuScope(int gpu) : outer_(gpu_of_thread) {
    if (gpu < 0 || gpu >= max_gpus)
        throw DeviceError("One process uses at most " + std::to_string(max_gpus) + " GPUs.");
    gpu_of_thread = gpu;
}

GpuScope::~GpuScope() { gpu_of_thread = outer_; }

}  // namespace gna
