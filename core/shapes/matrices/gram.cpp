#include "core/shapes/matrices/gram.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <vector>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "core/shapes/machine.hpp"
#include "core/shapes/matrices/dot_products.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

/// Of a column's squared norm: the square of a tenth of the unit roundoff.
constexpr double negligible_share = 1e-34;

// The columns that pass by those that are held stay in the second-level cache.
constexpr int held_columns = 4, passing_columns = 3;
constexpr Index cached_columns = 96;
constexpr Index panel_rows = machine::gemm::gram_rows;

/// While it lives, the thread takes subnormal numbers for 0. Products of two tails are such, and
/// would each stall the processor for a hundred cycles.
class FlushToZero {
#ifdef __SSE2__
   public:
    FlushToZero() { _mm_setcsr(before_ | 0x8040); }
    ~FlushToZero() { _mm_setcsr(before_); }

   private:
    unsigned before_ = _mm_getcsr();
#endif
};

/// Some rows of A, and the columns that count in them.
struct Panel {
    Index rows;
    Index pitch;
    const double* a;
    const double* w;
    std::vector<Index> columns;

    /// Past the last column it gives the last, so that every block is whole.
    const double* column(Index k) const {
        return a + columns[std::min(k, std::ssize(columns) - 1)] * pitch;
    }

    /// Adds the products of the columns from `first` to `end` with those up to themselves.
    template <class Lanes>
    void add_to(Lanes /*lanes*/, double* out, Index n, Index first, Index end) const {
        [[maybe_unused]] const FlushToZero flushing;
        alignas(typename Lanes::Vector) std::array<double, held_columns * panel_rows> held;
        std::array<const double*, held_columns> weighted;
        for (int own = 0; own < held_columns; ++own) weighted[own] = &held[own * panel_rows];
        for (Index j = 0; j < end; j += held_columns) {
            for (int own = 0; own < held_columns; ++own)
                std::transform(w, w + rows, column(j + own), &held[own * panel_rows],
                               std::multiplies());
            for (Index i = std::max(first, j); i < end; i += passing_columns) {
                const auto sums = dense::dot_products<Lanes>(
                    rows, weighted, std::array{column(i), column(i + 1), column(i + 2)});
                for (Index b = 0; b < held_columns && j + b < end; ++b) {
                    for (Index c = 0; c < passing_columns && i + c < end; ++c)
                        out[columns[j + b] * n + columns[i + c]] += sums[b][c];
                }
            }
        }
    }
};

}  // namespace

void weighted_gram(Index rows, Index n, const double* a, const double* w, double* out) {
    using Column = Eigen::Map<const Eigen::ArrayXd>;
    const Index panels = (rows + panel_rows - 1) / panel_rows;
    const auto length = [&](Index p) { return std::min(panel_rows, rows - p * panel_rows); };
    Eigen::ArrayXXd shares(panels, n);
    {
        [[maybe_unused]] const FlushToZero flushing;
        for (Index j = 0; j < n; ++j) {
            for (Index p = 0; p < panels; ++p) {
                const Column part(a + j * rows + p * panel_rows, length(p));
                shares(p, j) = (Column(w + p * panel_rows, length(p)).abs() * part * part).sum();
            }
        }
    }
    const Eigen::ArrayXd negligible = negligible_share * shares.colwise().sum();

    std::fill_n(out, n * n, 0);
    for (Index p = 0; p < panels; ++p) {
        Panel panel{length(p), rows, a + p * panel_rows, w + p * panel_rows, {}};
        panel.columns.reserve(n);
        for (Index j = 0; j < n; ++j) {
            if (shares(p, j) != 0 && !(shares(p, j) < negligible[j])) panel.columns.push_back(j);
        }
        // The later blocks have more work, and so go first.
        const Index count = std::ssize(panel.columns);
        const Index blocks = (count + cached_columns - 1) / cached_columns;
        parallel_for(blocks, [&](Index task, int /*worker*/) {
            const Index first = (blocks - 1 - task) * cached_columns;
            with_widest_vectors(panel.rows >= machine::tiles::wide_elements, [&](auto lanes) {
                panel.add_to(lanes, out, n, first, std::min(first + cached_columns, count));
            });
        });
    }
    Eigen::Map<Eigen::MatrixXd> result(out, n, n);
    result.triangularView<Eigen::StrictlyUpper>() = result.transpose();
}

}  // namespace gna
