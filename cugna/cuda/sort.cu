#include <cub/device/device_radix_sort.cuh>

#include "cugna/cuda/cub.hpp"

namespace gna::cuda {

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
