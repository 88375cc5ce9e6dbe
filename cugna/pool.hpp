#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "cugna/device_memory.hpp"
#include "cugna/memory.hpp"

namespace gna {

/// Keeps freed device blocks for the next request of their size class. The main stream orders
/// its work and so reuses them without a wait. A thread with its own stream waits at each end.
class DevicePool : public std::enable_shared_from_this<DevicePool> {
   public:
    explicit DevicePool(std::shared_ptr<DeviceMemory> memory) : memory_(std::move(memory)) {}
    ~DevicePool() { release(); }

    DeviceMemory& memory() const { return *memory_; }

    /// The block keeps the pool alive.
    std::shared_ptr<void> allocate(Index bytes);
    Index available_bytes() const;
    PoolState state() const;
    void set_limit(Index bytes);
    void release();

   private:
    void* take(Index bytes, Index size);
    void give_back(void* block, Index size) noexcept;
    void shrink_cache_to(Index bytes) noexcept;

    std::shared_ptr<DeviceMemory> memory_;
    mutable std::mutex mutex_;
    std::multimap<Index, void*> cache_;
    PoolState state_;
};

/// One for each GPU.
std::span<std::shared_ptr<DevicePool>> all_pools();

/// The pool behind memory.hpp, that of this thread's GPU. Tests replace it, while no other thread
/// uses the device.
std::shared_ptr<DevicePool>& current_pool();

}  // namespace gna
