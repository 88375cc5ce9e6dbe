#include "core/drivers/fit/inversion.hpp"

#include <Eigen/Eigenvalues>
#include <limits>

#include "core/shapes/machine.hpp"
#include "core/shapes/matrices/dense.hpp"
#include "core/shapes/matrices/sparse_factor.hpp"

namespace gna {
namespace {

using Eigen::MatrixXd;

// Of a matrix with a unit diagonal: an eigenvalue below the first is rounding, and so is a share
// of its eigenvector below the second.
constexpr double flat = 1e-13;
constexpr double negligible_share = 1e-8;
constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

MatrixXd inverse_of(const MatrixXd& matrix) {
    const Index n = matrix.rows();
    MatrixXd factor = matrix;
    MatrixXd inverse(n, n);
    if (!matrix.allFinite()) return inverse.setConstant(unknown);
    if (dense::cholesky(n, factor.data())) {
        dense::cholesky_inverse(n, factor.data(), inverse.data());
        if (n == 0 || inverse.diagonal().maxCoeff() < 1 / flat) return inverse;
    }
    const Eigen::SelfAdjointEigenSolver<MatrixXd> modes(matrix);
    Eigen::VectorXd lost = Eigen::VectorXd::Zero(n);
    inverse.setZero();
    for (Index k = 0; k < n; ++k) {
        const auto mode = modes.eigenvectors().col(k);
        if (modes.eigenvalues()[k] > flat) {
            inverse.noalias() += mode / modes.eigenvalues()[k] * mode.transpose();
        } else {
            lost += mode.cwiseAbs2();
        }
    }
    for (Index i = 0; i < n; ++i) {
        if (lost[i] >= negligible_share) mark_undetermined(n, i, inverse.data());
    }
    return inverse;
}

MatrixXd covariance_of(const MatrixXd& curvature) {
    const Eigen::VectorXd scale = curvature.diagonal().unaryExpr(
        [](double x) { return x == 0 ? 1 : 1 / std::sqrt(std::abs(x)); });
    return 2 * scale.asDiagonal() *
           inverse_of(scale.asDiagonal() * curvature * scale.asDiagonal()) * scale.asDiagonal();
}

}  // namespace

std::vector<Freedom> freedoms(const Tasks& tasks, Index task, const double* gradient,
                              const double* curvature) {
    const Index n = tasks.settings.n;
    std::vector<Freedom> found(n, Freedom::free);
    for (Index i = 0; i < n; ++i) {
        const double x = tasks[task][i];
        const bool outwards = gradient[i] > 0 ? x <= tasks.lower(i) : x >= tasks.upper(i);
        if (outwards && !tasks.periodic(i) &&
            newton::presses(gradient[i], tasks.diagonal(curvature, i)))
            found[i] = Freedom::on_bound;
        if (tasks.roles(task)[i] == newton::Role::held) found[i] = Freedom::fixed;
    }
    return found;
}

void covariance_from_curvature(const double* curvature, const std::vector<Freedom>& freedom,
                               double* covariance) {
    const Index n = std::ssize(freedom);
    std::vector<Index> free;
    std::vector<Index> varied;
    for (Index i = 0; i < n; ++i) {
        if (freedom[i] == Freedom::free) free.push_back(i);
        if (freedom[i] != Freedom::fixed) varied.push_back(i);
    }
    const Eigen::Map<const MatrixXd> matrix(curvature, n, n);
    Eigen::Map<MatrixXd> result(covariance, n, n);
    result.setZero();
    result(free, free) = covariance_of(matrix(free, free));
    if (varied.size() == free.size()) return;
    const MatrixXd unbounded = covariance_of(matrix(varied, varied));
    for (Index k = 0; k < std::ssize(varied); ++k) {
        if (freedom[varied[k]] == Freedom::on_bound) result(varied[k], varied[k]) = unbounded(k, k);
    }
}

std::vector<double> sparse_variances(const SparsePattern& pattern, const double* curvature,
                                     const std::vector<Freedom>& freedom) {
    const Index n = pattern.size();
    std::vector<double> variances(n), is_free(n);
    SparseFactor factor(pattern);
    // First with the elements on bounds free, for their own variances, and then with them held.
    const auto invert = [&](bool on_bounds) {
        for (Index i = 0; i < n; ++i)
            is_free[i] =
                freedom[i] == Freedom::free || (on_bounds && freedom[i] == Freedom::on_bound);
        const bool definite = factor.invert_diagonal(curvature, is_free.data(), variances.data());
        for (Index i = 0; i < n; ++i) {
            if (is_free[i] != 0) variances[i] = definite ? 2 * variances[i] : unknown;
        }
        return definite;
    };
    if (std::ranges::count(freedom, Freedom::on_bound) > 0) invert(true);
    if (invert(false) || n > machine::sparsity::most_dense) return variances;
    // Only the eigenvectors tell which elements take part in a direction that falls.
    std::vector<double> covariance(n * n);
    covariance_from_curvature(pattern.to_dense(curvature).data(), freedom, covariance.data());
    for (Index i = 0; i < n; ++i) variances[i] = covariance[i * (n + 1)];
    return variances;
}

void mark_undetermined(Index n, Index element, double* covariance) {
    Eigen::Map<MatrixXd> matrix(covariance, n, n);
    matrix.row(element).setConstant(unknown);
    matrix.col(element).setConstant(unknown);
}

}  // namespace gna
