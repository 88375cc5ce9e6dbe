#include "cugna/pool.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "cugna/backend.hpp"
#include "cugna/gpus.hpp"
#include "cugna/immortal.hpp"

namespace gna {
namespace {

// Sixteen size classes to each doubling waste at most 6%.
Index class_spacing(Index bytes) {
    const auto octave = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
    return std::max<Index>(256, octave / 16);
}

Index class_below(Index bytes) { return bytes - bytes % class_spacing(bytes); }

Index class_above(Index bytes) {
    return bytes == 0 ? class_spacing(0) : class_below(bytes + class_spacing(bytes) - 1);
}

std::string text(Index bytes) { return format_bytes(static_cast<double>(bytes)); }

}  // namespace

std::shared_ptr<void> DevicePool::allocate(Index bytes) {
    const Index size = class_above(std::min(bytes, Index{1} << 62));
    std::shared_ptr<void> taken(take(bytes, size), [pool = shared_from_this(), size](void* block) {
        pool->memory_->before_returning_block();
        pool->give_back(block, size);
    });
    memory_->after_taking_block();
    return taken;
}

void* DevicePool::take(Index bytes, Index size) {
    const std::lock_guard lock(mutex_);
    if (auto cached = cache_.extract(size)) {
        state_.cached -= size;
        state_.used += size;
        return cached.mapped();
    }
    const auto refusal = [&](const std::string& cause) {
        return OutOfMemory("Cannot allocate " + text(bytes) + " of GPU memory: " + cause +
                           ", and arrays hold " + text(state_.used) + ".");
    };
    if (state_.limit > 0) {
        const Index room = state_.limit - state_.used - size;
        if (room < 0) throw refusal("the pool's limit is " + text(state_.limit));
        shrink_cache_to(room);
    }
    void* block = memory_->allocate(size);
    if (block == nullptr && !cache_.empty()) {
        shrink_cache_to(0);
        block = memory_->allocate(size);
    }
    if (block == nullptr) throw refusal("the GPU has " + text(memory_->free_bytes()) + " free");
    state_.used += size;
    return block;
}

void DevicePool::give_back(void* block, Index size) noexcept {
    const std::lock_guard lock(mutex_);
    state_.used -= size;
    state_.cached += size;
    cache_.emplace(size, block);
    if (state_.limit > 0) shrink_cache_to(state_.limit - state_.used);
}

void DevicePool::shrink_cache_to(Index bytes) noexcept {
    while (state_.cached > bytes && !cache_.empty()) {
        const auto largest = cache_.extract(std::prev(cache_.end()));
        memory_->free(largest.mapped());
        state_.cached -= largest.key();
    }
}

Index DevicePool::available_bytes() const {
    const std::lock_guard lock(mutex_);
    Index bytes = memory_->free_bytes() + state_.cached;
    if (state_.limit > 0) bytes = std::min(bytes, state_.limit - state_.used);
    return class_below(std::max<Index>(bytes, 0));
}

PoolState DevicePool::state() const {
    const std::lock_guard lock(mutex_);
    return state_;
}

void DevicePool::set_limit(Index bytes) {
    if (bytes < 0) throw Error("The pool's limit must be a number of bytes, or 0 for none.");
    const std::lock_guard lock(mutex_);
    state_.limit = bytes;
    if (bytes > 0) shrink_cache_to(bytes - state_.used);
}

void DevicePool::release() {
    const std::lock_guard lock(mutex_);
    shrink_cache_to(0);
    memory_->release_pinned();
}

std::span<std::shared_ptr<DevicePool>> all_pools() {
    struct Pools {
        Pools() {
            for (auto& pool : of_gpu) pool = std::make_shared<DevicePool>(backend::device_memory());
        }
        std::array<std::shared_ptr<DevicePool>, max_gpus> of_gpu;
    };
    // Never destroyed: the CUDA runtime may be gone by the time static destructors run.
    return immortal<Pools>().of_gpu;
}

std::shared_ptr<DevicePool>& current_pool() { return all_pools()[current_gpu()]; }

}  // namespace gna
