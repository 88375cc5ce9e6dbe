#include "core/drivers/stream.hpp"

#include <algorithm>
#include <chrono>

#include "core/graph/monitor.hpp"
#include "cugna/cards.hpp"
#include "cugna/device.hpp"
#include "cugna/kernel.hpp"
#include "cugna/memory.hpp"
#include "cugna/threads.hpp"

namespace gna {

Stream::Stream(const Outputs& outputs, const Outputs& sources, std::optional<Device> device)
    : program_(outputs, sources, device), revision_(outputs) {}

void Stream::start(int lanes, int cards) {
    if (lanes < 1 || cards < 1) throw WiringError("A stream needs a lane and a card at least.");
    stop();
    const int running = monitor::active() ? 1 : lanes;
    {
        const GraphLock lock;
        lanes_.resize(std::max<std::size_t>(lanes_.size(), running));
        for (int k = 0; k < running; ++k) {
            const int card = program_.uses_gpu ? k % cards : 0;
            if (!lanes_[k] || lanes_[k]->card() != card)
                lanes_[k] = std::make_unique<StreamLane>(program_, card);
            lanes_[k]->refresh();
        }
    }
    if (program_.uses_gpu) {
        precompile_kernels();  // here with all threads, where a lane would have one
        synchronize();
    }
    try {
        for (int k = 0; k < running; ++k)
            threads_.emplace_back(
                [this, lane = lanes_[k].get(), lanes] { serve(*lane, lanes == 1); });
    } catch (const std::system_error& error) {
        stop();
        throw Error(text("Cannot start ", running, " lanes (", error.what(), "). Ask for fewer."));
    }
}

void Stream::submit(std::vector<ChunkInput> chunk, std::shared_ptr<void> owner) {
    if (threads_.empty()) throw Error("The stream is not running.");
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
        const std::lock_guard lock(mutex_);
        jobs_.push_back({std::move(chunk), std::move(owner)});
    }
    submitted_.notify_one();
}

std::vector<ChunkResult> Stream::next() {
    std::unique_lock lock(mutex_);
    if (jobs_.empty()) throw Error("The stream has no chunk under way.");
    const auto is_done = [&] { return jobs_.front().done; };
    while (!finished_.wait_for(lock, std::chrono::milliseconds(50), is_done)) {
        lock.unlock();
        poll_interrupt();
        lock.lock();
    }
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    --taken_;
    lock.unlock();
    if (job.error) std::rethrow_exception(job.error);
    return std::move(job.results);
}

void Stream::stop() noexcept {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    submitted_.notify_all();
    if (!threads_.empty()) {
        // A lane may need the host's lock to finish its chunk.
        const HostHooks& hooks = host_hooks();
        void* state = hooks.before_wait ? hooks.before_wait() : nullptr;
        for (std::thread& thread : threads_) thread.join();
        if (hooks.after_wait) hooks.after_wait(state);
    }
    threads_.clear();
    jobs_.clear();
    taken_ = 0;
    stopping_ = false;
}

Stream::Job* Stream::take_job() {
    std::unique_lock lock(mutex_);
    submitted_.wait(lock, [&] { return stopping_ || taken_ < jobs_.size(); });
    return stopping_ ? nullptr : &jobs_[taken_++];
}

void Stream::serve(StreamLane& lane, bool alone) {
    std::optional<SingleThreaded> single;
    if (!alone) single.emplace();
    std::optional<CardScope> card;
    std::shared_ptr<void> cuda_stream;
    while (Job* job = take_job()) {
        try {
            if (!card) card.emplace(lane.card());
            if (program_.uses_gpu && !cuda_stream) cuda_stream = own_stream();
            job->results = lane.run(job->chunk);
        } catch (...) {
            job->error = std::current_exception();
            cuda_stream.reset();  // which waits, since a copy may still read the lane's buffers
        }
        bool awaited = false;
        {
            const std::lock_guard lock(mutex_);
            job->done = true;
            awaited = job == &jobs_.front();
        }
        if (awaited) finished_.notify_one();
    }
}

}  // namespace gna
