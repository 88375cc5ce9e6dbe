#include "core/shapes/columns/scratch.hpp"

#include <algorithm>
#include <utility>

#include "cugna/memory.hpp"

namespace gna {

std::shared_ptr<Scratch> Scratch::of_this_thread(Device device) {
    thread_local std::weak_ptr<Scratch> known[2];
    auto scratch = known[static_cast<int>(device)].lock();
    if (!scratch) known[static_cast<int>(device)] = scratch = std::make_shared<Scratch>(device);
    return scratch;
}

void* Scratch::take(Index bytes) {
    constexpr Index alignment = 256;
    bytes = (std::max<Index>(bytes, 1) + alignment - 1) / alignment * alignment;
#ifdef __SANITIZE_ADDRESS__  // which sees an overrun only at the end of an allocation
    return blocks_.emplace_back(allocate(device_, bytes)).get();
#endif
    if (blocks_.empty() || used_ + bytes > capacity_) {
        const Index size = blocks_.empty() ? std::max(bytes, capacity_) : bytes;
        blocks_.push_back(allocate(device_, size));
        capacity_ = size;
        used_ = 0;
    }
    taken_ += bytes;
    return static_cast<char*>(blocks_.back().get()) + std::exchange(used_, used_ + bytes);
}

void Scratch::reset() {
    if (blocks_.size() > 1) {
        blocks_.clear();
        capacity_ = taken_ + taken_ / 4;
    }
    used_ = taken_ = 0;
}

int* Scratch::mailbox() {
    if (!mailbox_) mailbox_.emplace(1);
    return mailbox_->data();
}

}  // namespace gna
