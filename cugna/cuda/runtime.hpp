#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <new>

#include "cugna/cuda/shared_library.hpp"
#include "cugna/requirements.hpp"

namespace gna::cuda {

/// The runtime loads code from memory only since CUDA 12.8, so kernels go through the driver.
struct Driver {
    SharedLibrary library{"libcuda.so.1"};
    GNA_IMPORT(cuCtxGetCurrent);
    GNA_IMPORT(cuCtxSetCurrent);
    GNA_IMPORT(cuDeviceGetCount);
    GNA_IMPORT(cuFuncSetAttribute);
    GNA_IMPORT(cuGetErrorString);
    GNA_IMPORT(cuLaunchKernel);
    GNA_IMPORT(cuModuleGetFunction);
    GNA_IMPORT(cuModuleLoadData);
};

/// Throw DeviceError or OutOfMemory, saying what we were `doing`.
void check(cudaError_t status, const char* doing);
void check(CUresult status, const char* doing);

/// Starts the GPU if need be, and makes its context current in this thread for as long as it lives.
/// Other libraries go on with whichever is current, so all that calls CUDA holds one of these.
class Active {
   public:
    Active();                                  ///< throws without a GPU
    explicit Active(std::nothrow_t) noexcept;  ///< for destructors; a fault stays for the next call
    ~Active();
    Active(const Active&) = delete;
    Active& operator=(const Active&) = delete;

   private:
    void enter();

    CUcontext outer_ = nullptr;
    bool switched_ = false;
};

/// Until the result is let go of, this thread has a stream of its own in place of the main one.
std::shared_ptr<void> enter_own_stream();

/// Null if it has none. Such streams are reused, and never destroyed.
cudaStream_t thread_stream();

/// Whatever stream this thread has.
cudaStream_t main_stream();

/// Where this thread's launches go: its stream, or its recording of it.
cudaStream_t stream();

/// This thread's stream, for what cannot be recorded: throws during a capture.
cudaStream_t live_stream(const char* doing);

/// Whether the GPU has been started.
bool started();

/// These throw DeviceError if a library is missing.
void describe_compiler(Installation& installation);
void require_libraries();
void require_fourier();

}  // namespace gna::cuda
