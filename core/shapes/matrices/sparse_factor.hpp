#pragma once

#include <memory>

#include "core/shapes/matrices/sparse_pattern.hpp"

namespace gna {

/// Solves sparse symmetric systems on the host, by whichever costs least: a sparse Cholesky factor,
/// conjugate gradients, or a dense factor.
class SparseFactor {
   public:
    explicit SparseFactor(const SparsePattern& pattern);
    SparseFactor(SparseFactor&&) noexcept;
    ~SparseFactor();

    /// Takes the matrix over the rows for which `is_free` is not 0, with `added` on its diagonal.
    /// The others get that of the unit matrix. False if that is not positive definite.
    bool factorise(const double* values, const double* is_free, const double* added);

    /// In place, b = A^-1 b.
    void solve(double* b);

    /// In place, for a root with R R^T = A; or where no factor was needed, A's diagonal.
    void multiply_by_root_transposed(double* x) const;
    void solve_root(double* x) const;
    void solve_root_transposed(double* x) const;

    /// The diagonal of A^-1, over the rows that are free. A row that takes part in a direction
    /// along which A is singular gets NaN. False if A is indefinite. Throws if the factor is out of
    /// reach.
    bool invert_diagonal(const double* values, const double* is_free, double* diagonal);

   private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace gna
