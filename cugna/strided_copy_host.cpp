#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "cugna/strided_copy.hpp"
#include "cugna/threads.hpp"

namespace gna::strided {
namespace {

using Dimension = Conversion::Dimension;
using Contiguous = std::integral_constant<Index, 1>;
using Repeated = std::integral_constant<Index, 0>;

constexpr Index elements_per_task = 1 << 15;  // that repay waking a thread
// Elements of a transposed tile and of its rows. In float64, both sides fill a 32 kB cache.
constexpr Index transposed_tile = 2048, transposed_row = 32;
// Elements of a row: fewer do not repay a loop of their own, or a call of memcpy.
constexpr Index shortest_loop = 8, shortest_memcpy = 32;

Index pieces(Index size, Index piece) { return (size + piece - 1) / piece; }

/// A stride given as a constant lets the compiler vectorise the inner loop.
template <class From, class To, class FromStride, class ToStride>
int copy_rows(const From* from, To* to, Dimension rows, Index columns, FromStride from_stride,
              ToStride to_stride) {
    std::int64_t seen = 0;  // as wide as a double, to share its vector lanes
    for (Index row = 0; row < rows.size; ++row) {
        const From* __restrict source = from + row * rows.from_stride;
        To* __restrict target = to + row * rows.to_stride;
        for (Index column = 0; column < columns; ++column) {
            const From value = source[column * from_stride];
            target[column * to_stride] = static_cast<To>(value);
            if constexpr (sizeof(To) < sizeof(From)) {
                const double size = std::abs(value);
                const bool finite = size < std::numeric_limits<double>::infinity();
                seen |= (size >= overflow_from && finite ? std::int64_t{overflow} : 0) |
                        (size > 0 && size < tiny_below ? std::int64_t{tiny} : 0) |
                        (size >= significant_from ? std::int64_t{significant} : 0);
            }
        }
    }
    return static_cast<int>(seen);
}

template <class From, class To>
int copy_tile(const From* from, To* to, Dimension rows, Dimension columns) {
    if (columns.to_stride != 1) {
        return copy_rows(from, to, rows, columns.size, columns.from_stride, columns.to_stride);
    }
    if (columns.from_stride == 0) {
        return copy_rows(from, to, rows, columns.size, Repeated(), Contiguous());
    }
    if (columns.from_stride != 1) {
        return copy_rows(from, to, rows, columns.size, columns.from_stride, Contiguous());
    }
    if (std::is_same_v<From, To> && columns.size >= shortest_memcpy) {
        for (Index row = 0; row < rows.size; ++row) {
            std::memcpy(to + row * rows.to_stride, from + row * rows.from_stride,
                        columns.size * sizeof(To));
        }
        return 0;
    }
    return copy_rows(from, to, rows, columns.size, Contiguous(), Contiguous());
}

}  // namespace

HostCopy::HostCopy(DType from, DType to, Dimensions dimensions) : loops_(std::move(dimensions)) {
    if (from == DType::float64) {
        copy_tiles_ = to == from ? &HostCopy::copy_tiles<double, double>
                                 : &HostCopy::copy_tiles<double, float>;
    } else {
        copy_tiles_ =
            to == from ? &HostCopy::copy_tiles<float, float> : &HostCopy::copy_tiles<float, double>;
    }

    columns_ = loops_.back();
    loops_.pop_back();
    // In a transposition, rows follow the source's memory and columns the destination's, in tiles
    // that keep the cache lines of both.
    const auto stride_of = [](const Dimension& dimension) {
        return dimension.from_stride == 0 ? std::numeric_limits<Index>::max()
                                          : std::abs(dimension.from_stride);
    };
    const auto densest = std::ranges::min_element(loops_, {}, stride_of);
    const bool transposes =
        densest != loops_.end() && stride_of(*densest) < std::abs(columns_.from_stride);
    if (!loops_.empty()) {
        const auto chosen = transposes ? densest : std::prev(loops_.end());
        rows_ = *chosen;
        loops_.erase(chosen);
    }
    const bool swapped = columns_.size < shortest_loop && rows_.size > columns_.size;
    if (swapped) std::swap(rows_, columns_);

    const Index tile = transposes || swapped ? transposed_tile : elements_per_task;
    const Index width = swapped ? tile / rows_.size : transposes ? transposed_row : tile;
    tile_columns_ = std::min(columns_.size, width);
    tile_rows_ = std::min(rows_.size, tile / tile_columns_);
    for (const auto& [dimension, length] :
         {std::pair(rows_, tile_rows_), std::pair(columns_, tile_columns_)}) {
        loops_.push_back({pieces(dimension.size, length), dimension.from_stride * length,
                          dimension.to_stride * length});
    }
    for (const Dimension& loop : loops_) tiles_ *= loop.size;
}

template <class From, class To>
int HostCopy::copy_tiles(const void* from, void* to, Index begin, Index end) const {
    // Outer dimensions have two elements or more, so an Index cannot count more of them than this.
    std::array<Index, 66> position;
    const Index rank = std::ssize(loops_);
    Index source = 0, target = 0;
    for (Index d = rank - 1, rest = begin; d >= 0; --d) {
        position[d] = rest == 0 ? 0 : rest % loops_[d].size;
        if (rest != 0) rest /= loops_[d].size;
        source += position[d] * loops_[d].from_stride;
        target += position[d] * loops_[d].to_stride;
    }

    int seen = 0;
    Dimension rows = rows_, columns = columns_;
    for (Index tile = begin; tile < end; ++tile) {
        rows.size = std::min(tile_rows_, rows_.size - position[rank - 2] * tile_rows_);
        columns.size = std::min(tile_columns_, columns_.size - position[rank - 1] * tile_columns_);
        seen |= copy_tile(static_cast<const From*>(from) + source, static_cast<To*>(to) + target,
                          rows, columns);
        for (Index d = rank - 1; d >= 0; --d) {
            const bool wraps = position[d] + 1 == loops_[d].size;
            const Index move = wraps ? -position[d] : 1;
            position[d] += move;
            source += move * loops_[d].from_stride;
            target += move * loops_[d].to_stride;
            if (!wraps) break;
        }
    }
    return seen;
}

int HostCopy::run(const void* from, void* to) const {
    const Index tile = tile_rows_ * tile_columns_;
    if (tiles_ * tile < 4 * elements_per_task) return (this->*copy_tiles_)(from, to, 0, tiles_);

    const Index share = pieces(elements_per_task, tile);
    std::atomic<int> seen{0};
    parallel_for(pieces(tiles_, share), [&](Index task, int) {
        seen |= (this->*copy_tiles_)(from, to, task * share, std::min(tiles_, (task + 1) * share));
    });
    return seen;
}

}  // namespace gna::strided
