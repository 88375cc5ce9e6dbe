#include "core/graph/monitor.hpp"

#include <atomic>
#include <chrono>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "cugna/device.hpp"
#include "cugna/immortal.hpp"
#include "cugna/log.hpp"
#include "cugna/memory.hpp"

namespace gna::monitor {
namespace {

struct Profile {
    std::mutex mutex;  ///< a plan's threads record too
    std::vector<Record> records;
    std::unordered_map<const Node*, std::size_t> positions;
};

std::atomic<bool> profiling = false;

/// A node that runs a plan is credited with all of it, on whichever thread.
std::atomic<int> planned_nodes_running = 0;

bool recording() { return profiling && planned_nodes_running == 0; }

void record(Node& part, const std::function<void(Record&, bool whole)>& update) {
    auto node = part.shared_from_this();
    while (auto owner = node->owner()) node = std::move(owner);
    auto& profile = immortal<Profile>();
    const std::lock_guard lock(profile.mutex);
    const auto [entry, added] = profile.positions.try_emplace(node.get(), profile.records.size());
    if (added) profile.records.push_back({node});
    update(profile.records[entry->second], node.get() == &part);
}

double seconds_on_host(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Whether there were any.
bool count_copies(Node& node, const Transfers& before) {
    const Transfers now = transfers();
    if (now.to_device == before.to_device && now.to_host == before.to_host) return false;
    record(node, [&](Record& entry, bool /*whole*/) {
        entry.to_device += now.to_device - before.to_device;
        entry.to_host += now.to_host - before.to_host;
        entry.copy_bytes +=
            now.bytes_to_device - before.bytes_to_device + now.bytes_to_host - before.bytes_to_host;
    });
    return true;
}

/// Names are read under the graph's lock, which a plan's other threads must not wait for.
std::string reason(const char* purpose, const Node& node) {
    return logs(LogLevel::memory) ? text(purpose, " ", quote(node.name_unlocked())) : "";
}

}  // namespace

void start_profile() {
    const GraphLock lock(GraphLock::Scope::everything);
    if (profiling.exchange(true)) throw Error("A profile is being taken already.");
}

std::vector<Record> stop_profile() {
    const GraphLock lock(GraphLock::Scope::everything);
    profiling = false;
    auto& profile = immortal<Profile>();
    profile.positions.clear();
    return std::exchange(profile.records, {});
}

bool active() { return profiling.load(std::memory_order_relaxed) || logs(LogLevel::evaluation); }

void fetch(Node& node, const char* purpose, const std::function<void()>& work) {
    const LogReason why(reason(purpose, node));
    const Transfers before = transfers();
    const double seconds = seconds_on_host(work);
    if (recording() && count_copies(node, before))
        record(node, [&](Record& entry, bool /*whole*/) { entry.copy_seconds += seconds; });
}

void compute(Node& node, const Signature& signature, const std::function<void()>& work,
             std::optional<Device> elsewhere) {
    const Device device = elsewhere.value_or(node.device());
    const bool view = node.transformation()->is_view();
    const Transfers before = transfers();
    double seconds = 0;
    {
        const LogReason why(reason("running", node));
        const int planned = node.transformation()->definition() ? 1 : 0;
        planned_nodes_running += planned;
        try {
            const bool on_gpu = device == Device::cuda && !view;
            seconds = on_gpu ? seconds_on_device(work) : seconds_on_host(work);
        } catch (...) {
            planned_nodes_running -= planned;
            throw;
        }
        planned_nodes_running -= planned;
    }
    if (logs(LogLevel::evaluation)) {
        const LogReason none("");
        write_log(text("ran ", quote(node.name_unlocked()), " (", node.declared().kind(), ") on ",
                       to_string(device), " in ", seconds * 1e6, " us"));
    }
    if (!recording()) return;
    count_copies(node, before);
    record(node, [&](Record& entry, bool whole) {
        entry.device = device;
        entry.calls += whole ? 1 : 0;
        entry.seconds += seconds;
        for (const auto* types : {&signature.inputs, &signature.outputs}) {
            for (const Type& type : *types) entry.bytes += view ? 0 : type.bytes();
        }
    });
}

}  // namespace gna::monitor
