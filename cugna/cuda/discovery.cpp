#include <dlfcn.h>

#include "cugna/backend.hpp"
#include "cugna/cuda/runtime.hpp"
#include "cugna/immortal.hpp"

namespace gna::backend {
namespace {

int require_driver() {
    int version = 0;
    cuda::check(cudaDriverGetVersion(&version), "looking for the driver");
    if (version == 0) throw DeviceError("no NVIDIA driver is installed");
    if (version / 1000 < CUDART_VERSION / 1000) {
        throw DeviceError("the NVIDIA driver supports CUDA " + cuda_version_text(version) +
                          ", but gna was built with CUDA " + cuda_version_text(CUDART_VERSION));
    }
    immortal<cuda::Driver>();
    return version;
}

cudaDeviceProp properties_of_first_gpu() {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) {
        throw DeviceError("the NVIDIA driver sees no GPU");
    }
    cuda::check(status, "looking for a GPU");
    cudaDeviceProp properties{};
    cuda::check(cudaGetDeviceProperties(&properties, first_gpu()), "looking for a GPU");
    return properties;
}

}  // namespace

DeviceInfo find_device() {
    DeviceInfo info;
    info.built_with_cuda = true;
    try {
        const int driver = require_driver();
        const cudaDeviceProp properties = properties_of_first_gpu();
        info.name = properties.name;
        info.capability = 10 * properties.major + properties.minor;
        info.multiprocessors = properties.multiProcessorCount;
        info.memory = static_cast<Index>(properties.totalGlobalMem);
        info.shared_memory = static_cast<int>(properties.sharedMemPerBlockOptin);
        Installation installation{
            info.capability, driver, CUDART_VERSION, {GNA_MACHINE_CODE}, {GNA_PTX}, 0, {}};
        cuda::describe_compiler(installation);
        require_fit(installation);
        cuda::require_libraries();
        cuda::require_fourier();
        info.usable = true;
    } catch (const Error& error) {
        info.reason = error.what();
    }
    return info;
}

}  // namespace gna::backend

std::vector<std::string> gna::gpus_of_started_cuda() {
    int count = 0;
    if (device_lost_in_fork() || dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr ||
        immortal<cuda::Driver>().cuDeviceGetCount(&count) != CUDA_SUCCESS)
        return {};
    std::vector<std::string> uuids;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        cudaDeviceProp properties{};
        cuda::check(cudaGetDeviceProperties(&properties, ordinal), "looking at a GPU");
        uuids.emplace_back(properties.uuid.bytes, sizeof(properties.uuid.bytes));
    }
    return uuids;
}
