#include "cugna/convert.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <optional>

#include "cugna/strided_copy.hpp"

namespace gna {
namespace {

/// In the destination's order, with neighbours that are contiguous on both sides made one.
strided::Dimensions merged(strided::Dimensions dimensions) {
    std::erase_if(dimensions, [](const auto& dimension) { return dimension.size == 1; });
    std::ranges::sort(dimensions, std::greater(),
                      [](const auto& dimension) { return std::abs(dimension.to_stride); });
    strided::Dimensions result;
    for (const auto& inner : dimensions) {
        if (!result.empty() && result.back().from_stride == inner.size * inner.from_stride &&
            result.back().to_stride == inner.size * inner.to_stride) {
            result.back() = {result.back().size * inner.size, inner.from_stride, inner.to_stride};
        } else {
            result.push_back(inner);
        }
    }
    if (result.empty()) result.push_back({1, 1, 1});
    return result;
}

}  // namespace

/// An empty array needs neither copy.
struct Conversion::State {
    std::optional<strided::HostCopy> on_host;
    std::optional<strided::DeviceCopy> on_device;
    std::atomic<int> seen_on_host{0};
};

Conversion::Conversion(Device device, DType from, DType to, std::vector<Dimension> dimensions)
    : state_(std::make_shared<State>()) {
    if (is_integer(from) || is_integer(to)) throw Error("This takes floats, not integers.");
    if (std::ranges::find(dimensions, 0, &Dimension::size) != dimensions.end()) return;
    if (device == Device::cpu) {
        state_->on_host.emplace(from, to, merged(std::move(dimensions)));
    } else {
        state_->on_device.emplace(from, to, merged(std::move(dimensions)));
    }
}

void Conversion::run(const void* from, void* to) {
    State& state = *state_;
    if (state.on_host) {
        state.seen_on_host.store(state.on_host->run(from, to), std::memory_order_relaxed);
    }
    if (state.on_device) state.on_device->run(from, to);
}

void Conversion::check() {
    const State& state = *state_;
    const int seen = state.on_device ? state.on_device->seen() : state.seen_on_host.load();
    if ((seen & strided::overflow) != 0) {
        throw RangeError("a value overflows float32, which ends at 3.4e38.");
    }
    if ((seen & strided::tiny) != 0 && (seen & strided::significant) == 0) {
        throw RangeError("a value underflows float32, which starts at 1.2e-38.");
    }
}

}  // namespace gna
