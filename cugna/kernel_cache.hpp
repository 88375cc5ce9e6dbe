#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace gna {

/// As a source's first line: it means the same within a namespace and after other such sources. It
/// may then be compiled and cached in one program with them, which is several times faster.
inline constexpr const char* may_be_bundled = "// may be bundled\n";

/// Compiled kernels on disk. It never fails: what cannot be read or written is compiled again.
class KernelCache {
   public:
    /// Under GNA_CACHE_DIR, else XDG_CACHE_HOME/gna, else ~/.cache/gna; without those, nowhere.
    KernelCache();

    std::optional<std::string> find(const std::string& key) const;
    void store(const std::string& key, const std::string& code) const;

   private:
    std::filesystem::path folder_;
};

}  // namespace gna
