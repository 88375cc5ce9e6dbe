#include "core/shapes/matrices/thin_products.hpp"

#include <algorithm>
#include <vector>

#include "core/shapes/machine.hpp"
#include "core/shapes/matrices/dot_products.hpp"

namespace gna::dense {
namespace {

/// The sums and their operands fit the vector registers: twelve of 16, or 24 of 32.
template <class Lanes, int Rows, int Vectors>
struct SumTile {
    static constexpr Index rows = Rows, lanes = Lanes::count, width = lanes * Vectors;

    double sums[rows][width] = {};

    /// Adds x(r, p) y[p y_step + l] to sums[r][l], for each p under `terms`.
    void add(Index terms, Strided<const double> x, const double* y, Index y_step) {
        typename Lanes::Vector held[Rows][Vectors];
#pragma GCC unroll 24
        for (Index k = 0; k < rows * Vectors; ++k)
            held[k / Vectors][k % Vectors] = Lanes::at(&sums[k / Vectors][k % Vectors * lanes]);
        for (Index p = 0; p < terms; ++p) {
#pragma GCC unroll 24
            for (Index k = 0; k < rows * Vectors; ++k)
                held[k / Vectors][k % Vectors] +=
                    x(k / Vectors, p) * Lanes::at(y + p * y_step + k % Vectors * lanes);
        }
#pragma GCC unroll 24
        for (Index k = 0; k < rows * Vectors; ++k)
            Lanes::at(&sums[k / Vectors][k % Vectors * lanes]) = held[k / Vectors][k % Vectors];
    }
};

/// The rows that the highest tile takes, with vectors of four and of eight.
constexpr Index fewest_rows = 12, fewest_wide_rows = 24;

/// In panels of `width` columns, each row by row, and filled up with zeros.
std::vector<double> in_panels(Index k, Index n, Strided<const double> b, Index width) {
    std::vector<double> packed((n + width - 1) / width * width * k);
    for (Index j = 0; j < n; ++j) {
        double* column = &packed[j / width * width * k + j % width];
        for (Index p = 0; p < k; ++p) column[p * width] = b(p, j);
    }
    return packed;
}

// In both forms the last tile overlaps the one before it, so that every tile is whole.

/// For an `a` whose rows are contiguous: the vectors lie along b's rows.
template <class Tile>
void row_by_row(Index m, Index n, Index k, Strided<const double> a, Strided<const double> b,
                Strided<double> c) {
    const std::vector<double> packed = in_panels(k, n, b, Tile::width);
    for (Index next = 0; next < m; next += Tile::rows) {
        const Index i = std::min(next, m - Tile::rows);
        for (Index j = 0; j < n; j += Tile::width) {
            Tile tile;
            tile.add(k, {&a(i, 0), a.row_step, 1}, &packed[j * k], Tile::width);
            for (Index l = 0; l < std::min(Tile::width, n - j); ++l) {
                for (Index r = 0; r < Tile::rows; ++r) c(i + r, j + l) = tile.sums[r][l];
            }
        }
    }
}

/// The vectors lie along a's columns, of which only as many are read side by side as the
/// processor's prefetcher follows.
template <class Tile>
void column_by_column(Index m, Index n, Index k, Strided<const double> a, Strided<const double> b,
                      Strided<double> c) {
    constexpr Index tile_rows = Tile::width;
    constexpr Index streams = machine::gemm::thin_streams;
    constexpr Index stretch = machine::gemm::thin_stretch * fewest_rows;
    const std::vector<double> packed = in_panels(k, n, b, Tile::rows);
    std::vector<Tile> tiles;
    for (Index first = 0; first < m; first += stretch) {
        const Index end = std::min(first + stretch, m);
        const auto each_tile = [&](const auto& action) {
            Tile* tile = tiles.data();
            for (Index next = first; next < end; next += tile_rows) {
                for (Index j = 0; j < n; j += Tile::rows)
                    action(*tile++, std::min(next, m - tile_rows), j);
            }
        };
        tiles.assign(
            (end - first + tile_rows - 1) / tile_rows * ((n + Tile::rows - 1) / Tile::rows), {});
        for (Index p = 0; p < k; p += streams) {
            each_tile([&](Tile& tile, Index i, Index j) {
                tile.add(std::min(streams, k - p), {&packed[j * k + p * Tile::rows], 1, Tile::rows},
                         &a(i, p), a.column_step);
            });
        }
        each_tile([&](const Tile& tile, Index i, Index j) {
            for (Index r = 0; r < std::min(Tile::rows, n - j); ++r) {
                for (Index l = 0; l < tile_rows; ++l) c(i + l, j + r) = tile.sums[r][l];
            }
        });
    }
}

/// The vectors lie along the sums, a stretch of which stays in the cache. Past the last row or
/// column it takes the last again.
template <class Lanes>
void along_sums(Index m, Index n, Index k, Strided<const double> a, Strided<const double> b,
                Strided<double> c) {
    constexpr Index rows = 4, columns = Lanes::count == 4 ? 3 : 4;
    for (Index p = 0; p < k; p += machine::gemm::dot_stretch) {
        for (Index i = 0; i < m; i += rows) {
            std::array<const double*, rows> xs;
            for (Index r = 0; r < rows; ++r) xs[r] = &a(std::min(i + r, m - 1), p);
            for (Index j = 0; j < n; j += columns) {
                std::array<const double*, columns> ys;
                for (Index l = 0; l < columns; ++l) ys[l] = &b(p, std::min(j + l, n - 1));
                const auto sums =
                    dot_products<Lanes>(std::min(machine::gemm::dot_stretch, k - p), xs, ys);
                for (Index r = 0; r < std::min(rows, m - i); ++r) {
                    for (Index l = 0; l < std::min(columns, n - j); ++l)
                        c(i + r, j + l) = (p == 0 ? 0 : c(i + r, j + l)) + sums[r][l];
                }
            }
        }
    }
}

}  // namespace

bool is_few_long_sums(Index m, Index n, Index k) {
    return std::max(m, n) <= machine::gemm::dot_side && k >= machine::gemm::dot_terms;
}

void few_long_sums(Index m, Index n, Index k, Strided<const double> a, Strided<const double> b,
                   Strided<double> c) {
    with_widest_vectors(true,
                        [&]<class Lanes>(Lanes /*lanes*/) { along_sums<Lanes>(m, n, k, a, b, c); });
}

bool is_thin(Index m, Index n, Index k) {
    return n <= machine::gemm::thin_side && m >= std::max(n, fewest_rows) && k > 0 &&
           n * k <= machine::gemm::thin_elements;
}

void thin_product(Index m, Index n, Index k, Strided<const double> a, Strided<const double> b,
                  Strided<double> c) {
    const auto padded = [&](Index width) { return (n + width - 1) / width * width; };
    with_widest_vectors(m >= fewest_wide_rows, [&]<class Lanes>(Lanes /*lanes*/) {
        if (a.column_step != 1) return column_by_column<SumTile<Lanes, 4, 3>>(m, n, k, a, b, c);
        if constexpr (Lanes::count == 4) {
            padded(8) < padded(12) ? row_by_row<SumTile<Lanes, 6, 2>>(m, n, k, a, b, c)
                                   : row_by_row<SumTile<Lanes, 4, 3>>(m, n, k, a, b, c);
        } else {
            n <= 8    ? row_by_row<SumTile<Lanes, 8, 1>>(m, n, k, a, b, c)
            : n <= 16 ? row_by_row<SumTile<Lanes, 8, 2>>(m, n, k, a, b, c)
                      : row_by_row<SumTile<Lanes, 8, 3>>(m, n, k, a, b, c);
        }
    });
}

}  // namespace gna::dense
