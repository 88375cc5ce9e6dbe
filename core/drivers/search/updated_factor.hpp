#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "cugna/types.hpp"

namespace gna::newton {

/// Solves with t A + S, for a large matrix A whose factor is costly and therefore kept. S is the
/// sum of the latest few updates w w^T / along, and is never formed. Neither a new update, nor
/// another stiffness t, nor holding a few more elements needs a new factor.
class UpdatedFactor {
   public:
    /// A = m + diag(added) over the free elements. False if that is indefinite.
    using Factorise =
        std::function<bool(const double* m, const double* is_free, const double* added)>;
    using Solve = std::function<void(double*)>;

    UpdatedFactor(Index n, int most_updates, Index most_held, Factorise factorise, Solve solve);

    /// The factor is no longer that of the matrix.
    void forget() { lasting_ = false; }

    /// Adds w w^T / along to S, or without `keep` puts it in its place.
    void correct(const double* w, double along, bool keep);
    void multiply_correction(const double* x, double* out) const;

    /// With t = 1. `lasting`: whether m stays the same until `forget`.
    bool factorise(const double* m, bool lasting, bool corrected, const double* is_free,
                   const std::vector<double>& added);

    /// False if t A + S is indefinite, or A itself.
    bool stiffen(double t);
    void divide(double* b);

   private:
    struct Update {
        std::vector<double> w;
        double along;
        std::vector<double> solved = {};  ///< A^-1 w, once known
    };

    bool serves(const double* is_free, const std::vector<double>& added) const;
    void solve_anew(std::vector<double>& b) const;

    Index n_;
    int most_updates_;
    Index most_held_;
    Factorise factorise_;
    Solve solve_;
    std::deque<Update> updates_;

    // Of the factor:
    bool lasting_ = false;
    bool definite_ = false;
    std::vector<double> is_free_;
    std::vector<double> added_;
    std::deque<Update> solutions_;  ///< the latest right sides, which come again with each t
    std::map<Index, std::vector<double>> inverse_columns_;

    // Of t A + S. The columns are the updates, and a unit vector for each further held element.
    double stiffness_ = 1;
    std::vector<Index> held_;
    std::vector<double> signs_;
    std::vector<double> solved_columns_;
    std::vector<double> products_;
    std::vector<double> inverse_capacitance_;
};

}  // namespace gna::newton
