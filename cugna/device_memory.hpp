#pragma once

#include <memory>

#include "cugna/types.hpp"

namespace gna {

/// The seam between arrays and the CUDA runtime, behind which tests put host memory.
class DeviceMemory {
   public:
    virtual ~DeviceMemory() = default;

    /// Null when there is no room.
    virtual void* allocate(Index bytes) = 0;
    virtual void free(void* memory) noexcept = 0;
    virtual Index free_bytes() = 0;

    /// Zeroed host memory that kernels can address.
    virtual std::shared_ptr<void> allocate_mapped(Index bytes) = 0;

    virtual void upload(void* device, const void* host, Index bytes) = 0;
    virtual void download(void* host, const void* device, Index bytes) = 0;
    virtual void copy(void* to, const void* from, Index bytes) = 0;
    virtual void fill_zero(void* memory, Index bytes) = 0;
    virtual void synchronize() = 0;

    // The rest is for threads with streams of their own. memory.hpp says what it does.

    virtual std::shared_ptr<void> own_stream() { return {}; }
    virtual std::shared_ptr<void> allocate_pinned(Index bytes) { return allocate_mapped(bytes); }
    virtual bool is_pinned(const void* /*host*/) { return false; }
    virtual void release_pinned() noexcept {}
    virtual void start_upload(void* device, const void* pinned, Index bytes) {
        upload(device, pinned, bytes);
    }
    virtual void start_download(void* pinned, const void* device, Index bytes) {
        download(pinned, device, bytes);
    }

    /// A thread with its own stream waits for the main one, which may still use a cached block.
    virtual void after_taking_block() {}

    /// It also waits for its own stream before others may have a block.
    virtual void before_returning_block() noexcept {}
};

}  // namespace gna
