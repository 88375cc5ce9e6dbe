#include "cugna/fourier.hpp"

#include <cufft.h>

#include <mutex>

#include "cugna/cuda/runtime.hpp"
#include "cugna/device.hpp"
#include "cugna/immortal.hpp"

namespace gna {
namespace {

struct Cufft {
    cuda::SharedLibrary library{"libcufft.so." + std::to_string(CUFFT_VER_MAJOR)};
    GNA_IMPORT(cufftCreate);
    GNA_IMPORT(cufftDestroy);
    GNA_IMPORT(cufftExecC2C);
    GNA_IMPORT(cufftExecZ2Z);
    GNA_IMPORT(cufftMakePlanMany64);
    GNA_IMPORT(cufftSetAutoAllocation);
    GNA_IMPORT(cufftSetStream);
    GNA_IMPORT(cufftSetWorkArea);
    std::recursive_mutex
        mutex;  ///< held for every call, since plans share what cuFFT loads on demand
};

void check(cufftResult status) {
    if (status == CUFFT_SUCCESS) return;
    if (status == CUFFT_ALLOC_FAILED) throw OutOfMemory("cuFFT is out of GPU memory.");
    throw DeviceError("cuFFT failed with status " + std::to_string(status) + ".");
}

}  // namespace

void cuda::require_fourier() { immortal<Cufft>(); }

DeviceFourier::DeviceFourier(Index length, Index lines, DType precision) : precision_(precision) {
    const cuda::Active active;
    auto& cufft = immortal<Cufft>();
    const std::lock_guard lock(cufft.mutex);
    cufftHandle handle = 0;
    check(cufft.cufftCreate(&handle));
    plan_ = {new int(handle), [&cufft, used_on = cuda::main_stream()](const int* plan) {
                 const std::unique_ptr<const int> owner(plan);
                 if (device_lost_in_fork()) return;
                 const cuda::Active freeing(std::nothrow);
                 cudaStreamSynchronize(used_on);
                 const std::lock_guard destroying(cufft.mutex);
                 cufft.cufftDestroy(*plan);
             }};
    check(cufft.cufftSetAutoAllocation(handle, 0));
    check(cufft.cufftSetStream(handle, cuda::stream()));
    long long size = length;
    std::size_t bytes = 0;
    check(cufft.cufftMakePlanMany64(handle, 1, &size, nullptr, 1, length, nullptr, 1, length,
                                    precision == DType::float32 ? CUFFT_C2C : CUFFT_Z2Z, lines,
                                    &bytes));
    // cuFFT may still be filling its tables, and our streams do not wait for the default one.
    for (cudaStream_t stream : {cudaStream_t{}, cuda::stream()})
        cuda::check(cudaStreamSynchronize(stream), "planning a Fourier transform");
    workspace_bytes_ = static_cast<Index>(bytes);
}

void DeviceFourier::run(const void* from, void* to, bool inverse, void* workspace) const {
    const cuda::Active active;
    auto& cufft = immortal<Cufft>();
    const std::lock_guard lock(cufft.mutex);
    check(cufft.cufftSetStream(*plan_, cuda::stream()));
    if (workspace_bytes_ > 0) check(cufft.cufftSetWorkArea(*plan_, workspace));
    void* given = const_cast<void*>(from);  // a complex transform only reads it
    const int direction = inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
    check(precision_ == DType::float32
              ? cufft.cufftExecC2C(*plan_, static_cast<cufftComplex*>(given),
                                   static_cast<cufftComplex*>(to), direction)
              : cufft.cufftExecZ2Z(*plan_, static_cast<cufftDoubleComplex*>(given),
                                   static_cast<cufftDoubleComplex*>(to), direction));
}

}  // namespace gna
