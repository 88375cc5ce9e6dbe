#include "cugna/resource_limits.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

namespace gna::resource_limits {
namespace {

using std::filesystem::path;

constexpr Index unlimited = std::numeric_limits<Index>::max();

/// The number that opens the file, or that follows the word `key`. None for "max" or no file.
std::optional<Index> number(const path& file, const std::string& key = "") {
    std::ifstream stream(file);
    for (std::string word; word != key && stream >> word;) {
    }
    Index value = 0;
    return stream >> value ? std::optional(value) : std::nullopt;
}

/// The folders of this process's cgroups and of their ancestors, whose limits all apply.
std::vector<path> cgroups(const path& root, const std::string& controller) {
    std::vector<path> folders;
    std::ifstream stream(root / "proc/self/cgroup");
    std::string id, controllers, group;
    while (std::getline(stream, id, ':') && std::getline(stream, controllers, ':') &&
           std::getline(stream, group)) {
        // Version 2 has one hierarchy, which lists no controllers.
        const bool unified = controllers.empty();
        if (!unified && ("," + controllers + ",").find("," + controller + ",") == group.npos) {
            continue;
        }
        folders.push_back(root / "sys/fs/cgroup" / (unified ? "" : controller));
        for (const path& part : path(group).relative_path()) {
            folders.push_back(folders.back() / part);
        }
    }
    return folders;
}

Index cores_in_quota(const path& folder) {
    Index quota = 0, period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
        quota = number(folder / "cpu.cfs_quota_us").value_or(0);
        period = number(folder / "cpu.cfs_period_us").value_or(0);
    }
    return quota > 0 && period > 0 ? (quota + period - 1) / period : unlimited;
}

Index room_in_cgroup(const path& folder, const char* limit_file, const char* usage_file,
                     const std::string& prefix) {
    const auto limit = number(folder / limit_file);
    if (!limit) return unlimited;
    // Cached files count as usage, but give way to allocations.
    const Index files = number(folder / "memory.stat", prefix + "inactive_file").value_or(0) +
                        number(folder / "memory.stat", prefix + "active_file").value_or(0);
    return *limit - std::max<Index>(number(folder / usage_file).value_or(0) - files, 0);
}

}  // namespace

int threads(const path& root) {
    if (const char* text = std::getenv("OMP_NUM_THREADS")) {
        int count = 0;
        std::from_chars(text, text + std::strlen(text), count);
        if (count > 0) return count;
    }
    cpu_set_t mask;
    Index cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                      ? CPU_COUNT(&mask)
                      : Index{std::thread::hardware_concurrency()};
    for (const path& folder : cgroups(root, "cpu")) cores = std::min(cores, cores_in_quota(folder));
    return static_cast<int>(std::max<Index>(cores, 1));
}

Index memory(const path& root) {
    const auto kilobytes = number(root / "proc/meminfo", "MemAvailable:");
    Index bytes = kilobytes ? *kilobytes * 1024 : unlimited;
    for (const path& folder : cgroups(root, "memory")) {
        bytes = std::min(
            {bytes, room_in_cgroup(folder, "memory.max", "memory.current", ""),
             room_in_cgroup(folder, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")});
    }
    for (const auto& [kind, usage] : {std::pair{RLIMIT_AS, "VmSize:"}, {RLIMIT_DATA, "VmData:"}}) {
        rlimit limit{};
        if (getrlimit(kind, &limit) == 0 && limit.rlim_cur < rlim_t{unlimited}) {
            const Index mapped = number(root / "proc/self/status", usage).value_or(0) * 1024;
            bytes = std::min(bytes, static_cast<Index>(limit.rlim_cur) - mapped);
        }
    }
    return std::max<Index>(bytes, 0);
}

}  // namespace gna::resource_limits
