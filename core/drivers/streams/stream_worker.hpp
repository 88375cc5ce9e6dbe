#pragma once

#include "core/drivers/streams/stream_program.hpp"

namespace gna {

/// One array of a chunk, row by row in host memory that stays as it is until the chunk is done.
struct ChunkInput {
    const void* data;
    Index size;  ///< in elements
};

struct ChunkResult {
    Type type;  ///< with an open axis closed
    std::shared_ptr<const void> memory;
};

/// The calls and buffers to take one chunk at a time through a program. Once they have grown to fit
/// the chunks, it allocates nothing. Only `run` may be called without the graph's lock.
class StreamWorker {
   public:
    /// `gpu` is the GPU that it runs on, if it needs one.
    StreamWorker(const StreamProgram& program, int gpu);

    int gpu() const { return gpu_; }

    /// Takes the present values of what does not depend on the chunk.
    void refresh();

    /// What the GPU reads goes up in one copy, and what it wrote comes down in one.
    std::vector<ChunkResult> run(const std::vector<ChunkInput>& chunk);

   private:
    struct Buffer {
        std::shared_ptr<void> memory;
        Index capacity = 0;
    };
    enum class Kind : std::uint8_t { host, pinned, device };

    char* reserve(Buffer& buffer, Kind kind, Index bytes) const;
    void load(const std::vector<ChunkInput>& chunk);
    void execute(std::size_t index);
    void compute(std::size_t index);
    std::vector<ChunkResult> unload();
    Buffer* free_block();

    const StreamProgram& program_;
    int gpu_;
    std::vector<GpuArray> arrays_;
    std::vector<std::unique_ptr<Call>> calls_;
    std::vector<const void*> fixed_memory_;

    Buffer staged_;    ///< pinned: the inputs, end to end
    Buffer uploaded_;  ///< the same on the GPU
    Buffer packed_;    ///< the results there
    Buffer landing_;   ///< pinned: the results, when the caller still holds all of `blocks_`

    /// Results are handed out in these, and one is used again once its results are let go of.
    std::array<Buffer, 4> blocks_;

    std::vector<GpuArray*> operands_;
    std::vector<const void*> read_;
    std::vector<void*> written_;
};

}  // namespace gna
