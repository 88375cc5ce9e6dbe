#include "core/drivers/streams/stream.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "core/graph/monitor.hpp"
#include "cugna/device.hpp"
#include "cugna/gpus.hpp"
#include "cugna/immortal.hpp"
#include "cugna/kernel.hpp"
#include "cugna/memory.hpp"
#include "cugna/threads.hpp"

namespace gna {

/// The workers' threads, and the chunks that they share out.
struct Stream::Run {
    struct Job {
        std::vector<ChunkInput> chunk;
        std::shared_ptr<void> owner;
        std::vector<ChunkResult> results = {};
        std::exception_ptr error = {};
        bool done = false;
    };

    Job* take_job() {
        std::unique_lock lock(mutex);
        submitted.wait(lock, [&] { return stopping || taken < jobs.size(); });
        return stopping ? nullptr : &jobs[taken++];
    }

    void finish(Job& job) {
        std::unique_lock lock(mutex);
        job.done = true;
        const bool awaited = &job == &jobs.front();
        lock.unlock();
        if (awaited) finished.notify_one();
    }

    void serve(StreamWorker& worker, bool uses_gpu, bool alone) {
        std::optional<SingleThreaded> single;
        if (!alone) single.emplace();
        const GpuScope gpu(worker.gpu());
        std::shared_ptr<void> cuda_stream;
        while (Job* job = take_job()) {
            try {
                if (uses_gpu && !cuda_stream) cuda_stream = own_stream();
                job->results = worker.run(job->chunk);
            } catch (...) {
                job->error = std::current_exception();
                cuda_stream
                    .reset();  // which waits, since a copy may still read the worker's buffers
            }
            finish(*job);
        }
    }

    const pid_t process = getpid();
    std::vector<std::thread> threads;

    std::mutex mutex;  ///< guards the rest
    std::condition_variable submitted, finished;
    std::deque<Job> jobs;
    std::size_t taken = 0;  ///< of `jobs`, by workers
    bool stopping = false;
};

Stream::Stream(const Outputs& outputs, const Outputs& sources, std::optional<Device> device)
    : program_(outputs, sources, device), revision_(outputs) {}

void Stream::start(int workers, int gpus) {
    if (workers < 1 || gpus < 1) throw WiringError("A stream needs a worker and a GPU at least.");
    stop();
    const int count = monitor::active() ? 1 : workers;
    {
        const GraphLock lock;
        workers_.resize(std::max<std::size_t>(workers_.size(), count));
        for (int k = 0; k < count; ++k) {
            const int gpu = program_.uses_gpu ? k % gpus : 0;
            if (!workers_[k] || workers_[k]->gpu() != gpu)
                workers_[k] = std::make_unique<StreamWorker>(program_, gpu);
            workers_[k]->refresh();
        }
    }
    if (program_.uses_gpu) {
        precompile_kernels();  // here with all threads, where a worker would have one
        synchronize();
    }
    run_ = std::make_shared<Run>();
    try {
        for (int k = 0; k < count; ++k) {
            run_->threads.emplace_back(&Run::serve, run_.get(), std::ref(*workers_[k]),
                                       program_.uses_gpu, workers == 1);
        }
    } catch (const std::system_error& error) {
        stop();
        throw Error(
            text("Cannot start ", count, " workers (", error.what(), "). Ask for fewer `lanes`."));
    }
}

std::shared_ptr<Stream::Run> Stream::running() const {
    if (!run_) throw Error("The stream is not running.");
    if (run_->process != getpid())
        throw Error("A run of a stream does not survive a fork. Begin another in this process.");
    return run_;
}

void Stream::submit(std::vector<ChunkInput> chunk, std::shared_ptr<void> owner) {
    const auto run = running();
    if (chunk.size() != program_.inputs.size())
        throw WiringError(text("A chunk needs ", program_.inputs.size(), " arrays."));
    for (std::size_t k = 0; k < chunk.size(); ++k) {
        const Type& type = program_.inputs[k].type;
        const Index size = chunk[k].size;
        if (type.is_open() ? size >= 0 && size <= max_rows && size % type.row_size() == 0
                           : size == type.size())
            continue;
        throw WiringError(text(quote(program_.inputs[k].node->name()), ", with axes ",
                               to_string(type.axes), ", cannot take ", size, " values at once."));
    }
    {
        const std::lock_guard lock(run->mutex);
        run->jobs.push_back({std::move(chunk), std::move(owner)});
    }
    run->submitted.notify_one();
}

std::vector<ChunkResult> Stream::next() {
    const auto run = running();
    std::unique_lock lock(run->mutex);
    if (run->jobs.empty()) throw Error("The stream has no chunk under way.");
    const auto is_done = [&] { return run->jobs.front().done; };
    while (!run->finished.wait_for(lock, std::chrono::milliseconds(50), is_done)) {
        if (run->stopping) throw Error("The stream was stopped.");
        lock.unlock();
        poll_interrupt();
        lock.lock();
    }
    Run::Job job = std::move(run->jobs.front());
    run->jobs.pop_front();
    --run->taken;
    lock.unlock();
    if (job.error) std::rethrow_exception(job.error);
    return std::move(job.results);
}

void Stream::stop() noexcept {
    const auto run = std::exchange(run_, nullptr);
    if (!run) return;
    if (run->process != getpid()) {
        // A forked child has none of the threads, so it abandons all that they were using.
        immortal<std::vector<std::shared_ptr<Run>>>().push_back(run);
        auto& abandoned = immortal<std::vector<std::unique_ptr<StreamWorker>>>();
        std::ranges::move(workers_, std::back_inserter(abandoned));
        workers_.clear();
        return;
    }
    {
        const std::lock_guard lock(run->mutex);
        run->stopping = true;
    }
    run->submitted.notify_all();
    // A worker may need the host's lock to finish its chunk.
    const HostHooks& hooks = host_hooks();
    void* state = hooks.before_wait ? hooks.before_wait() : nullptr;
    for (std::thread& thread : run->threads) thread.join();
    if (hooks.after_wait) hooks.after_wait(state);
}

}  // namespace gna
