#include "core/drivers/search/host_matrices.hpp"

#include <algorithm>

#include "core/shapes/machine.hpp"

namespace gna::newton {

LargeMatrix::LargeMatrix(const Settings& settings)
    : MatrixLayout(settings),
      values(size()),
      added(n),
      factor(
          n, Rules::remembered_updates * (pattern ? 1 : 3),
          pattern ? 0 : std::min(n / machine::fits::elements_a_solution, machine::fits::most_held),
          [this](const double* m, const double* is_free, const double* more) {
              return sparse_     ? sparse_->factorise(m, is_free, more)
                     : woodbury_ ? woodbury_->factorise(m, is_free, more)
                                 : factorise_densely(m, is_free, more);
          },
          [this](double* b) {
              sparse_     ? sparse_->solve(b)
              : woodbury_ ? woodbury_->solve(b)
                          : dense::cholesky_solve(n, 1, lower_.data(), b);
          }),
      lower_(pattern || low_rank ? 0 : n * n) {
    if (pattern) sparse_.emplace(*pattern);
    if (low_rank) woodbury_.emplace(*low_rank);
}

void LargeMatrix::keep(const double* curvature, const std::vector<bool>& held) {
    factor.forget();
    if (pattern) {
        return pattern->each_entry(
            [&](int i, int j, int at) { values[at] = held[i] || held[j] ? 0 : curvature[at]; });
    }
    std::copy_n(curvature, size(), values.begin());
    for (Index i = 0; i < n; ++i) {
        if (!held[i]) continue;
        if (low_rank) low_rank->clear(values.data(), i);
        for (Index j = 0; !low_rank && j < n; ++j) values[i * n + j] = values[j * n + i] = 0;
    }
}

void LargeMatrix::multiply(const double* x, double* out) const {
    pattern    ? pattern->multiply(values.data(), x, out)
    : low_rank ? low_rank->multiply(values.data(), x, out)
               : dense::multiply(n, 1, values.data(), x, out);
}

bool LargeMatrix::factorise_densely(const double* m, const double* is_free, const double* more) {
    for (Index j = 0; j < n; ++j) {
        double* column = &lower_[j * n];
        const double* given = m + j * n;
        const double own = is_free[j];
        for (Index i = j; i < n; ++i) {
            const double entry = given[i];
            column[i] = own * is_free[i] == 0 ? 0 : entry;
        }
        column[j] += own > 0 ? more[j] : 1;
    }
    return dense::cholesky(n, lower_.data());
}

void LargeMatrix::invert_diagonal(const double* is_free, double* diagonal) {
    if (sparse_) return void(sparse_->invert_diagonal(values.data(), is_free, diagonal));
    woodbury_ ? woodbury_->invert_diagonal(diagonal)
              : dense::inverse_diagonal(n, lower_.data(), diagonal);
    for (Index i = 0; i < n; ++i) {
        if (!is_determined(diagonal[i], values[diagonal_at(i)])) diagonal[i] = std::nan("");
    }
}

}  // namespace gna::newton
