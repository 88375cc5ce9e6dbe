#pragma once

#include <string>
#include <vector>

namespace gna {

/// A GPU with its driver, and the code that we have for it. A compute capability of 7.5 is 75, and
/// CUDA 12.4 is 12040.
struct Installation {
    int capability, driver;
    int toolkit;  ///< that compiled CUB's kernels ahead, for these:
    std::vector<int> machine_code, ptx;
    int nvrtc;
    std::vector<int> nvrtc_knows;  ///< ascending
};

/// Throws DeviceError with what keeps our kernels from running there.
void require_fit(const Installation& given);

/// As "12.4".
std::string cuda_version_text(int version);

}  // namespace gna
