#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>

#include "cugna/cuda/shared_library.hpp"

namespace gna::cuda {

/// The runtime loads code from memory only since CUDA 12.8, so kernels go through the driver.
struct Driver {
    SharedLibrary library{"libcuda.so.1"};
    GNA_IMPORT(cuCtxGetCurrent);
    GNA_IMPORT(cuCtxSetCurrent);
    GNA_IMPORT(cuFuncSetAttribute);
    GNA_IMPORT(cuGetErrorString);
    GNA_IMPORT(cuLaunchKernel);
    GNA_IMPORT(cuModuleGetFunction);
    GNA_IMPORT(cuModuleLoadData);
};

/// Throw DeviceError or OutOfMemory, saying what we were `doing`.
void check(cudaError_t status, const char* doing);
void check(CUresult status, const char* doing);

/// Start the GPU if need be, and make its context current in this thread. Throws without one.
void activate();

/// Until the result is let go of, this thread has a stream of its own in place of the main one.
std::shared_ptr<void> enter_own_stream();

/// Null if it has none. Such streams are reused, and never destroyed.
cudaStream_t thread_stream();

/// Whatever stream this thread has. Activates.
cudaStream_t main_stream();

/// Where this thread's launches go: its stream, or its recording of it. Activates.
cudaStream_t stream();

/// This thread's stream, for what cannot be recorded: throws during a capture. Activates.
cudaStream_t live_stream(const char* doing);

/// Whether the GPU has been started.
bool started();

/// These throw DeviceError if a library is missing, or cannot serve the card.
void require_compiler(int capability);
void require_libraries();

}  // namespace gna::cuda
