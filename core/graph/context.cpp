#include "core/graph/context.hpp"

#include <chrono>

#include "core/graph/errors.hpp"
#include "cugna/log.hpp"

namespace gna {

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

Placement& current_placement() {
    thread_local Placement placement;
    return placement;
}

}  // namespace gna
