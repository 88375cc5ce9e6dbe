#pragma once

#include "core/drivers/search/fit_memory.device.hpp"
#include "core/drivers/search/fit_rules.device.hpp"

namespace gna::newton {

/// Whether an entry on the diagonal of M^-1 owes little to the ridge. M has `curvature` there.
inline bool is_determined(double variance, double curvature) {
    return variance * curvature < Rules::ridge_share_of_error / Rules::ridge;
}

/// The matrices of a search: the objective's M, its secant correction S, and a Cholesky factor.
/// These are dense. host_matrices.hpp has the same for a sparse or large M, on the host.
template <class Team>
class Matrices {
   public:
    /// Whether the factor also serves for multiples of M.
    static constexpr bool stiffens = false;

    Matrices(const Settings& settings, const Memory& /*memory*/, long long /*slot*/, double* work,
             double* near)
        : n_(settings.n),
          factor_(near + 1LL * vectors * n_),
          matrix_(work + (1LL * vectors + n_) * n_) {}

    /// How many vectors they take of a search's memory.
    long long columns() const { return 3LL * n_; }

    double* matrix() const { return matrix_; }
    long long diagonal_at(int i) const { return i * (n_ + 1LL); }

    /// M becomes the curvature over the elements that are `movable`.
    template <class Test>
    void keep(const double* curvature, Test movable) const {
        double* to = matrix_;
        Team::each_pair(n_, [&](int i, int j, long long at) {
            to[at] = movable(i) && movable(j) ? curvature[at] : 0;
        });
    }

    /// `action(j, entry)` for the entries of a row, where `entry()` gives M_ij.
    template <class Action>
    void each_in_row(int i, Action action) const {
        for (int j = 0; j < n_; ++j) action(j, [&] { return matrix_[1LL * j * n_ + i]; });
    }

    void multiply(const double* x, double* out) const { Team::multiply(n_, matrix_, x, out); }
    void multiply_correction(const double* x, double* out) const {
        Team::multiply(n_, correction(), x, out);
    }

    /// Adds w w^T / along to S, or without `keep` puts it in its place.
    void correct(const double* w, double along, bool keep) const {
        double* s = correction();
        Team::each_pair(n_, [&](int i, int j, long long at) {
            s[at] = (keep ? s[at] : 0) + w[i] * (w[j] / along);
        });
    }

    /// Of m, with S if `corrected` and `added(i)` on the diagonal, over the free elements. False if
    /// that is indefinite.
    template <class Added>
    bool factorise(const double* m, bool corrected, const double* is_free, Added added) const {
        double* to = factor_;
        const double* s = correction();
        Team::each_pair(n_, [&](int i, int j, long long at) {
            to[at] = is_free[i] * is_free[j] == 0 ? 0 : corrected ? m[at] + s[at] : m[at];
        });
        Team::each(n_, [&](int i) { to[diagonal_at(i)] += is_free[i] > 0 ? added(i) : 1; });
        return Team::cholesky(n_, to);
    }

    void divide(double* b) const { Team::solve(n_, factor_, b); }

    /// For each free element, the root of twice the diagonal of M^-1, or NaN if that is not
    /// determined. `factorise` makes the factor of M with the least ridge. S is lost.
    template <class Factorise>
    void find_errors(const double* is_free, Factorise factorise, double* errors) const {
        if (!factorise()) return;
        Team::each(n_, [&](int i) {
            if (is_free[i] == 0) return;
            double variance = 0;
            double* inverse = correction() + 1LL * i * n_;  // a column of the factor's
            for (int k = i; k < n_; ++k) inverse[k] = k == i ? 1 : 0;
            for (int j = i; j < n_; ++j) {
                const double* lower = factor_ + 1LL * j * n_;
                const double y = inverse[j] / lower[j];
                variance += y * y;
                for (int k = j + 1; k < n_; ++k) inverse[k] -= lower[k] * y;
            }
            const bool known = is_determined(variance, matrix_[diagonal_at(i)]);
            errors[i] = known ? ::sqrt(2 * variance) : ::nan("");
        });
    }

   private:
    double* correction() const { return matrix_ + 1LL * n_ * n_; }

    int n_;
    double* factor_;
    double* matrix_;
};

}  // namespace gna::newton
