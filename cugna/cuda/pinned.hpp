#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "cugna/types.hpp"

namespace gna::cuda {

/// Keeps pinned host memory for reuse, because pinning is slow and unpinning stalls the device.
class PinnedPool : public std::enable_shared_from_this<PinnedPool> {
   public:
    /// Let go of a block only when no copy to or from it is under way.
    std::shared_ptr<void> allocate(Index bytes);
    void release() noexcept;

   private:
    void shrink_to(Index bytes) noexcept;

    std::mutex mutex_;
    std::multimap<Index, void*> spare_;
    Index spare_bytes_ = 0;
};

}  // namespace gna::cuda
