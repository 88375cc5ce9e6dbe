#pragma once

#include <cmath>
#include <optional>

#include "core/drivers/search/matrices.device.hpp"
#include "core/drivers/search/matrix_layout.hpp"
#include "core/drivers/search/updated_factor.hpp"
#include "core/shapes/matrices/sparse_factor.hpp"
#include "core/shapes/matrices/team.hpp"

// The matrices of a search on the host whose M is sparse, of low rank, or dense and large.
namespace gna::newton {

/// What such a search keeps between its steps.
class LargeMatrix : public MatrixLayout {
   public:
    explicit LargeMatrix(const Settings& settings);
    LargeMatrix(const LargeMatrix&) = delete;
    LargeMatrix& operator=(const LargeMatrix&) = delete;

    /// `values` become the curvature over the elements that are not `held`.
    void keep(const double* curvature, const std::vector<bool>& held);
    void multiply(const double* x, double* out) const;

    /// The diagonal of the inverse over the free elements, with NaN where that is not determined.
    /// Unless it is sparse, it needs its factor with the least ridge.
    void invert_diagonal(const double* is_free, double* diagonal);

    std::vector<double> values;
    std::vector<double> added;  ///< to the diagonal, by `factorise`
    UpdatedFactor factor;

   private:
    bool factorise_densely(const double* m, const double* is_free, const double* more);

    std::optional<SparseFactor> sparse_;
    std::optional<LowRankFactor> woodbury_;
    std::vector<double> lower_;
};

struct LargeTeam : HostTeam {};

template <>
class Matrices<LargeTeam> {
   public:
    static constexpr bool stiffens = true;

    Matrices(const Settings& /*settings*/, const Memory& memory, long long slot, double* /*work*/,
             double* /*near*/)
        : own_(*memory.large[slot]) {}

    long long columns() const { return 0; }
    double* matrix() const { return own_.values.data(); }
    long long diagonal_at(int i) const { return own_.diagonal_at(i); }

    template <class Test>
    void keep(const double* curvature, Test movable) const {
        if (curvature == matrix()) return;
        std::vector<bool> held(own_.n);
        for (int i = 0; i < own_.n; ++i) held[i] = !movable(i);
        own_.keep(curvature, held);
    }

    template <class Action>
    void each_in_row(int i, Action action) const {
        const double* values = matrix();
        if (own_.pattern) {
            return own_.pattern->each_in_row(
                i, [&](int j, int at) { action(j, [&] { return values[at]; }); });
        }
        for (int j = 0; j < own_.n; ++j) {
            action(j, [&] {
                return own_.low_rank ? own_.low_rank->coupling(values, i, j)
                                     : values[i * own_.n + j];
            });
        }
    }

    void multiply(const double* x, double* out) const { own_.multiply(x, out); }
    void multiply_correction(const double* x, double* out) const {
        own_.factor.multiply_correction(x, out);
    }
    void correct(const double* w, double along, bool keep) const {
        own_.factor.correct(w, along, keep);
    }

    template <class Added>
    bool factorise(const double* m, bool corrected, const double* is_free, Added added) const {
        for (int i = 0; i < own_.n; ++i) own_.added[i] = added(i);
        return own_.factor.factorise(m, m == matrix(), corrected, is_free, own_.added);
    }

    bool stiffen(double t) const { return own_.factor.stiffen(t); }
    void divide(double* b) const { own_.factor.divide(b); }

    template <class Factorise>
    void find_errors(const double* is_free, Factorise factorise, double* errors) const {
        own_.factor.forget();
        if (!own_.pattern && !factorise()) return;
        std::vector<double> variances(own_.n, std::nan(""));
        own_.invert_diagonal(is_free, variances.data());
        for (int i = 0; i < own_.n; ++i) {
            if (is_free[i] != 0) errors[i] = std::sqrt(2 * variances[i]);
        }
    }

   private:
    LargeMatrix& own_;
};

}  // namespace gna::newton
