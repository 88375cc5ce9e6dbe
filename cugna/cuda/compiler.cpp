#include <nvrtc.h>

#include <algorithm>
#include <vector>

#include "cugna/backend.hpp"
#include "cugna/cuda/runtime.hpp"
#include "cugna/immortal.hpp"
#include "cugna/kernel_cache.hpp"

namespace gna {
namespace {

struct Nvrtc {
    cuda::SharedLibrary library{"libnvrtc.so." + std::to_string(CUDART_VERSION / 1000)};
    GNA_IMPORT(nvrtcCompileProgram);
    GNA_IMPORT(nvrtcCreateProgram);
    GNA_IMPORT(nvrtcDestroyProgram);
    GNA_IMPORT(nvrtcGetCUBIN);
    GNA_IMPORT(nvrtcGetCUBINSize);
    GNA_IMPORT(nvrtcGetErrorString);
    GNA_IMPORT(nvrtcGetNumSupportedArchs);
    GNA_IMPORT(nvrtcGetPTX);
    GNA_IMPORT(nvrtcGetPTXSize);
    GNA_IMPORT(nvrtcGetProgramLog);
    GNA_IMPORT(nvrtcGetProgramLogSize);
    GNA_IMPORT(nvrtcGetSupportedArchs);
    GNA_IMPORT(nvrtcVersion);

    int version = 0;
    std::vector<int> architectures;  ///< ascending

    Nvrtc() {
        int major = 0, minor = 0, count = 0;
        check(nvrtcVersion(&major, &minor));
        version = 1000 * major + 10 * minor;
        // NVRTC opens this by name, which finds it in the toolkit's folder only if already loaded.
        // Another package may have loaded an NVRTC of its own, and then its builtins lie beside it.
        const cuda::SharedLibrary builtins("libnvrtc-builtins.so." + cuda_version_text(version),
                                           library.folder_of("nvrtcVersion"));
        check(nvrtcGetNumSupportedArchs(&count));
        architectures.resize(count);
        check(nvrtcGetSupportedArchs(architectures.data()));
    }

    void check(nvrtcResult status) const {
        if (status != NVRTC_SUCCESS) {
            throw DeviceError(std::string("NVRTC failed: ") + nvrtcGetErrorString(status));
        }
    }

    template <class GetSize, class Get>
    std::string fetch(nvrtcProgram program, GetSize get_size, Get get) const {
        std::size_t size = 0;
        check(get_size(program, &size));
        std::string bytes(size, '\0');
        check(get(program, bytes.data()));
        return bytes;
    }
};

/// A GPU that NVRTC knows gets machine code. A newer one gets PTX, which its driver translates.
struct Target {
    bool machine_code;
    std::vector<std::string> options;
};

Target target_for(int capability) {
    const Nvrtc& nvrtc = immortal<Nvrtc>();
    const auto newer = std::ranges::upper_bound(nvrtc.architectures, capability);
    const int nearest = *std::prev(newer);
    const bool known = nearest == capability;
    return {known,
            {(known ? "-arch=sm_" : "-arch=compute_") + std::to_string(nearest), "-std=c++20",
             "-default-device"}};
}

Target current_target() {
    constexpr int h100 = 90;
    return target_for(device_info().usable ? device_info().capability : h100);
}

}  // namespace

void cuda::describe_compiler(Installation& installation) {
    installation.nvrtc = immortal<Nvrtc>().version;
    installation.nvrtc_knows = immortal<Nvrtc>().architectures;
}

bool backend::has_compiler() {
    try {
        immortal<Nvrtc>();
        return true;
    } catch (const DeviceError&) {
        return false;
    }
}

std::string backend::compiler_identity() {
    std::string identity = "NVRTC " + cuda_version_text(immortal<Nvrtc>().version);
    for (const std::string& option : current_target().options) identity += " " + option;
    return identity;
}

std::string backend::compile(const std::string& source, int capability) {
    const Nvrtc& nvrtc = immortal<Nvrtc>();
    const Target target = capability ? target_for(capability) : current_target();
    std::vector<const char*> options(target.options.size());
    std::ranges::transform(target.options, options.begin(), &std::string::c_str);
    if (source.starts_with(unfused_arithmetic)) options.push_back("--fmad=false");
    if (nvrtc.version >= 13000) {
        options.push_back("--no-cache");  // the driver's, which would only repeat ours
        if (source.starts_with(quickly_compiled)) options.push_back("--Ofast-compile=min");
        // Without the declarations of textures and of CUDA's runtime, NVRTC starts a quarter
        // faster.
        if (source.find(may_be_bundled) != std::string::npos) options.push_back("--minimal");
    }

    nvrtcProgram program = nullptr;
    nvrtc.check(nvrtc.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, {}, {}));
    const std::unique_ptr<nvrtcProgram, decltype(nvrtc.nvrtcDestroyProgram)> owner(
        &program, nvrtc.nvrtcDestroyProgram);

    const nvrtcResult status =
        nvrtc.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
    if (status != NVRTC_SUCCESS) {
        const auto log =
            nvrtc.fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
        throw DeviceError(std::string("A kernel does not compile (") +
                          nvrtc.nvrtcGetErrorString(status) + "):\n" +
                          log.substr(0, log.find('\0')));
    }
    return target.machine_code ? nvrtc.fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
                               : nvrtc.fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
}

}  // namespace gna
