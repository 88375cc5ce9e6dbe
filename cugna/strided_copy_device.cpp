#include <algorithm>
#include <limits>
#include <sstream>

#include "cugna/memory.hpp"
#include "cugna/strided_copy.hpp"

namespace gna::strided {
namespace {

// Sizes and strides are arguments, so that a few kernels serve all shapes.
constexpr const char* layout_source = R"(
struct Dimension { long long size, from_stride, to_stride; };
struct Layout { Dimension dimensions[rank]; };
)";

// The source is contiguous along the last dimension but one. A block transposes a tile of 32 by 32
// in shared memory, so that both its reads and its writes are of whole lines.
constexpr const char* transposing_body = R"(
extern "C" __global__ void __launch_bounds__(256) kernel(const From* from, To* to, long long, Layout layout, unsigned*, int*) {
    __shared__ From tile[32][33];
    const Dimension rows = layout.dimensions[rank - 2], columns = layout.dimensions[rank - 1];
    unsigned rest = blockIdx.x;
    const unsigned across = (columns.size + 31) / 32, down = (rows.size + 31) / 32;
    const long long column = rest % across * 32LL, row = (rest /= across) % down * 32LL;
    rest /= down;
    for (int d = rank - 3; d >= 0; --d) {
        const unsigned size = layout.dimensions[d].size;
        from += rest % size * layout.dimensions[d].from_stride;
        to += rest % size * layout.dimensions[d].to_stride;
        rest /= size;
    }
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
#pragma unroll
    for (int k = warp; k < warp + 32; k += 8) {
        if (row + lane < rows.size && column + k < columns.size)
            tile[k][lane] = from[(row + lane) * rows.from_stride + (column + k) * columns.from_stride];
    }
    __syncthreads();
#pragma unroll
    for (int k = warp; k < warp + 32; k += 8) {
        if (row + k < rows.size && column + lane < columns.size)
            to[(row + k) * rows.to_stride + (column + lane) * columns.to_stride] = tile[lane][k];
    }
}
)";

constexpr const char* kernel_body = R"(
extern "C" __global__ void kernel(const From* from, To* to, long long count, Layout layout,
                                  unsigned* tally, int* report) {
    constexpr bool narrows = sizeof(To) < sizeof(From);
    unsigned seen = 0;
    for (long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x; i < count;
         i += gridDim.x * (long long)blockDim.x) {
        Counter rest = i;
        long long source = 0, target = 0;
#pragma unroll
        for (int d = rank - 1; d >= 0; --d) {
            const Counter size = layout.dimensions[d].size;
            const long long position = d == 0 ? rest : rest % size;
            rest /= size;
            source += position * layout.dimensions[d].from_stride;
            target += position * layout.dimensions[d].to_stride;
        }
        const From value = from[source];
        to[target] = value;
        if constexpr (narrows) {
            const double size = fabs((double)value);
            if (size >= overflow_from && !isinf(size)) seen |= overflow;
            if (size > 0 && size < tiny_below) seen |= tiny;
            if (size >= significant_from) seen |= significant;
        }
    }
    if constexpr (narrows) {
        seen = (__syncthreads_or(seen & overflow) ? overflow : 0) |
               (__syncthreads_or(seen & tiny) ? tiny : 0) |
               (__syncthreads_or(seen & significant) ? significant : 0);
        // The last block to finish reports, in one write over the bus, and clears the tally.
        if (threadIdx.x == 0) {
            atomicOr(&tally[0], seen);
            __threadfence();
            if (atomicInc(&tally[1], gridDim.x - 1) == gridDim.x - 1) {
                __threadfence();
                *report = atomicExch(&tally[0], 0u);
            }
        }
    }
}
)";

// Elements that repay a transposing kernel: half a tile along each side, and 64 tiles in all.
constexpr Index shortest_transposed_side = 16, fewest_transposed = 1 << 16;

Index count_of(const Dimensions& dimensions) {
    Index count = 1;
    for (const auto& dimension : dimensions) count *= dimension.size;
    return count;
}

/// If a large copy is a transposition, orders the dimensions for `transposing_body` and counts its
/// tiles.
Index arrange_for_transposing(Dimensions& dimensions) {
    const auto rows = std::ranges::find(dimensions, 1, &Conversion::Dimension::from_stride);
    const Index count = count_of(dimensions);
    if (rows >= dimensions.end() - 1 ||
        std::min(rows->size, dimensions.back().size) < shortest_transposed_side ||
        count < fewest_transposed || count > Index(1) << 38)
        return 0;
    const Index height = rows->size;
    const Index width = dimensions.back().size;
    std::rotate(rows, rows + 1, dimensions.end() - 1);
    return count / height / width * ((height + 31) / 32) * ((width + 31) / 32);
}

std::string kernel_source(DType from, DType to, std::size_t rank, Index count, bool transposes) {
    // The GPU divides 32-bit integers several times faster.
    const bool small = count <= std::numeric_limits<int>::max();
    std::ostringstream source;
    source.imbue(std::locale::classic());
    source << "using From = " << cuda_type_name(from) << ";\nusing To = " << cuda_type_name(to)
           << ";\nusing Counter = " << (small ? "unsigned" : "unsigned long long")
           << ";\nconstexpr int rank = " << rank << ", overflow = " << int{overflow}
           << ", tiny = " << int{tiny} << ", significant = " << int{significant} << std::hexfloat
           << ";\nconstexpr double overflow_from = " << overflow_from
           << ", tiny_below = " << tiny_below << ", significant_from = " << significant_from << ";"
           << layout_source << (transposes ? transposing_body : kernel_body);
    return source.str();
}

}  // namespace

DeviceCopy::DeviceCopy(DType from, DType to, const Dimensions& dimensions)
    : narrows_(narrows(from, to)),
      count_(count_of(dimensions)),
      dimensions_(dimensions),
      tiles_(narrows_ ? 0 : arrange_for_transposing(dimensions_)),
      kernel_(kernel_source(from, to, dimensions.size(), count_, tiles_ > 0)) {}

void DeviceCopy::run(const void* from, void* to) {
    if (narrows_ && !seen_) {
        constexpr Index tally_bytes = 2 * sizeof(unsigned);
        tally_ = allocate(Device::cuda, tally_bytes);
        fill_zero(Device::cuda, tally_.get(), tally_bytes);
        seen_.emplace(1);
    }
    void* tally = tally_.get();
    int* report = seen_ ? seen_->data() : nullptr;
    void* arguments[] = {&from, &to, &count_, dimensions_.data(), &tally, &report};
    kernel_.launch(tiles_ > 0 ? LaunchShape{tiles_, 256} : grid_stride_shape(count_), arguments);
}

int DeviceCopy::seen() const {
    if (!seen_) return 0;
    synchronize();
    return *seen_->data();
}

}  // namespace gna::strided
