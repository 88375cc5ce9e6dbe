#include "cugna/cuda/pinned.hpp"

#include "cugna/cuda/runtime.hpp"
#include "cugna/device.hpp"

namespace gna::cuda {
namespace {

// Pinning is slow, so blocks are whole granules of bytes, and freed ones are kept for reuse.
constexpr Index granule = 256 << 10;
constexpr Index most_spare_bytes = Index{4} << 30;

}  // namespace

std::shared_ptr<void> PinnedPool::allocate(Index bytes) {
    const Active active;
    void* memory = nullptr;
    Index size = (bytes + bytes / 8 + granule) / granule * granule;
    {
        const std::lock_guard lock(mutex_);
        if (const auto spare = spare_.lower_bound(bytes); spare != spare_.end()) {
            size = spare->first;
            memory = spare->second;
            spare_bytes_ -= size;
            spare_.erase(spare);
        }
    }
    if (!memory) check(cudaHostAlloc(&memory, size, cudaHostAllocDefault), "pinning host memory");
    return {memory, [self = shared_from_this(), size](void* block) {
                if (device_lost_in_fork()) return;
                const std::lock_guard lock(self->mutex_);
                self->spare_.emplace(size, block);
                self->spare_bytes_ += size;
                self->shrink_to(most_spare_bytes);
            }};
}

void PinnedPool::release() noexcept {
    if (device_lost_in_fork()) return;
    const std::lock_guard lock(mutex_);
    shrink_to(0);
}

void PinnedPool::shrink_to(Index bytes) noexcept {
    while (spare_bytes_ > bytes) {
        const Active active(std::nothrow);
        const auto smallest = spare_.extract(spare_.begin());
        cudaFreeHost(smallest.mapped());
        spare_bytes_ -= smallest.key();
    }
}

}  // namespace gna::cuda
