#include "core/graph/context.hpp"

#include <chrono>
#include <mutex>

#include "core/graph/errors.hpp"
#include "cugna/log.hpp"

namespace gna {
namespace {

std::recursive_mutex graph_mutex;

}  // namespace

HostHooks& host_hooks() {
    static HostHooks hooks;
    return hooks;
}

void warn(const std::string& message) {
    if (!logs(LogLevel::warning)) return;
    if (host_hooks().warn) {
        host_hooks().warn(message);
    } else {
        write_log(message);
    }
}

void poll_interrupt() {
    using Clock = std::chrono::steady_clock;
    thread_local Clock::time_point last;
    const auto now = Clock::now();
    if (!host_hooks().interrupted || now - last < std::chrono::milliseconds(50)) return;
    last = now;
    if (host_hooks().interrupted()) throw Interrupted();
}

GraphLock::GraphLock() {
    if (graph_mutex.try_lock()) return;
    const HostHooks& hooks = host_hooks();
    void* state = hooks.before_wait ? hooks.before_wait() : nullptr;
    graph_mutex.lock();
    if (hooks.after_wait) hooks.after_wait(state);
}

GraphLock::~GraphLock() { graph_mutex.unlock(); }

Placement& current_placement() {
    thread_local Placement placement;
    return placement;
}

}  // namespace gna
