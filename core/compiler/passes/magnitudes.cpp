#include "core/compiler/passes/magnitudes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/graph/node.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

template <class T>
std::pair<double, double> extremes_of(const T* values, Index count, Index stride) {
    constexpr T most = std::numeric_limits<T>::max();
    T least = most;
    T greatest = 0;
#pragma omp simd reduction(min : least) reduction(max : greatest)
    for (Index i = 0; i < count; i += stride) {
        const T x = std::abs(values[i]);
        least = std::min(least, x > 0 ? x : most);
        greatest = std::max(greatest, x <= most ? x : 0);
    }
    if (greatest == 0) return {1, 1};
    return {least, greatest};
}

}  // namespace

std::pair<double, double> extremes(const void* memory, DType dtype, Index count, Index stride) {
    return dtype == DType::float32 ? extremes_of(static_cast<const float*>(memory), count, stride)
                                   : extremes_of(static_cast<const double*>(memory), count, stride);
}

double sampled_magnitude(const void* memory, DType dtype, Index count) {
    // An odd stride does not keep to one column of a table whose width is a power of two.
    const Index stride = count <= machine::plans::longest_unsampled
                             ? 1
                             : count / machine::plans::magnitude_samples | 1;
    return std::log10(extremes(memory, dtype, count, stride).second);
}

double WatchedMagnitude::of(const Output& x, bool sampled) {
    const GraphLock lock(x.node());
    x.node().evaluate();
    GpuArray& array = x.node().array(x.index());
    const std::tuple now(x.node().id(), x.index(), array.version());
    if (now == seen_) return magnitude_;
    seen_ = now;
    if (!array.is_valid_on(Device::cpu)) return magnitude_ = 0;
    const void* memory = array.read(Device::cpu);
    return magnitude_ = sampled ? sampled_magnitude(memory, array.dtype(), array.size())
                                : std::log10(extremes(memory, array.dtype(), array.size()).second);
}

}  // namespace gna
