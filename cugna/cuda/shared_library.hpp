#pragma once

#include <filesystem>
#include <string>

namespace gna::cuda {

/// A CUDA library, opened at run time and never closed.
class SharedLibrary {
   public:
    /// From the folder `first`, the loader's path, the toolkit that built gna, or NVIDIA's wheels.
    /// One that another package has loaded is on the loader's path. Throws DeviceError.
    explicit SharedLibrary(std::string soname, const std::filesystem::path& first = {});

    void* symbol(const char* name) const;
    std::filesystem::path folder_of(const char* function) const;

   private:
    std::string soname_;
    void* handle_ = nullptr;
};

}  // namespace gna::cuda

#define GNA_QUOTE(name) #name

/// A member that points at the function of the same name in the member `library`. The name is
/// expanded before it is quoted, as headers map cublasCreate to cublasCreate_v2.
#define GNA_IMPORT(name) \
    decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.symbol(GNA_QUOTE(name)))
