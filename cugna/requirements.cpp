#include "cugna/requirements.hpp"

#include <algorithm>

#include "cugna/types.hpp"

namespace gna {

std::string cuda_version_text(int version) {
    return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

void require_fit(const Installation& given) {
    constexpr int oldest = 75;
    const int found = given.capability;
    const std::string capability =
        "compute capability " + std::to_string(found / 10) + "." + std::to_string(found % 10);
    if (found < oldest || found < given.nvrtc_knows.front())
        throw DeviceError("the GPU has " + capability + ", but gna needs 7.5 or later");

    // Machine code runs on later GPUs of its generation, under any driver of its major version.
    // PTX runs on all later GPUs, but only a driver as new as its compiler can translate it.
    const auto too_old = [&](int compiler, const std::string& otherwise) {
        return DeviceError("the NVIDIA driver supports CUDA " + cuda_version_text(given.driver) +
                           ", but must translate code of CUDA " + cuda_version_text(compiler) +
                           " for this GPU of " + capability + "; update the driver, or " +
                           otherwise);
    };
    const auto serves = [&](int code) { return code / 10 == found / 10 && code <= found; };
    if (std::ranges::none_of(given.machine_code, serves)) {
        const std::string rebuild = "build gna with GNA_CUDA_CODE=sm_" + std::to_string(found);
        if (std::ranges::none_of(given.ptx, [&](int code) { return code <= found; }))
            throw DeviceError("this build has no code for " + capability + "; " + rebuild);
        if (given.driver < given.toolkit) throw too_old(given.toolkit, rebuild);
    }
    if (!std::ranges::binary_search(given.nvrtc_knows, found) && given.driver < given.nvrtc)
        throw too_old(given.nvrtc, "install an NVRTC that knows this GPU");
}

}  // namespace gna
