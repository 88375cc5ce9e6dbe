#pragma once

#include <memory>

#include "cugna/types.hpp"

namespace gna {

/// Uninitialised memory, aligned to at least 64 bytes and never null. Device memory comes from
/// the pool. Throws OutOfMemory.
std::shared_ptr<void> allocate(Device device, Index bytes);

/// The most that `allocate` could still provide: within the pool's cap on the device, and within
/// the process's limits on the host.
Index available_bytes(Device device);

/// Copies in the order of the main stream. Both return when the host memory may be used again.
void upload(void* device, const void* host, Index bytes);
void download(void* host, const void* device, Index bytes);

/// Host memory that the bus reads and writes directly. It is kept for reuse once let go of.
std::shared_ptr<void> allocate_pinned(Index bytes);

/// Whoever allocated it.
bool is_pinned(const void* host);

/// These return at once. Leave the pinned memory alone until after `synchronize`.
void start_upload(void* device, const void* pinned, Index bytes);
void start_download(void* pinned, const void* device, Index bytes);

/// While the result is held, this thread has a stream of its own in place of the main one. The
/// same thread must let go of it.
std::shared_ptr<void> own_stream();

/// Copy within one device, between ranges that do not overlap; ordered like `fill_zero`.
void copy_bytes(Device device, void* to, const void* from, Index bytes);

/// Zero `bytes`; on the device, in the order of the main stream and within a captured graph too.
void fill_zero(Device device, void* memory, Index bytes);

/// Host-device copies made so far by this process.
struct Transfers {
    Index to_device = 0;
    Index to_host = 0;
    Index bytes_to_device = 0;
    Index bytes_to_host = 0;
};
Transfers transfers();

struct PoolState {
    Index used = 0;    ///< bytes in live arrays
    Index cached = 0;  ///< bytes kept for reuse
    Index limit = 0;   ///< cap on their sum; 0 for none
};
PoolState pool_state();
void set_pool_limit(Index bytes);

/// Return the cached blocks to the driver.
void release_pool();

}  // namespace gna
