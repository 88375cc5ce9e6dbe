#pragma once

#include <optional>
#include <string>

#include "core/graph/locking.hpp"
#include "cugna/types.hpp"

namespace gna {

/// What an embedding program, such as Python, wants a say in. Any hook may be null.
struct HostHooks {
    void (*warn)(const std::string& message) = nullptr;  ///< default: standard error
    bool (*interrupted)() = nullptr;
    void* (*before_wait)() = nullptr;  ///< let go of the host's own lock while waiting for ours
    void (*after_wait)(void* state) = nullptr;
};
HostHooks& host_hooks();

void warn(const std::string& message);

/// Throws Interrupted if the host asks for it. Cheap enough to call at every step of long work.
void poll_interrupt();

/// Where and how new nodes compute.
struct Placement {
    Device device = Device::cpu;
    std::optional<DType> precision = {};  ///< unset: that of the inputs

    /// Nodes made by a rewrite: they are read through a plan and hold no values of their own.
    bool derived = false;

    /// The precision was asked for by name, rather than taken over from other nodes.
    bool pinned = false;
};

/// That of the calling thread.
Placement& current_placement();

class PlacementScope {
   public:
    explicit PlacementScope(Placement placement) : outer_(current_placement()) {
        current_placement() = placement;
    }
    explicit PlacementScope(Device device) : outer_(current_placement()) {
        current_placement().device = device;
    }
    explicit PlacementScope(DType precision) : outer_(current_placement()) {
        current_placement().precision = precision;
        current_placement().pinned = true;
    }
    ~PlacementScope() { current_placement() = outer_; }
    PlacementScope(const PlacementScope&) = delete;
    PlacementScope& operator=(const PlacementScope&) = delete;

   private:
    Placement outer_;
};

}  // namespace gna
