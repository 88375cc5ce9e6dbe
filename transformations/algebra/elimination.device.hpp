#pragma once

/// Gaussian elimination on column-major matrices, for a team (see core/shapes/matrices/team.hpp).
namespace gna::elimination {

/// In place, P A = L U with ones on L's diagonal. Step k swaps the rows k and `swaps[k]`. From the
/// first column that depends on those before it, `swaps` is -1.
template <class Team>
void decompose(int n, double* a, double* swaps) {
    const auto column = [&](int j) { return a + 1LL * j * n; };
    for (int k = 0; k < n; ++k) {
        double* own = column(k);
        int best = k;
        for (int i = k + 1; i < n; ++i) best = fabs(own[i]) > fabs(own[best]) ? i : best;
        const double pivot = own[best];
        const double subtracted =
            Team::sum(k, [&](int j) { return fabs(column(j)[best] * own[j]); });
        // Only rounding is left of it, whatever the units of the rows and columns.
        if (fabs(pivot) <= 0x1p-52 * n * subtracted) {
            Team::each(n - k, [&](int i) { swaps[k + i] = -1; });
            return;
        }
        if (Team::leader()) swaps[k] = best;
        Team::each(n, [&](int j) {
            const double moved = column(j)[best];
            column(j)[best] = column(j)[k];
            column(j)[k] = moved;
        });
        double* below = own + k + 1;
        Team::each(n - k - 1, [&](int i) { below[i] /= pivot; });
        Team::each_pair(n - k - 1, [&](int i, int j, long long /*offset*/) {
            double* rest = column(k + 1 + j) + k;
            rest[1 + i] -= below[i] * rest[0];
        });
    }
}

struct Triangle {
    bool lower;
    bool unit;  ///< its diagonal is taken to be 1
    bool transposed;
};

/// In place, x = T^-1 x. Either way round, it reads the matrix down its columns.
template <class Team>
void substitute(int n, const double* a, Triangle triangle, double* x) {
    for (int done = 0; done < n; ++done) {
        const int j = triangle.lower != triangle.transposed ? done : n - 1 - done;
        const double* column = a + 1LL * j * n;
        const int first = triangle.lower ? j + 1 : 0;
        const int count = triangle.lower ? n - j - 1 : j;
        double value = x[j];
        if (triangle.transposed)
            value -= Team::sum(count, [&](int i) { return column[first + i] * x[first + i]; });
        if (!triangle.unit) value /= column[j];
        Team::wait();
        if (Team::leader()) x[j] = value;
        Team::each(triangle.transposed ? 0 : count,
                   [&](int i) { x[first + i] -= column[first + i] * value; });
    }
}

template <class Team>
void permute(int n, const double* swaps, bool backwards, double* x) {
    for (int done = 0; done < n && Team::leader(); ++done) {
        const int k = backwards ? n - 1 - done : done;
        if (swaps[k] < 0) continue;  // a plan reports the singular matrix only after its last step
        const auto other = static_cast<int>(swaps[k]);
        const double moved = x[other];
        x[other] = x[k];
        x[k] = moved;
    }
    Team::wait();
}

/// In place, x = A^-1 x or A^-T x. `a` is what `decompose` left, or without `swaps` a lower
/// triangle.
template <class Team>
void solve(int n, const double* a, const double* swaps, bool transposed, double* x) {
    if (!swaps) {
        substitute<Team>(n, a, {true, false, transposed}, x);
        return;
    }
    if (!transposed) permute<Team>(n, swaps, false, x);
    substitute<Team>(n, a, {!transposed, !transposed, transposed}, x);
    substitute<Team>(n, a, {transposed, transposed, transposed}, x);
    if (transposed) permute<Team>(n, swaps, true, x);
}

}  // namespace gna::elimination
