#include "cugna/backend.hpp"
#include "cugna/cuda/runtime.hpp"
#include "cugna/immortal.hpp"

namespace gna::backend {
namespace {

std::string version_text(int version) {
    return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

void require_driver() {
    int version = 0;
    cuda::check(cudaDriverGetVersion(&version), "looking for the driver");
    if (version == 0) throw DeviceError("no NVIDIA driver is installed");
    if (version / 1000 < CUDART_VERSION / 1000) {
        throw DeviceError("the NVIDIA driver supports CUDA " + version_text(version) +
                          ", but gna was built with CUDA " + version_text(CUDART_VERSION));
    }
    immortal<cuda::Driver>();
}

cudaDeviceProp first_card() {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) {
        throw DeviceError("the NVIDIA driver sees no GPU");
    }
    cuda::check(status, "looking for a GPU");
    cudaDeviceProp card{};
    cuda::check(cudaGetDeviceProperties(&card, 0), "looking for a GPU");
    return card;
}

}  // namespace

DeviceInfo find_device() {
    DeviceInfo info;
    info.built_with_cuda = true;
    try {
        require_driver();
        const cudaDeviceProp card = first_card();
        info.name = card.name;
        info.capability = 10 * card.major + card.minor;
        info.multiprocessors = card.multiProcessorCount;
        info.memory = static_cast<Index>(card.totalGlobalMem);
        info.shared_memory = static_cast<int>(card.sharedMemPerBlockOptin);
        cuda::require_compiler(info.capability);
        cuda::require_libraries();
        info.usable = true;
    } catch (const Error& error) {
        info.reason = error.what();
    }
    return info;
}

}  // namespace gna::backend
