#pragma once

#include <numeric>
#include <optional>

#include "core/drivers/search/fit_memory.device.hpp"
#include "core/shapes/matrices/low_rank.hpp"
#include "core/shapes/matrices/sparse_pattern.hpp"

namespace gna {

/// Where the values of an objective's matrix lie, be it dense, sparse or of low rank.
class MatrixLayout {
   public:
    explicit MatrixLayout(const newton::Settings& settings)
        : n(settings.n), pattern(settings.pattern) {
        if (settings.rows > 0) low_rank = LowRank{n, settings.rows};
    }

    Index size() const {
        return pattern ? pattern->entries() : low_rank ? low_rank->size() : n * n;
    }
    Index diagonal_at(Index i) const {
        return pattern ? pattern->diagonal(i) : low_rank ? i : i * (n + 1);
    }

    /// Empty if it is dense already.
    std::vector<double> to_dense(const double* values) const {
        if (!low_rank) return pattern ? pattern->to_dense(values) : std::vector<double>();
        std::vector<Index> all(n);
        std::iota(all.begin(), all.end(), 0);
        return low_rank->to_dense(values, all);
    }

    Index n;
    const SparsePattern* pattern;
    std::optional<LowRank> low_rank;
};

}  // namespace gna
