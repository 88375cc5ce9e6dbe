#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "cugna/types.hpp"

namespace gna {

/// Where a sparse symmetric matrix has entries. Its values are those of the lower triangle, column
/// by column, and each column starts with its entry on the diagonal.
class SparsePattern {
   public:
    /// An order of elimination that keeps the Cholesky factor sparse, and what that factor costs.
    struct Ordering {
        std::vector<int> place;  ///< of each row in that order
        double entries;
        double flops;  ///< infinite, like the entries, if they were too many to count
    };

    /// Each key is column * n + row, for a row at or below the diagonal; negative ones are left
    /// out. They may repeat, and each is replaced by its position among the values.
    SparsePattern(Index n, const std::vector<std::span<double>>& keys);

    Index size() const { return std::ssize(starts_) - 1; }
    Index entries() const { return std::ssize(rows_); }
    Index diagonal(Index i) const { return starts_[i]; }

    /// `action(row, column, position)` for the lower triangle.
    template <class Action>
    void each_entry(Action action) const {
        for (int column = 0; column < size(); ++column) {
            for (int at = starts_[column]; at < starts_[column + 1]; ++at)
                action(rows_[at], column, at);
        }
    }

    /// `action(column, position)` for a whole row, on both sides of the diagonal.
    template <class Action>
    void each_in_row(Index row, Action action) const {
        for (int k = left_starts_[row]; k < left_starts_[row + 1]; ++k)
            action(left_[k].column, left_[k].position);
        for (int at = starts_[row]; at < starts_[row + 1]; ++at) action(rows_[at], at);
    }

    void multiply(const double* values, const double* x, double* out) const;

    /// With n x n elements.
    std::vector<double> to_dense(const double* values) const;

    /// By approximate minimum degree (Amestoy, Davis and Duff 1996), when first asked for.
    const Ordering& ordering() const;

   private:
    struct LeftEntry {
        int column;
        int position;
    };

    std::vector<int> starts_;
    std::vector<int> rows_;
    std::vector<int> left_starts_;
    std::vector<LeftEntry> left_;  ///< of the diagonal, row by row
    mutable std::once_flag ordered_;
    mutable Ordering ordering_;
};

}  // namespace gna
