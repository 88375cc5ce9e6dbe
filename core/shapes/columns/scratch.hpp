#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cugna/device.hpp"

namespace gna {

/// Memory for one run of a step. Once it has grown to fit the largest run, it allocates no more.
class Scratch {
   public:
    explicit Scratch(Device device) : device_(device) {}

    /// The steps that run on one thread take turns, so they share one while any of them holds it.
    static std::shared_ptr<Scratch> of_this_thread(Device device);

    /// Aligned like `allocate`, and valid until `reset`.
    void* take(Index bytes);
    void reset();

    /// Where a kernel leaves a number for the host.
    int* mailbox();

   private:
    Device device_;
    std::vector<std::shared_ptr<void>> blocks_;
    Index capacity_ = 0;  ///< of the last block
    Index used_ = 0;      ///< of that
    Index taken_ = 0;     ///< of all, since the last reset
    std::optional<Flags> mailbox_;
};

}  // namespace gna
