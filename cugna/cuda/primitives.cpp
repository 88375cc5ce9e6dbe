#include "cugna/primitives.hpp"

#include <algorithm>

#include "cugna/cuda/cub.hpp"
#include "cugna/cuda/runtime.hpp"
#include "cugna/memory.hpp"

namespace gna::primitive {
namespace {

template <class Algorithm>
void run(const char* doing, const Borrow& borrow, Algorithm algorithm) {
    const cuda::Active active;
    cudaStream_t stream = cuda::stream();
    cudaGetLastError();  // CUB would report an earlier call's error as its own
    std::size_t bytes = 0;
    cuda::check(algorithm(nullptr, bytes, stream), doing);
    void* space = borrow(std::max<Index>(static_cast<Index>(bytes), 1));
    cuda::check(algorithm(space, bytes, stream), doing);
}

}  // namespace

void scan(int* counts, int size, const Borrow& borrow) {
    run("scanning", borrow, [&](void* space, std::size_t& bytes, cudaStream_t stream) {
        return cuda::cub_scan(space, bytes, counts, size, stream);
    });
}

void select(const int* keep, int size, int* positions, int* count, const Borrow& borrow) {
    run("selecting", borrow, [&](void* space, std::size_t& bytes, cudaStream_t stream) {
        return cuda::cub_select(space, bytes, keep, size, positions, count, stream);
    });
}

void sort(unsigned long long* keys, int* values, int size, int bits, const Borrow& borrow) {
    const Index key_bytes = size * Index{sizeof *keys};
    const Index value_bytes = size * Index{sizeof *values};
    unsigned long long* both_keys[] = {keys, static_cast<unsigned long long*>(borrow(key_bytes))};
    int* both_values[] = {values, static_cast<int*>(borrow(value_bytes))};
    int sorted = 0;
    run("sorting", borrow, [&](void* space, std::size_t& bytes, cudaStream_t stream) {
        return cuda::cub_sort(space, bytes, both_keys, both_values, size, bits, sorted, stream);
    });
    if (sorted == 0) return;
    copy_bytes(Device::cuda, keys, both_keys[1], key_bytes);
    copy_bytes(Device::cuda, values, both_values[1], value_bytes);
}

}  // namespace gna::primitive
