#include "cugna/cuda/runtime.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "cugna/backend.hpp"
#include "cugna/gpus.hpp"
#include "cugna/immortal.hpp"

namespace gna::cuda {
namespace {

std::atomic<bool> has_started{false};
std::atomic<int> only_gpu{-1};
thread_local cudaStream_t recording = nullptr;
thread_local cudaStream_t own = nullptr;

struct SpareStreams {
    std::mutex mutex;
    std::vector<cudaStream_t> streams;
};

cudaStream_t new_stream() {
    cudaStream_t created = nullptr;
    check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "creating a stream");
    return created;
}

int capability_of(int ordinal) {
    const auto ask = [&](cudaDeviceAttr attribute) {
        int value = 0;
        check(cudaDeviceGetAttribute(&value, attribute, ordinal), "looking at a GPU");
        return value;
    };
    return 10 * ask(cudaDevAttrComputeCapabilityMajor) + ask(cudaDevAttrComputeCapabilityMinor);
}

/// CUDA's numbers of the GPUs that can run the first one's kernels.
std::vector<int> ordinals() {
    if (only_gpu >= 0) return {only_gpu};
    int count = 0;
    check(cudaGetDeviceCount(&count), "counting the GPUs");
    std::vector<int> alike;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        if (capability_of(ordinal) == device_info().capability) alike.push_back(ordinal);
    }
    return alike;
}

struct Context {
    explicit Context(int gpu) {
        const std::vector<int> all = ordinals();
        check(cudaSetDevice(all[gpu % all.size()]), "starting the GPU");
        main_stream = new_stream();
        capture_stream = new_stream();
        check(immortal<Driver>().cuCtxGetCurrent(&handle), "starting the GPU");
        has_started = true;
    }
    CUcontext handle = nullptr;
    cudaStream_t main_stream = nullptr;
    cudaStream_t capture_stream = nullptr;
    std::mutex capture_mutex;

    /// Under `capture_mutex`: the streams of `in_branches`, made at first use, and its one event.
    std::vector<cudaStream_t> branches;
    cudaEvent_t mark = nullptr;

    SpareStreams spare;
};

/// That of this thread's GPU, started at first use and never destroyed.
Context& current_context() {
    struct Contexts {
        std::mutex mutex;
        std::array<std::atomic<Context*>, max_gpus> of_gpu = {};
    };
    auto& contexts = immortal<Contexts>();
    auto& context = contexts.of_gpu[current_gpu()];
    if (context == nullptr) {
        const std::lock_guard lock(contexts.mutex);
        if (context == nullptr) context = new Context(current_gpu());
    }
    return *context;
}

[[noreturn]] void fail(bool out_of_memory, const char* doing, const char* cause) {
    if (out_of_memory) throw OutOfMemory(std::string("Out of GPU memory while ") + doing + ".");
    throw DeviceError(std::string("CUDA failed while ") + doing + ": " + cause + ".");
}

/// Diverts this thread's launches to a stream that records them. The main stream stays open to
/// other threads, and is untouched if the recording fails.
class Recorder {
   public:
    explicit Recorder(Context& context) : lock_(context.capture_mutex) {
        // Relaxed, because loading a kernel or freeing a block does the recording no harm.
        check(cudaStreamBeginCapture(context.capture_stream, cudaStreamCaptureModeRelaxed),
              "starting a capture");
        recording = context.capture_stream;
    }

    ~Recorder() {
        if (recording != nullptr) cudaStreamEndCapture(std::exchange(recording, nullptr), &graph_);
        if (graph_ != nullptr) cudaGraphDestroy(graph_);
        cudaGetLastError();
    }

    cudaGraphExec_t finish() {
        check(cudaStreamEndCapture(std::exchange(recording, nullptr), &graph_), "ending a capture");
        cudaGraphExec_t executable = nullptr;
        check(cudaGraphInstantiateWithFlags(&executable, graph_, 0), "building a graph");
        return executable;
    }

   private:
    std::lock_guard<std::mutex> lock_;
    cudaGraph_t graph_ = nullptr;
};

}  // namespace

void check(cudaError_t status, const char* doing) {
    if (status == cudaSuccess) return;
    cudaGetLastError();  // or a later call would report it again
    fail(status == cudaErrorMemoryAllocation, doing, cudaGetErrorString(status));
}

void check(CUresult status, const char* doing) {
    if (status == CUDA_SUCCESS) return;
    const char* cause = nullptr;
    immortal<Driver>().cuGetErrorString(status, &cause);
    fail(status == CUDA_ERROR_OUT_OF_MEMORY, doing, cause != nullptr ? cause : "unknown error");
}

Active::Active() { enter(); }

Active::Active(std::nothrow_t) noexcept {
    try {
        if (started()) enter();
    } catch (const std::exception&) {
        return;
    }
}

void Active::enter() {
    if (!device_info().usable) throw DeviceError("Cannot use the GPU: " + device_info().reason);
    const Driver& driver = immortal<Driver>();
    check(driver.cuCtxGetCurrent(&outer_), "selecting the GPU");
    try {
        CUcontext ours = current_context().handle;
        switched_ = ours != outer_;
        if (switched_) check(driver.cuCtxSetCurrent(ours), "selecting the GPU");
    } catch (...) {
        driver.cuCtxSetCurrent(outer_);
        throw;
    }
}

Active::~Active() {
    if (switched_) immortal<Driver>().cuCtxSetCurrent(outer_);
}

std::shared_ptr<void> enter_own_stream() {
    const Active active;
    auto& spare = current_context().spare;
    const std::lock_guard lock(spare.mutex);
    if (spare.streams.empty()) spare.streams.push_back(new_stream());
    own = spare.streams.back();
    spare.streams.pop_back();
    return {own, [&spare](cudaStream_t left) {
                const Active leaving(std::nothrow);
                cudaStreamSynchronize(left);
                own = nullptr;
                const std::lock_guard returning(spare.mutex);
                spare.streams.push_back(left);
            }};
}

cudaStream_t thread_stream() { return own; }

cudaStream_t main_stream() { return current_context().main_stream; }

cudaStream_t stream() {
    cudaStream_t shared = main_stream();
    return recording != nullptr ? recording : own != nullptr ? own : shared;
}

cudaStream_t live_stream(const char* doing) {
    if (recording != nullptr) {
        throw DeviceError(std::string("A captured graph has no place for ") + doing + ".");
    }
    return stream();
}

bool started() { return has_started && !device_lost_in_fork(); }

}  // namespace gna::cuda

namespace gna {

void keep_to_gpu(int ordinal) {
    if (ordinal != first_gpu() && cuda::has_started)
        throw DeviceError("gna is already working on another GPU");
    const int before = cuda::only_gpu.exchange(ordinal);
    if (cuda::capability_of(ordinal) == device_info().capability) return;
    cuda::only_gpu = before;
    throw DeviceError("gna has already prepared for a GPU of another kind");
}

int first_gpu() { return std::max(cuda::only_gpu.load(), 0); }

void in_branches(int branches, const std::function<void(int)>& work) {
    cudaStream_t trunk = cuda::recording;
    if (trunk == nullptr) {
        for (int branch = 0; branch < branches; ++branch) work(branch);
        return;
    }
    auto& context = cuda::current_context();
    if (context.mark == nullptr)
        cuda::check(cudaEventCreateWithFlags(&context.mark, cudaEventDisableTiming),
                    "creating an event");
    while (std::ssize(context.branches) < branches - 1)
        context.branches.push_back(cuda::new_stream());
    const auto follow = [&](cudaStream_t later, cudaStream_t earlier) {
        cuda::check(cudaEventRecord(context.mark, earlier), "recording a branch");
        cuda::check(cudaStreamWaitEvent(later, context.mark), "recording a branch");
    };
    for (int branch = 1; branch < branches; ++branch) follow(context.branches[branch - 1], trunk);
    try {
        for (int branch = 0; branch < branches; ++branch) {
            cuda::recording = branch == 0 ? trunk : context.branches[branch - 1];
            work(branch);
        }
    } catch (...) {
        cuda::recording = trunk;
        throw;
    }
    cuda::recording = trunk;
    for (int branch = 1; branch < branches; ++branch) follow(trunk, context.branches[branch - 1]);
}

bool branches_overlap() { return cuda::recording != nullptr; }

void synchronize_all_streams() {
    const cuda::Active active;
    cuda::live_stream("waiting for the GPU");
    // While any stream records, CUDA refuses this wait, and the recording is lost.
    const std::lock_guard lock(cuda::current_context().capture_mutex);
    cuda::check(cudaDeviceSynchronize(), "waiting for the GPU");
}

double seconds_on_device(const std::function<void()>& work) {
    const cuda::Active active;
    using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;
    cudaStream_t stream = cuda::live_stream("timing");
    const auto make = [] {
        cudaEvent_t event = nullptr;
        cuda::check(cudaEventCreate(&event), "creating an event");
        return Event(event, cudaEventDestroy);
    };
    const Event start = make();
    const Event end = make();
    cuda::check(cudaEventRecord(start.get(), stream), "timing");
    work();
    cuda::check(cudaEventRecord(end.get(), stream), "timing");
    cuda::check(cudaEventSynchronize(end.get()), "waiting for the GPU");
    float milliseconds = 0;
    cuda::check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "timing");
    return milliseconds * 1e-3;
}

}  // namespace gna

namespace gna::backend {

using cuda::check;

int count_gpus() { return static_cast<int>(cuda::ordinals().size()); }

void* load(const std::string& code) {
    const cuda::Active active;
    CUmodule module = nullptr;
    check(immortal<cuda::Driver>().cuModuleLoadData(&module, code.c_str()), "loading a kernel");
    return module;
}

void* find_function(void* module, const std::string& name) {
    const cuda::Active active;
    CUfunction function = nullptr;
    check(immortal<cuda::Driver>().cuModuleGetFunction(&function, static_cast<CUmodule>(module),
                                                       name.c_str()),
          "looking for extern \"C\" __global__ void kernel");
    return function;
}

void allow_shared_memory(void* function, int bytes) {
    const cuda::Active active;
    check(immortal<cuda::Driver>().cuFuncSetAttribute(
              static_cast<CUfunction>(function), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              bytes),
          "reserving shared memory for a kernel");
}

void launch(void* function, LaunchShape shape, void** arguments) {
    const cuda::Active active;
    cudaStream_t stream = cuda::stream();
    check(immortal<cuda::Driver>().cuLaunchKernel(
              static_cast<CUfunction>(function), static_cast<unsigned>(shape.blocks), 1, 1,
              shape.threads, 1, 1, shape.shared_bytes, stream, arguments, nullptr),
          "launching a kernel");
}

std::shared_ptr<void> capture(const std::function<void()>& work) {
    const cuda::Active active;
    cuda::live_stream("another capture");
    cuda::Recorder recorder(cuda::current_context());
    work();
    // The result is dropped: a destructor cannot throw, and at exit the runtime may be gone.
    return {recorder.finish(), [](cudaGraphExec_t graph) {
                const cuda::Active freeing(std::nothrow);
                if (!device_lost_in_fork()) cudaGraphExecDestroy(graph);
            }};
}

void replay(void* executable) {
    const cuda::Active active;
    check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(executable),
                          cuda::live_stream("replaying another")),
          "replaying a graph");
}

}  // namespace gna::backend
