#include "core/graph/context.hpp"

#include <pthread.h>

#include <chrono>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "core/graph/errors.hpp"
#include "cugna/log.hpp"

namespace gna {
namespace {

// Not a recursive mutex, which knows its owner by an id that a fork changes.
std::mutex graph_mutex;
thread_local int locks_held = 0;
thread_local bool locked_for_fork = false;

/// Lets another thread finish changing a graph. It cannot be waited for without end: it may need
/// the host's lock, which we hold. One that takes this long is computing, or has stopped for the
/// host, and leaves the child no more than an interrupt would: nodes that are still tainted.
void before_fork() {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(250);
    while (locks_held == 0 && !(locked_for_fork = graph_mutex.try_lock()) &&
           std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
}

void after_fork_in_parent() {
    if (std::exchange(locked_for_fork, false)) graph_mutex.unlock();
}

void after_fork_in_child() {
    if (locks_held == 0 && !locked_for_fork) std::construct_at(&graph_mutex);
    after_fork_in_parent();
}

[[maybe_unused]] const int fork_handler =
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);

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
    if (locks_held++ > 0 || graph_mutex.try_lock()) return;
    const HostHooks& hooks = host_hooks();
    void* state = hooks.before_wait ? hooks.before_wait() : nullptr;
    graph_mutex.lock();
    if (hooks.after_wait) hooks.after_wait(state);
}

GraphLock::~GraphLock() {
    if (--locks_held == 0) graph_mutex.unlock();
}

Placement& current_placement() {
    thread_local Placement placement;
    return placement;
}

}  // namespace gna
