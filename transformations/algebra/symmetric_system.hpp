#pragma once

#include <functional>

#include "core/graph/output.hpp"

namespace gna {

/// V = matrix + diag(diagonal), positive definite, over the axes `rows` and their primes.
///
/// Derivatives never pass through the Cholesky factor. In a plan where only the diagonal varies,
/// conjugate gradients stand in for a new factorisation; where neither does, the inverse is folded.
class SymmetricSystem {
   public:
    /// The iteration starts from the inverse at the diagonal `typical`, by default the one given.
    /// A V that `may_be_singular` is refused if it is so to within rounding.
    SymmetricSystem(const Output& matrix, const Output& diagonal, const Names& rows,
                    const Output& typical = {}, bool may_be_singular = false);

    /// Makes systems of the same matrix, or a copy of it, which share this one's inverse in a plan.
    using Maker = std::function<SymmetricSystem(const Output& matrix, const Output& diagonal)>;
    Maker maker() const;

    Output inverse() const;

    /// An inverse, and the diagonal at which it was taken: the typical one in a plan that holds
    /// the matrix. Neither has derivatives.
    Outputs preconditioner() const;

    /// V^-1 b
    Output solve(const Output& b) const;

    /// r^T V^-1 r, given u = solve(r)
    Output quadratic_form(const Output& r, const Output& u) const;

    Output log_determinant() const;

    /// The factor, the matrix and the diagonal: what a copy of the system downstream of a
    /// substitution is made of.
    const Outputs& parts() const { return parts_; }

    /// Solves with such a copy, to within about a fifth where that saves work.
    std::function<Output(const Outputs& parts, const Output& b)> rough_solver() const;

    struct Shared;

   private:
    SymmetricSystem(std::shared_ptr<Shared> shared, const Output& matrix, const Output& diagonal);

    Outputs parts_;
    std::shared_ptr<Shared> shared_;
};

}  // namespace gna
