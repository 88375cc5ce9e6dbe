#pragma once

#include <vector>

#include "cugna/types.hpp"

namespace gna {

/// The symmetric matrix diag(d) + J^T diag(w) J, where J has few rows. Its values lie in a row:
/// the whole diagonal, d, w, and J row by row.
struct LowRank {
    Index n;
    Index rows;

    Index d() const { return n; }
    Index w() const { return 2 * n; }
    Index jacobian() const { return w() + rows; }
    Index size() const { return jacobian() + rows * n; }

    /// An entry off the diagonal.
    double coupling(const double* values, Index i, Index j) const;
    void multiply(const double* values, const double* x, double* out) const;

    /// Sets an element's row and column to 0.
    void clear(double* values, Index i) const;

    /// The dense matrix over these elements.
    std::vector<double> to_dense(const double* values, const std::vector<Index>& elements) const;
};

/// Solves with such a matrix by the Woodbury identity, in a time that grows linearly with n.
class LowRankFactor {
   public:
    explicit LowRankFactor(const LowRank& form) : form_(form) {}

    /// Over the elements that are free, with `added` on the diagonal. False if that is indefinite.
    bool factorise(const double* values, const double* is_free, const double* added);

    /// The other elements become 0.
    void solve(double* b);

    /// That of the inverse, and 0 for the other elements.
    void invert_diagonal(double* diagonal) const;

   private:
    LowRank form_;
    std::vector<double> scaled_;   ///< R = sqrt|w| J, with 0 for the elements that are not free
    std::vector<double> inverse_;  ///< of the diagonal part D, or 0 for an element that is `weak_`
    std::vector<Index> weak_;
    std::vector<double> capacitance_;  ///< its factor L
    std::vector<double> whitened_;     ///< Z = L^-1 R, for the weak elements
    std::vector<double> complement_;   ///< its factor
    std::vector<double> work_;
};

}  // namespace gna
