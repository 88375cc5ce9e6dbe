#include "cugna/kernel.hpp"

#include <algorithm>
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

/// What one run of the compiler gives: one kernel, or a bundle of them.
struct CompiledProgram {
    explicit CompiledProgram(std::string compiled) : code(std::move(compiled)) {}

    const std::string code;
    std::array<void*, max_gpus> modules = {};
};

struct Kernel::State {
    explicit State(std::string text) : source(std::move(text)) {}
    ~State();

    const std::string source;
    std::shared_ptr<CompiledProgram> program;  ///< null until compiled
    std::string name;                          ///< of the function in that program
    std::string error;                         ///< the compiler's log, if it refused the source

    struct Loaded {
        std::atomic<void*> function{nullptr};
        std::atomic<int> allowed_shared_bytes{0};
    };
    std::array<Loaded, max_gpus> on_gpu;

    Loaded& here() { return on_gpu[current_gpu()]; }
};

namespace {

using States = std::vector<std::shared_ptr<Kernel::State>>;

// NVRTC 13 takes 30 ms to start on a program, largely one thread at a time, and 4 ms more for
// a small kernel. So kernels are compiled in bundles, of at least this much source.
constexpr std::size_t least_bundle_bytes = 8'000;
// A thread takes several bundles beyond this, since a process loads a whole bundle for one kernel.
constexpr std::size_t most_bundle_bytes = 200'000;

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
    std::mutex mutex;  ///< guards `loaded`, and each State's program and error
    States loaded;     ///< kept, so that a source is loaded once in a process
    std::unordered_map<std::string, std::weak_ptr<CompiledProgram>> programs;  ///< by cache key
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

/// On disk, a kernel's entry is its function's name on a line, and then its code or, for a kernel
/// in a bundle, the key of the bundle's entry.
class CachedPrograms {
   public:
    bool find(Kernel::State& state) const {
        const auto entry = cache_.find(identity_ + state.source);
        if (!entry) return false;
        const std::size_t end = entry->find('\n');
        state.name = entry->substr(0, end);
        std::string rest = entry->substr(end + 1);
        state.program = state.name == "kernel" ? std::make_shared<CompiledProgram>(std::move(rest))
                                               : bundle(rest);
        return state.program != nullptr;
    }

    void store(const States& states) const {
        const std::string& code = states[0]->program->code;
        if (states.size() == 1) return store(*states[0], code);
        const std::string key = identity_ + "bundle " + std::to_string(code.size()) + " " +
                                std::to_string(std::hash<std::string>()(code));
        cache_.store(key, code);
        for (const auto& state : states) store(*state, key);
    }

   private:
    void store(const Kernel::State& state, const std::string& rest) const {
        cache_.store(identity_ + state.source, state.name + '\n' + rest);
    }

    std::shared_ptr<CompiledProgram> bundle(const std::string& key) const {
        auto& known = immortal<Compilation>().programs[key];
        auto program = known.lock();
        if (auto code = program ? std::nullopt : cache_.find(key))
            known = program = std::make_shared<CompiledProgram>(std::move(*code));
        return program;
    }

    std::string identity_ = backend::compiler_identity() + '\n';
    KernelCache cache_;
};

/// The kernels of each program: first those that stay alone, then bundles of like length.
std::vector<States> programs_for(States states) {
    std::ranges::sort(states, std::greater(), [](const auto& state) {
        return std::pair(state->source.size(), std::string_view(state->source));
    });
    std::vector<States> programs;
    States bundled;
    std::size_t bytes = 0;
    for (const auto& state : states) {
        if (state->source.starts_with(may_be_bundled)) {
            bundled.push_back(state);
            bytes += state->source.size();
        } else {
            programs.push_back({state});
        }
    }
    const std::size_t threads = can_use_threads() ? thread_count() : 1;
    const std::size_t wanted =
        std::max(std::min(bytes / least_bundle_bytes, threads), bytes / most_bundle_bytes + 1);
    std::vector<std::size_t> lengths(std::min(wanted, bundled.size()));
    const std::size_t first = programs.size();
    programs.resize(first + lengths.size());
    for (const auto& state : bundled) {
        const auto shortest = std::ranges::min_element(lengths);
        *shortest += state->source.size();
        programs[first + (shortest - lengths.begin())].push_back(state);
    }
    return programs;
}

/// Errors stay with their kernels, so that a bad source does not fail the launch of a good one.
void compile_together(const States& states, const CachedPrograms& cache) {
    const bool alone = states.size() == 1;
    std::string source;
    for (std::size_t k = 0; k < states.size(); ++k) {
        const std::string& name = states[k]->name = alone ? "kernel" : "kernel" + std::to_string(k);
        source += alone ? states[k]->source
                        : "#define kernel " + name + "\nnamespace of_" + name + " {\n" +
                              states[k]->source + "\n}\n#undef kernel\n";
    }
    try {
        const auto program = std::make_shared<CompiledProgram>(backend::compile(source));
        for (const auto& state : states) state->program = program;
        cache.store(states);
    } catch (const DeviceError& error) {
        if (alone) {
            states[0]->error = error.what();
        } else {
            for (const auto& state : states) compile_together({state}, cache);
        }
    }
}

void compile(States states) {
    std::erase_if(states,
                  [](const auto& state) { return state->program || !state->error.empty(); });
    if (states.empty()) return;
    const CachedPrograms cache;
    std::erase_if(states, [&](const auto& state) { return cache.find(*state); });
    const std::vector<States> programs = programs_for(states);
    if (!states.empty() && logs(LogLevel::plan)) {
        write_log("compiling kernels that are not in the cache: " + std::to_string(states.size()) +
                  " in " + std::to_string(programs.size()) + " program(s)");
    }
    parallel_for(std::ssize(programs), [&](Index k, int) { compile_together(programs[k], cache); });
}

void load(const std::shared_ptr<Kernel::State>& state) {
    if (!device_info().usable) throw DeviceError("Cannot use the GPU: " + device_info().reason);
    auto& compilation = immortal<Compilation>();
    const std::lock_guard lock(compilation.mutex);
    if (state->here().function != nullptr) return;
    compile(take_queue());
    compile({state});  // it may have left the queue in a pass that was cut short
    if (!state->error.empty()) throw DeviceError(state->error);
    void*& module = state->program->modules[current_gpu()];
    if (module == nullptr) module = backend::load(state->program->code);
    state->here().function = backend::find_function(module, state->name);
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
