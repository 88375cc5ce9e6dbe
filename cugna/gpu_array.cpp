#include "cugna/gpu_array.hpp"

#include <atomic>
#include <limits>
#include <utility>

#include "cugna/memory.hpp"

namespace gna {
namespace {

using Location = GpuArray::Location;

[[noreturn]] void throw_no_values(Location location) {
    throw Error(std::string("The array holds no values: ") +
                (location == Location::NotInitialized    ? "it has no size yet."
                 : location == Location::InitializedOnly ? "it was never written."
                 : location == Location::NoData          ? "its memory was released."
                                                         : "its allocation failed."));
}

}  // namespace

GpuArray::GpuArray(Index size, DType dtype)
    : size_(size), dtype_(dtype), location_(Location::InitializedOnly) {
    if (size < 0) throw Error("An array cannot have " + std::to_string(size) + " elements.");
    if (size > std::numeric_limits<Index>::max() / size_of(dtype)) {
        throw OutOfMemory("No memory can hold " + std::to_string(size) + " elements.");
    }
    capacity_ = bytes();
}

GpuArray::GpuArray(std::span<const double> values) : GpuArray(std::ssize(values), DType::float64) {
    copy_bytes(Device::cpu, write(Device::cpu), values.data(), bytes());
}

GpuArray::GpuArray(std::span<const float> values) : GpuArray(std::ssize(values), DType::float32) {
    copy_bytes(Device::cpu, write(Device::cpu), values.data(), bytes());
}

GpuArray::GpuArray(GpuArray&& other) noexcept { *this = std::move(other); }

GpuArray& GpuArray::operator=(GpuArray&& other) noexcept {
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    ++version_;
    dtype_ = other.dtype_;
    location_ = std::exchange(other.location_, Location::NotInitialized);
    sync_state_ = std::exchange(other.sync_state_, SyncState::Unsynchronized);
    host_ = std::move(other.host_);
    device_ = std::move(other.device_);
    borrowed_ = std::move(other.borrowed_);
    return *this;
}

GpuArray::~GpuArray() = default;

void GpuArray::resize(Index size) {
    size_ = size;
    if (bytes() > capacity_) {
        release();
        // Room to spare, so that lengths that scatter soon stop allocating.
        capacity_ = bytes() + bytes() / 4;
    }
    ++version_;
    location_ = Location::InitializedOnly;
    sync_state_ = SyncState::Unsynchronized;
}

const void* GpuArray::read(Device side) {
    if (!is_valid_on(side)) [[unlikely]] {
        refresh(side);
    }
    return buffer(side).get();
}

void* GpuArray::write(Device side) {
    if (!can_overwrite(side)) [[unlikely]] {
        replace_buffer(side);
    }
    ++version_;
    location_ = side == Device::cpu ? Location::Host : Location::Device;
    sync_state_ = SyncState::Unsynchronized;
    return buffer(side).get();
}

void* GpuArray::modify(Device side) {
    const void* values = read(side);
    if (!can_overwrite(side)) {
        auto own = allocate(side, capacity_);
        copy_bytes(side, own.get(), values, bytes());
        buffer(side) = std::move(own);
    }
    return write(side);
}

std::shared_ptr<const void> GpuArray::share(Device side) {
    read(side);
    return buffer(side);
}

void GpuArray::borrow(Device side, const std::shared_ptr<const void>& memory) {
    if (location_ == Location::NotInitialized) throw_no_values(location_);
    for (auto* own : {&host_, &device_}) {
        if (*own == borrowed_) own->reset();
    }
    buffer(side) = borrowed_ = std::const_pointer_cast<void>(memory);
    ++version_;
    location_ = side == Device::cpu ? Location::Host : Location::Device;
    sync_state_ = SyncState::Unsynchronized;
}

void GpuArray::sync() { read(location_ == Location::Device ? Device::cpu : Device::cuda); }

void GpuArray::release() {
    host_.reset();
    device_.reset();
    borrowed_.reset();
    if (location_ != Location::NotInitialized) location_ = Location::NoData;
    sync_state_ = SyncState::Unsynchronized;
}

bool GpuArray::can_overwrite(Device side) {
    const bool alone = buffer(side).use_count() == 1;
    // Orders our writes after the reads of a thread that has just let go of the buffer.
    std::atomic_thread_fence(std::memory_order_acquire);
    return alone;
}

void GpuArray::allocate_own(Device side) {
    buffer(side) = allocate(side, capacity_);
    if (borrowed_ != host_ && borrowed_ != device_) borrowed_.reset();
}

void GpuArray::replace_buffer(Device side) {
    if (location_ == Location::NotInitialized) throw_no_values(location_);
    try {
        allocate_own(side);
    } catch (...) {
        location_ = Location::Crashed;
        sync_state_ = SyncState::Unsynchronized;
        throw;
    }
}

void GpuArray::refresh(Device side) {
    if (location_ != Location::Host && location_ != Location::Device) {
        if (size_ > 0) throw_no_values(location_);
        write(side);
        return;
    }
    // Stands if the allocation or the copy throws. The other side keeps the values.
    sync_state_ = SyncState::SyncFailed;
    if (!can_overwrite(side)) allocate_own(side);
    if (side == Device::cpu) {
        download(host_.get(), device_.get(), bytes());
    } else {
        upload(device_.get(), host_.get(), bytes());
    }
    sync_state_ = SyncState::Synchronized;
}

void GpuArray::require_dtype(DType dtype) const {
    if (dtype != dtype_) {
        throw Error(std::string("The array is ") + to_string(dtype_) + ", not " + to_string(dtype) +
                    ".");
    }
}

}  // namespace gna
