#pragma once

#include <array>

#include "core/shapes/matrices/vectors.hpp"
#include "cugna/types.hpp"

namespace gna::dense {

/// Of each of `xs` with each of `ys`. Twelve sums and their operands fill 16 vector registers.
template <class Lanes, std::size_t M, std::size_t N>
std::array<std::array<double, N>, M> dot_products(Index length,
                                                  const std::array<const double*, M>& xs,
                                                  const std::array<const double*, N>& ys) {
    typename Lanes::Vector lanes[M][N] = {};
    Index k = 0;
    for (; k + Lanes::count <= length; k += Lanes::count) {
#pragma GCC unroll 16
        for (std::size_t p = 0; p < M * N; ++p)
            lanes[p / N][p % N] += Lanes::at(xs[p / N] + k) * Lanes::at(ys[p % N] + k);
    }
    std::array<std::array<double, N>, M> sums;
#pragma GCC unroll 16
    for (std::size_t p = 0; p < M * N; ++p) sums[p / N][p % N] = Lanes::sum(lanes[p / N][p % N]);
    for (; k < length; ++k) {
        for (std::size_t p = 0; p < M * N; ++p) sums[p / N][p % N] += xs[p / N][k] * ys[p % N][k];
    }
    return sums;
}

}  // namespace gna::dense
