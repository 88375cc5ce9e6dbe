#pragma once

#include <algorithm>
#include <string>

#include "core/shapes/matrices/dense.hpp"

namespace gna {

/// An algorithm on small dense arrays is written once, against a team: one CPU thread here, or one
/// GPU block in team.cuh. All members follow the same path, and each call ends when all have ended
/// it.
struct HostTeam {
    static bool leader() { return true; }
    static void wait() {}

    template <class Action>
    static void each(int n, Action action) {
        for (int i = 0; i < n; ++i) action(i);
    }

    /// `action(i, j, offset)` for each element of a matrix.
    template <class Action>
    static void each_pair(int n, Action action) {
        for (int j = 0; j < n; ++j) {
            for (int i = 0; i < n; ++i) action(i, j, Index(j) * n + i);
        }
    }

    template <class Term>
    static double sum(int n, Term term) {
        double total = 0;
#pragma omp simd reduction(+ : total)
        for (int i = 0; i < n; ++i) total += term(i);
        return total;
    }

    /// -1e308 for no terms.
    template <class Term>
    static double largest(int n, Term term) {
        double most = -1e308;
        for (int i = 0; i < n; ++i) most = std::max<double>(most, term(i));
        return most;
    }

    static void multiply(int n, const double* symmetric, const double* x, double* out) {
        dense::multiply(n, 1, symmetric, x, out);
    }
    static bool cholesky(int n, double* a) { return dense::cholesky(n, a); }
    static void solve(int n, const double* factor, double* b) {
        dense::cholesky_solve(n, 1, factor, b);
    }
};

/// Kernel source: `BlockTeam`, an algorithm's header as text, and the kernel that calls it.
std::string team_kernel(std::string algorithm, const std::string& kernel);

}  // namespace gna
