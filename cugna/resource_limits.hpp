#pragma once

#include <filesystem>

#include "cugna/types.hpp"

/// What Linux lets this process use. /proc and /sys are looked for under `root`.
namespace gna::resource_limits {

/// OMP_NUM_THREADS, else the fewer of the cores in the affinity mask and in the cgroups' quotas.
int threads(const std::filesystem::path& root = "/");

/// Bytes still to be had: the least that the machine, the cgroups and ulimit leave.
Index memory(const std::filesystem::path& root = "/");

}  // namespace gna::resource_limits
