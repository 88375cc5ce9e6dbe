#include "cugna/kernel.hpp"

#include <array>
#include <atomic>
#include <limits>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "cugna/backend.hpp"
#include "cugna/gpus.hpp"
#include "cugna/immortal.hpp"
#include "cugna/kernel_cache.hpp"
#include "cugna/log.hpp"
#include "cugna/threads.hpp"

namespace gna {

struct Kernel::State {
    explicit State(std::string text) : source(std::move(text)) {}
    ~State();

    const std::string source;
    std::string code;   ///< empty until compiled
    std::string error;  ///< the compiler's log, if it refused the source

    struct Loaded {
        std::atomic<void*> function{nullptr};
        std::atomic<int> allowed_shared_bytes{0};
    };
    std::array<Loaded, max_gpus> on_gpu;

    Loaded& here() { return on_gpu[current_gpu()]; }
};

namespace {

using States = std::vector<std::shared_ptr<Kernel::State>>;

/// The live kernels, by source.
struct Catalogue {
    struct Entry {
        std::weak_ptr<Kernel::State> state;
        bool queued = false;
    };
    std::mutex mutex;
    std::unordered_map<std::string, Entry> entries;
};

struct Compilation {
    std::mutex mutex;  ///< guards `loaded`, and each State's code and error
    States loaded;     ///< kept, so that a source is loaded once in a process
};

States take_queue() {
    auto& catalogue = immortal<Catalogue>();
    const std::lock_guard lock(catalogue.mutex);
    States queue;
    for (auto& [source, entry] : catalogue.entries) {
        if (!std::exchange(entry.queued, false)) continue;
        if (auto state = entry.state.lock()) queue.push_back(std::move(state));
    }
    return queue;
}

/// Errors stay with their kernels, so that a bad source does not fail the launch of a good one.
void compile(const States& states) {
    if (states.empty()) return;
    const std::string identity = backend::compiler_identity();
    const KernelCache cache;
    parallel_for(std::ssize(states), [&](Index index, int) {
        Kernel::State& state = *states[index];
        if (!state.code.empty() || !state.error.empty()) return;
        const std::string key = identity + '\n' + state.source;
        if (auto code = cache.find(key)) {
            state.code = std::move(*code);
            return;
        }
        try {
            if (logs(LogLevel::plan)) write_log("compiling a kernel that is not in the cache");
            state.code = backend::compile(state.source);
            cache.store(key, state.code);
        } catch (const DeviceError& error) {
            state.error = error.what();
        }
    });
}

void load(const std::shared_ptr<Kernel::State>& state) {
    if (!device_info().usable) throw DeviceError("Cannot use the GPU: " + device_info().reason);
    auto& compilation = immortal<Compilation>();
    const std::lock_guard lock(compilation.mutex);
    if (state->here().function != nullptr) return;
    compile(take_queue());
    compile({state});  // it may have left the queue in a pass that was cut short
    if (!state->error.empty()) throw DeviceError(state->error);
    state->here().function = backend::load(state->code);
    compilation.loaded.push_back(state);
}

void allow_shared_memory(Kernel::State& state, int bytes) {
    const std::lock_guard lock(immortal<Compilation>().mutex);
    if (bytes <= state.here().allowed_shared_bytes) return;
    backend::allow_shared_memory(state.here().function, bytes);
    state.here().allowed_shared_bytes = bytes;
}

}  // namespace

Kernel::State::~State() {
    auto& catalogue = immortal<Catalogue>();
    const std::lock_guard lock(catalogue.mutex);
    // Another thread may have put a new State under this source by now.
    const auto entry = catalogue.entries.find(source);
    if (entry != catalogue.entries.end() && entry->second.state.expired()) {
        catalogue.entries.erase(entry);
    }
}

Kernel::Kernel(std::string source) {
    auto& catalogue = immortal<Catalogue>();
    const std::lock_guard lock(catalogue.mutex);
    auto& entry = catalogue.entries[source];
    state_ = entry.state.lock();
    if (!state_) state_ = std::make_shared<State>(std::move(source));
    entry = {state_, true};
}

void Kernel::launch(LaunchShape shape, std::span<void*> arguments) const {
    if (shape.blocks == 0) return;
    if (shape.blocks < 0 || shape.blocks > std::numeric_limits<int>::max()) {
        throw DeviceError("A kernel cannot have " + std::to_string(shape.blocks) + " blocks.");
    }
    const State::Loaded& loaded = state_->here();
    if (loaded.function == nullptr) load(state_);
    if (shape.shared_bytes > loaded.allowed_shared_bytes) {
        allow_shared_memory(*state_, shape.shared_bytes);
    }
    backend::launch(loaded.function, shape, arguments.data());
}

bool can_compile_kernels() { return backend::has_compiler(); }

Index compile_queued_kernels() {
    const std::lock_guard lock(immortal<Compilation>().mutex);
    const States queue = take_queue();
    compile(queue);
    for (const auto& state : queue) {
        if (!state->error.empty()) throw DeviceError(state->error);
    }
    return std::ssize(queue);
}

Index compile_queued_kernels_for(int capability) {
    const States queue = take_queue();
    parallel_for(std::ssize(queue),
                 [&](Index k, int) { backend::compile(queue[k]->source, capability); });
    return std::ssize(queue);
}

void precompile_kernels() {
    const std::lock_guard lock(immortal<Compilation>().mutex);
    if (backend::has_compiler()) compile(take_queue());
}

CapturedGraph::CapturedGraph(const std::function<void()>& work)
    : executable_(backend::capture(work)) {}

void CapturedGraph::replay() const { backend::replay(executable_.get()); }

}  // namespace gna
