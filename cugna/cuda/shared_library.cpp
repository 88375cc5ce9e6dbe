#include "cugna/cuda/shared_library.hpp"

#include <dlfcn.h>

#include <utility>

#include "cugna/device.hpp"

namespace gna::cuda {

namespace fs = std::filesystem;

SharedLibrary::SharedLibrary(std::string soname, const fs::path& first)
    : soname_(std::move(soname)) {
    const auto opens = [&](const fs::path& folder) {
        handle_ = dlopen((folder / soname_).c_str(), RTLD_LAZY);
        return handle_ != nullptr;
    };
    if ((!first.empty() && opens(first)) || opens("")) return;
    const std::string cause = dlerror();
    if (opens(GNA_TOOLKIT_LIBRARIES)) return;
    // NVIDIA's wheels have nvidia/cu13/lib, or for CUDA 12 nvidia/cublas/lib and so on.
    for (const std::string& packages : package_folders()) {
        std::error_code missing;
        for (const auto& wheel : fs::directory_iterator(fs::path(packages) / "nvidia", missing)) {
            if (opens(wheel.path() / "lib")) return;
        }
    }
    throw DeviceError(soname_ + " cannot be loaded (" + cause +
                      "); install it, as `pip install 'gna[cuda" + std::to_string(GNA_CUDA_MAJOR) +
                      "]'` does, or add its folder to LD_LIBRARY_PATH");
}

void* SharedLibrary::symbol(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) throw DeviceError(soname_ + " has no function " + name);
    return address;
}

fs::path SharedLibrary::folder_of(const char* function) const {
    Dl_info found{};
    dladdr(symbol(function), &found);
    return fs::path(found.dli_fname).parent_path();
}

}  // namespace gna::cuda
