#pragma once

#include <cmath>
#include <deque>

#include "core/drivers/search/matrices.device.hpp"
#include "core/shapes/matrices/sparse_factor.hpp"
#include "core/shapes/matrices/team.hpp"

namespace gna::newton {

/// What a search with a sparse M keeps between its steps. S is the sum of the latest few updates
/// w w^T / along, and is never formed.
class SparseState {
   public:
    explicit SparseState(const SparsePattern& given)
        : pattern(given), matrix(given.entries()), added(given.size()), factor(given) {}

    void correct(const double* w, double along, bool keep);
    void multiply_correction(const double* x, double* out) const;
    bool factorise(const double* m, bool corrected, const double* is_free);
    void divide(double* b);

    const SparsePattern& pattern;
    std::vector<double> matrix;
    std::vector<double> added;  ///< to the diagonal, by `factorise`
    SparseFactor factor;

   private:
    struct Update {
        std::vector<double> w;
        double along;
    };

    std::deque<Update> updates_;
    // Of the latest factor, column by column: the updates over its free elements, the same solved
    // by it, and the inverse of the capacitance matrix.
    std::vector<double> free_updates_;
    std::vector<double> solved_updates_;
    std::vector<double> capacitance_;
};

struct SparseTeam : HostTeam {};

template <>
class Matrices<SparseTeam> {
   public:
    Matrices(const Settings& /*settings*/, const Memory& memory, long long slot, double* /*work*/,
             double* /*near*/)
        : own_(memory.sparse[slot]) {}

    long long columns() const { return 0; }
    double* matrix() const { return own_.matrix.data(); }
    long long diagonal_at(int i) const { return own_.pattern.diagonal(i); }

    template <class Test>
    void keep(const double* curvature, Test movable) const {
        own_.pattern.each_entry([&](int i, int j, int at) {
            own_.matrix[at] = movable(i) && movable(j) ? curvature[at] : 0;
        });
    }

    template <class Action>
    void each_in_row(int i, Action action) const {
        own_.pattern.each_in_row(i, [&](int j, int at) { action(j, own_.matrix[at]); });
    }

    void multiply(const double* x, double* out) const { own_.pattern.multiply(matrix(), x, out); }
    void multiply_correction(const double* x, double* out) const {
        own_.multiply_correction(x, out);
    }
    void correct(const double* w, double along, bool keep) const { own_.correct(w, along, keep); }

    template <class Added>
    bool factorise(const double* m, bool corrected, const double* is_free, Added added) const {
        for (int i = 0; i < own_.pattern.size(); ++i) own_.added[i] = added(i);
        return own_.factorise(m, corrected, is_free);
    }

    void divide(double* b) const { own_.divide(b); }

    template <class Factorise>
    void find_errors(const double* is_free, Factorise /*factorise*/, double* errors) const {
        if (!own_.factor.invert_diagonal(matrix(), is_free, errors)) return;
        for (int i = 0; i < own_.pattern.size(); ++i) {
            if (is_free[i] != 0) errors[i] = std::sqrt(2 * errors[i]);
        }
    }

   private:
    SparseState& own_;
};

}  // namespace gna::newton
