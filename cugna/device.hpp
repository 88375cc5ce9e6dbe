#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cugna/types.hpp"

namespace gna {

struct DeviceInfo {
    bool built_with_cuda = false;
    bool usable = false;  ///< the GPU, its driver, NVRTC, cuBLAS, cuSOLVER and cuFFT are all there
    std::string reason;   ///< what is missing, when not usable
    std::string name;
    int capability = 0;  ///< 90 for an H100
    int multiprocessors = 0;
    Index memory = 0;
    int shared_memory = 227 << 10;  ///< the most bytes of a block; without a GPU, an H100's
};

/// The folders of Python's packages, where NVIDIA's wheels may have put CUDA's libraries. Set them
/// before the GPU is looked for.
std::vector<std::string>& package_folders();

/// The UUID, in 16 bytes, of each GPU that CUDA sees, once anything in this process has started it.
std::vector<std::string> gpus_of_started_cuda();

/// Keeps gna to the one of those with this number. Throws DeviceError if it is too late for that.
void keep_to_gpu(int ordinal);

/// CUDA's number of the GPU that gna uses first.
int first_gpu();

/// Looks for the GPU at the first call.
const DeviceInfo& device_info();

/// This process is a fork of one that had started CUDA, so it must not call CUDA at all.
bool device_lost_in_fork();

/// Wait for the main stream, on which all kernels and library calls run.
void synchronize();

/// Wait for every stream, those of other libraries in this process too.
void synchronize_all_streams();

/// The time that the main stream spends on what `work` launches. Waits for it.
double seconds_on_device(const std::function<void()>& work);

/// A few integers that kernels write and the host reads without a copy, for errors and progress.
class Flags {
   public:
    explicit Flags(int count);  ///< all zero

    /// Valid on the host and, as a kernel argument, on the device.
    int* data() const { return memory_.get(); }

   private:
    std::shared_ptr<int> memory_;
};

}  // namespace gna
