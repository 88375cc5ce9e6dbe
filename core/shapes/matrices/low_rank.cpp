// The matrix is A = D + R^T R. The Woodbury identity divides by D, so the weak elements F, whose D
// is a small part of their diagonal, are set apart from the strong ones S. With
//
//     C = 1 + R_S D_S^-1 R_S^T = L L^T,    Z = L^-1 R_F,
//
// eliminating S leaves the Schur complement D_F + Z^T Z. Then A x = b has the solution
//
//     t = L^-1 R_S D_S^-1 b_S,    x_F = (D_F + Z^T Z)^-1 (b_F - Z^T t),
//     x_S = D_S^-1 (b_S - R_S^T L^-T (t + Z x_F)).

#include "core/shapes/matrices/low_rank.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "core/shapes/matrices/dense.hpp"
#include "core/shapes/matrices/gram.hpp"

namespace gna {
namespace {

using Numbers = Eigen::Map<Eigen::VectorXd>;
using GivenNumbers = Eigen::Map<const Eigen::VectorXd>;
using Table = Eigen::Map<Eigen::MatrixXd>;
using GivenTable = Eigen::Map<const Eigen::MatrixXd>;

/// Of its diagonal, the least share that D has in a strong element. The inverse of this multiplies
/// the rounding errors.
constexpr double strong_share = 1e-4;

auto lower_triangle(const std::vector<double>& factor, Index size) {
    return GivenTable(factor.data(), size, size).triangularView<Eigen::Lower>();
}

auto upper_triangle(const std::vector<double>& factor, Index size) {
    return GivenTable(factor.data(), size, size).transpose().triangularView<Eigen::Upper>();
}

}  // namespace

double LowRank::coupling(const double* values, Index i, Index j) const {
    double sum = 0;
    const double* row = values + jacobian();
    for (Index r = 0; r < rows; ++r, row += n) sum += values[w() + r] * row[i] * row[j];
    return sum;
}

void LowRank::multiply(const double* values, const double* x, double* out) const {
    const GivenNumbers given(x, n);
    Numbers result(out, n);
    result = GivenNumbers(values + d(), n).cwiseProduct(given);
    for (Index r = 0; r < rows; ++r) {
        const GivenNumbers row(values + jacobian() + r * n, n);
        result += values[w() + r] * row.dot(given) * row;
    }
}

void LowRank::clear(double* values, Index i) const {
    values[i] = values[d() + i] = 0;
    for (Index r = 0; r < rows; ++r) values[jacobian() + r * n + i] = 0;
}

std::vector<double> LowRank::to_dense(const double* values,
                                      const std::vector<Index>& elements) const {
    const Index size = std::ssize(elements);
    const Eigen::MatrixXd columns =
        GivenTable(values + jacobian(), n, rows)(elements, Eigen::all).transpose();
    std::vector<double> dense(size * size);
    weighted_gram(rows, size, columns.data(), values + w(), dense.data());
    for (Index k = 0; k < size; ++k) dense[k * (size + 1)] += values[d() + elements[k]];
    return dense;
}

bool LowRankFactor::factorise(const double* values, const double* is_free, const double* added) {
    const auto [n, m] = form_;
    const GivenNumbers w(values + form_.w(), m);
    const bool positive = (w.array() >= 0).all();  // Otherwise all elements count as weak.
    const auto own = [&](Index i) { return values[form_.d() + i] + added[i]; };
    inverse_.resize(n);
    scaled_.resize(n * m);
    for (Index i = 0; i < n; ++i) {
        const double part = own(i);
        const bool strong =
            positive & (is_free[i] > 0) & (part > strong_share * std::abs(values[i]));
        inverse_[i] = strong ? 1 / part : 0;
    }
    weak_.clear();
    for (Index i = 0; i < n; ++i) {
        if (inverse_[i] == 0 && is_free[i] > 0) weak_.push_back(i);
    }
    const GivenTable jacobian(values + form_.jacobian(), n, m);
    for (Index r = 0; r < m; ++r) {
        Table(scaled_.data(), n, m).col(r) =
            (GivenNumbers(is_free, n).array() > 0)
                .select(std::sqrt(std::abs(w[r])) * jacobian.col(r), 0);
    }

    capacitance_.resize(m * m);
    weighted_gram(n, m, scaled_.data(), inverse_.data(), capacitance_.data());
    Table(capacitance_.data(), m, m).diagonal().array() += 1;
    if (!dense::cholesky(m, capacitance_.data())) return false;

    const Index k = std::ssize(weak_);
    whitened_.resize(m * k);
    complement_.resize(k * k);
    work_.resize(m + k);
    Table z(whitened_.data(), m, k);
    for (Index j = 0; j < k; ++j) {
        z.col(j) = GivenTable(scaled_.data(), n, m).row(weak_[j]);
        lower_triangle(capacitance_, m).solveInPlace(z.col(j));
    }
    Numbers(work_.data(), m) = (w.array() < 0).select(-1, Eigen::VectorXd::Ones(m));
    weighted_gram(m, k, z.data(), work_.data(), complement_.data());
    for (Index j = 0; j < k; ++j) complement_[j * (k + 1)] += own(weak_[j]);
    return dense::cholesky(k, complement_.data());
}

void LowRankFactor::solve(double* b) {
    const auto [n, m] = form_;
    const Index k = std::ssize(weak_);
    const GivenTable r(scaled_.data(), n, m);
    const GivenTable z(whitened_.data(), m, k);
    const GivenNumbers inverse(inverse_.data(), n);
    Numbers x(b, n);
    Numbers t(work_.data(), m);
    Numbers weak(work_.data() + m, k);
    for (Index j = 0; j < k; ++j) weak[j] = b[weak_[j]];

    x = (inverse.array() > 0).select(x, 0);
    for (Index row = 0; row < m; ++row) t[row] = r.col(row).cwiseProduct(inverse).dot(x);
    lower_triangle(capacitance_, m).solveInPlace(t);
    for (Index j = 0; j < k; ++j) weak[j] -= z.col(j).dot(t);
    dense::cholesky_solve(k, 1, complement_.data(), weak.data());
    for (Index j = 0; j < k; ++j) t += weak[j] * z.col(j);
    upper_triangle(capacitance_, m).solveInPlace(t);
    x.noalias() -= r * t;
    x.array() *= inverse.array();
    for (Index j = 0; j < k; ++j) b[weak_[j]] = weak[j];
}

// With Y = L^-1 R D^-1, a strong element has 1 / D - |Y|^2 + Y^T Z (D_F + Z^T Z)^-1 Z^T Y.
void LowRankFactor::invert_diagonal(double* diagonal) const {
    const auto [n, m] = form_;
    const Index k = std::ssize(weak_);
    const GivenNumbers inverse(inverse_.data(), n);
    Eigen::MatrixXd y = inverse.asDiagonal() * GivenTable(scaled_.data(), n, m);
    upper_triangle(capacitance_, m).solveInPlace<Eigen::OnTheRight>(y);
    Eigen::MatrixXd through = y * GivenTable(whitened_.data(), m, k);
    if (k > 0) upper_triangle(complement_, k).solveInPlace<Eigen::OnTheRight>(through);
    Numbers(diagonal, n) = inverse - y.rowwise().squaredNorm() + through.rowwise().squaredNorm();
    std::vector<double> weak(k);
    dense::inverse_diagonal(k, complement_.data(), weak.data());
    for (Index j = 0; j < k; ++j) diagonal[weak_[j]] = weak[j];
}

}  // namespace gna
