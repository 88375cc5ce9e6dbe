#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "cugna/cuda/cub.hpp"

namespace gna::cuda {
namespace {

/// Stops at 2^31, which as an int is negative. It is associative, as a scan needs.
struct SaturatingSum {
    __host__ __device__ unsigned operator()(unsigned a, unsigned b) const {
        const unsigned long long sum = static_cast<unsigned long long>(a) + b;
        return sum < 0x80000000ULL ? static_cast<unsigned>(sum) : 0x80000000U;
    }
};

/// CUB pads its last tile with unspecified items, so the position is checked.
struct IsKept {
    const int* keep;
    unsigned size;

    __host__ __device__ bool operator()(int i) const {
        return static_cast<unsigned>(i) < size && keep[i] != 0;
    }
};

}  // namespace

cudaError_t cub_scan(void* space, std::size_t& bytes, int* counts, int size, cudaStream_t stream) {
    auto* values = reinterpret_cast<unsigned*>(counts);
    return cub::DeviceScan::ExclusiveScan(space, bytes, values, values, SaturatingSum(), 0U, size,
                                          stream);
}

cudaError_t cub_select(void* space, std::size_t& bytes, const int* keep, int size, int* positions,
                       int* count, cudaStream_t stream) {
    return cub::DeviceSelect::If(space, bytes, thrust::counting_iterator<int>(0), positions, count,
                                 size, IsKept{keep, static_cast<unsigned>(size)}, stream);
}

cudaError_t cub_sort(void* space, std::size_t& bytes, unsigned long long* const* keys,
                     int* const* values, int size, int bits, int& sorted, cudaStream_t stream) {
    cub::DoubleBuffer<unsigned long long> both_keys(keys[0], keys[1]);
    cub::DoubleBuffer<int> both_values(values[0], values[1]);
    const cudaError_t status = cub::DeviceRadixSort::SortPairs(space, bytes, both_keys, both_values,
                                                               size, 0, bits, stream);
    sorted = both_keys.selector;
    return status;
}

}  // namespace gna::cuda
