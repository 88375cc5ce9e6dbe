#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

/// CUB's algorithms, as primitives.hpp describes them. With a null `space` they only set `bytes` to
/// the room that they need there.
namespace gna::cuda {

cudaError_t cub_scan(void* space, std::size_t& bytes, int* counts, int size, cudaStream_t stream);

cudaError_t cub_select(void* space, std::size_t& bytes, const int* keep, int size, int* positions,
                       int* count, cudaStream_t stream);

/// The rows start in the first of each two arrays, and end in the one that `sorted` says.
cudaError_t cub_sort(void* space, std::size_t& bytes, unsigned long long* const* keys,
                     int* const* values, int size, int bits, int& sorted, cudaStream_t stream);

}  // namespace gna::cuda
