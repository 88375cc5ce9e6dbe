#pragma once

#include <memory>
#include <span>
#include <type_traits>

#include "cugna/types.hpp"

namespace gna {

/// A flat array with a host copy and a device copy. Each is allocated when first asked for, and
/// copied only when its side asks and is stale.
class GpuArray {
   public:
    /// Which side was written last.
    enum class Location : std::uint8_t {
        NotInitialized,   ///< no size yet
        InitializedOnly,  ///< has a size, was never written
        Host,
        Device,
        NoData,   ///< its memory was released
        Crashed,  ///< an allocation failed; a successful write recovers
    };
    enum class SyncState : std::uint8_t { Synchronized, Unsynchronized, SyncFailed };

    GpuArray() = default;
    explicit GpuArray(Index size, DType dtype = DType::float64);
    explicit GpuArray(std::span<const double> values);  ///< copied to the host side
    explicit GpuArray(std::span<const float> values);
    GpuArray(GpuArray&&) noexcept;
    GpuArray& operator=(GpuArray&&) noexcept;
    GpuArray(const GpuArray&) = delete;
    GpuArray& operator=(const GpuArray&) = delete;
    ~GpuArray();

    Index size() const { return size_; }
    DType dtype() const { return dtype_; }
    Index bytes() const { return size_ * size_of(dtype_); }
    Location location() const { return location_; }
    SyncState sync_state() const { return sync_state_; }

    /// Changes whenever the values may have.
    Index version() const { return version_; }

    /// Forget the values and take another size. The memory only ever grows.
    void resize(Index size);

    /// The values on `side`, copied there if stale. Throws if the array holds none.
    const void* read(Device side);

    /// Memory on `side` that the caller overwrites whole; the other side becomes stale. The address
    /// stays the same from call to call, unless `share` handed it out and it is still held.
    void* write(Device side);

    /// Like `write`, but the memory holds the present values.
    void* modify(Device side);

    /// The host values, valid until the next write. Throws unless T is the array's precision.
    template <class T>
    std::span<const T> values() {
        static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>);
        require_dtype(std::is_same_v<T, float> ? DType::float32 : DType::float64);
        return {static_cast<const T*>(read(Device::cpu)), static_cast<std::size_t>(size_)};
    }

    /// Whether `read(side)` needs no copy.
    bool is_valid_on(Device side) const {
        return location_ == (side == Device::cpu ? Location::Host : Location::Device) ||
               sync_state_ == SyncState::Synchronized;
    }

    /// The values on `side`, which never change while the returned pointer is held.
    std::shared_ptr<const void> share(Device side = Device::cpu);

    /// Take memory that belongs to someone else as the values. It is never written to.
    void borrow(Device side, const std::shared_ptr<const void>& memory);

    /// Bring the stale side up to date.
    void sync();

    /// Give both copies back.
    void release();

   private:
    std::shared_ptr<void>& buffer(Device side) { return side == Device::cpu ? host_ : device_; }
    bool can_overwrite(Device side);
    void allocate_own(Device side);
    void replace_buffer(Device side);
    void refresh(Device side);
    void require_dtype(DType dtype) const;

    Index size_ = 0;
    Index capacity_ = 0;  ///< in bytes, of each buffer that is its own
    Index version_ = 0;
    DType dtype_ = DType::float64;
    Location location_ = Location::NotInitialized;
    SyncState sync_state_ = SyncState::Unsynchronized;
    std::shared_ptr<void> host_;
    std::shared_ptr<void> device_;
    std::shared_ptr<void> borrowed_;  ///< a second holder, so that the memory counts as shared
};

}  // namespace gna
