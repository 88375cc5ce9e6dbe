#include "cugna/kernel_cache.hpp"

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <string_view>

namespace gna {
namespace {

namespace fs = std::filesystem;

// An entry is the hash of its code on a line, the key, a NUL, and the code. Another layout takes
// another folder.
constexpr const char* versioned_folder = "kernels-v2";

/// FNV-1a, which unlike std::hash is the same in every build.
std::string hash(std::string_view text) {
    std::uint64_t value = 0xcbf29ce484222325;
    for (const unsigned char byte : text) value = (value ^ byte) * 0x100000001b3;
    return std::to_string(value);
}

fs::path folder_in(const char* variable, const fs::path& below) {
    const char* value = std::getenv(variable);
    return value != nullptr && *value != '\0' ? value / below / versioned_folder : fs::path();
}

}  // namespace

KernelCache::KernelCache() : folder_(folder_in("GNA_CACHE_DIR", "")) {
    if (folder_.empty()) folder_ = folder_in("XDG_CACHE_HOME", "gna");
    if (folder_.empty()) folder_ = folder_in("HOME", ".cache/gna");
}

std::optional<std::string> KernelCache::find(const std::string& key) const {
    if (folder_.empty()) return std::nullopt;
    std::ifstream file(folder_ / hash(key), std::ios::binary);
    std::string checksum, stored_key;
    std::ostringstream code;
    if (std::getline(file, checksum) && std::getline(file, stored_key, '\0') && stored_key == key &&
        code << file.rdbuf() && hash(code.view()) == checksum) {
        return std::move(code).str();
    }
    return std::nullopt;
}

void KernelCache::store(const std::string& key, const std::string& code) const {
    if (folder_.empty()) return;
    std::error_code error;
    fs::create_directories(folder_, error);
    // Renamed into place, so that other processes see a whole entry or none.
    const fs::path draft = folder_ / (hash(key) + "." + std::to_string(std::random_device()()));
    std::ofstream file(draft, std::ios::binary);
    file << hash(code) << '\n' << key << '\0' << code;
    file.close();
    if (file) fs::rename(draft, folder_ / hash(key), error);
    if (!file || error) fs::remove(draft, error);
}

}  // namespace gna
