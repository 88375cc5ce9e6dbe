#pragma once

#include "core/drivers/streams/stream_worker.hpp"
#include "core/graph/traversal.hpp"

namespace gna {

/// Takes chunks through a graph, several at once, and gives the results in order. Each worker is a
/// thread with a CUDA stream of its own, so one chunk's copies overlap another's kernels. The graph
/// itself is left as it is. One thread at a time calls these functions.
class Stream {
   public:
    /// A source may have an open axis or a fixed shape.
    Stream(const Outputs& outputs, const Outputs& sources, std::optional<Device> device = {});
    ~Stream() { stop(); }
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;

    const StreamProgram& program() const { return program_; }

    /// False once a node behind the outputs was frozen, thawed or switched.
    bool current() const { return revision_.current(); }

    /// Begins a run, with the values that the graph's other sources have now. The workers take the
    /// GPUs in turn. A single worker may use all threads. During a profile only one worker runs.
    void start(int workers, int gpus = 1);

    /// Returns at once. `owner` keeps the memory alive until the chunk's `next`, or `stop`.
    void submit(std::vector<ChunkInput> chunk, std::shared_ptr<void> owner = {});

    /// Waits for the oldest chunk, and gives its results or throws its error.
    std::vector<ChunkResult> next();

    /// Drops the chunks that are left. The workers keep their buffers for the next run.
    void stop() noexcept;

   private:
    struct Run;

    /// Throws if there is none in this process.
    std::shared_ptr<Run> running() const;

    StreamProgram program_;
    Revision revision_;
    std::vector<std::unique_ptr<StreamWorker>> workers_;
    std::shared_ptr<Run> run_;
};

}  // namespace gna
