#include "cugna/device.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>

#include "cugna/backend.hpp"
#include "cugna/immortal.hpp"
#include "cugna/pool.hpp"

namespace gna {
namespace {

std::atomic<bool> driver_in_use{false};
bool forked_from_user = false;

[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { forked_from_user = driver_in_use; });

DeviceInfo look_for_device() {
    driver_in_use = true;
    DeviceInfo info = backend::find_device();
    driver_in_use = info.usable;
    return info;
}

DeviceInfo lost_device() {
    DeviceInfo info;
    info.built_with_cuda = true;
    info.reason =
        "this process was forked from one that had started CUDA, which does not survive a fork "
        "(start processes with the method \"spawn\")";
    return info;
}

}  // namespace

std::vector<std::string>& package_folders() { return immortal<std::vector<std::string>>(); }

bool device_lost_in_fork() { return forked_from_user; }

const DeviceInfo& device_info() {
    if (forked_from_user) {
        static const auto* const lost = new DeviceInfo(lost_device());
        return *lost;
    }
    static const auto* const info = new DeviceInfo(look_for_device());
    return *info;
}

void synchronize() { current_pool()->memory().synchronize(); }

Flags::Flags(int count)
    : memory_(std::static_pointer_cast<int>(
          current_pool()->memory().allocate_mapped(std::max(count, 1) * Index{sizeof(int)}))) {}

}  // namespace gna
