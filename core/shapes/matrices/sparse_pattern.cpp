#include "core/shapes/matrices/sparse_pattern.hpp"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "core/shapes/machine.hpp"

namespace gna {

SparsePattern::SparsePattern(Index n, const std::vector<std::span<double>>& keys)
    : starts_(n + 1), left_starts_(n + 1) {
    // A counting sort by row, and then the same by column, leaves each column's rows in order.
    struct Given {
        int column;
        double* key;
    };
    const auto each_key = [&](const auto& action) {
        for (Index i = 0; i < n; ++i) action(i, i, nullptr);
        for (const std::span<double> own : keys) {
            for (double& key : own) {
                if (key >= 0)
                    action(static_cast<Index>(key) % n, static_cast<Index>(key) / n, &key);
            }
        }
    };
    std::vector<Index> ends(n + 1);
    each_key([&](Index row, Index /*column*/, double* /*key*/) { ++ends[row + 1]; });
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    std::vector<Given> by_row(ends[n]);
    each_key([&](Index row, Index column, double* key) {
        by_row[ends[row]++] = {static_cast<int>(column), key};
    });

    std::vector<int> last_row(n);
    const auto in_order = [&](const auto& action) {
        std::ranges::fill(last_row, -1);
        Index k = 0;
        for (int row = 0; row < n; ++row) {
            for (; k < ends[row]; ++k)
                action(row, by_row[k], std::exchange(last_row[by_row[k].column], row) != row);
        }
    };
    in_order([&](int row, const Given& given, bool is_new) {
        starts_[given.column + 1] += is_new ? 1 : 0;
        left_starts_[row + 1] += is_new && given.column != row ? 1 : 0;
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    std::partial_sum(left_starts_.begin(), left_starts_.end(), left_starts_.begin());
    rows_.resize(starts_[n]);
    left_.reserve(left_starts_[n]);
    std::vector<int> filled = starts_;
    in_order([&](int row, const Given& given, bool is_new) {
        if (is_new && given.column != row) left_.push_back({given.column, filled[given.column]});
        if (is_new) rows_[filled[given.column]++] = row;
        if (given.key) *given.key = filled[given.column] - 1;
    });
}

void SparsePattern::multiply(const double* values, const double* x, double* out) const {
    std::fill_n(out, size(), 0.0);
    for (Index column = 0; column < size(); ++column) {
        const double own = x[column];
        double sum = values[starts_[column]] * own;
        for (int at = starts_[column] + 1; at < starts_[column + 1]; ++at) {
            out[rows_[at]] += values[at] * own;
            sum += values[at] * x[rows_[at]];
        }
        out[column] += sum;
    }
}

std::vector<double> SparsePattern::to_dense(const double* values) const {
    const Index n = size();
    std::vector<double> dense(n * n);
    each_entry([&](Index i, Index j, int at) { dense[i * n + j] = dense[j * n + i] = values[at]; });
    return dense;
}

const SparsePattern::Ordering& SparsePattern::ordering() const {
    std::call_once(ordered_, [&] {
        const int n = static_cast<int>(size());
        const std::vector<float> ones(entries(), 1);
        const Eigen::SparseMatrix<float> lower = Eigen::Map<const Eigen::SparseMatrix<float>>(
            n, n, entries(), starts_.data(), rows_.data(), ones.data());
        Eigen::PermutationMatrix<Eigen::Dynamic> order;
        Eigen::AMDOrdering<int>()(lower.selfadjointView<Eigen::Lower>(), order);
        std::vector<int>& place = ordering_.place;
        place.resize(n);
        for (int k = 0; k < n; ++k) place[order.indices()[k]] = k;

        // Row k of the factor has an entry in each column on the paths from those of the matrix to
        // k in the elimination tree (Liu 1990). A column of c entries takes c^2 flops.
        std::vector<int> parent(n, -1), seen_from(n, -1), counts(n, 1);
        ordering_.entries = ordering_.flops = n;
        for (int k = 0; k < n && ordering_.flops < machine::sparsity::most_factor_flops; ++k) {
            seen_from[k] = k;
            each_in_row(order.indices()[k], [&](int column, int /*position*/) {
                for (int j = place[column]; j < k && seen_from[j] != k; j = parent[j]) {
                    if (parent[j] < 0) parent[j] = k;
                    seen_from[j] = k;
                    ordering_.entries += 1;
                    ordering_.flops += 2.0 * counts[j]++ + 1;
                }
            });
        }
        if (ordering_.flops >= machine::sparsity::most_factor_flops)
            ordering_.entries = ordering_.flops = std::numeric_limits<double>::infinity();
    });
    return ordering_;
}

}  // namespace gna
