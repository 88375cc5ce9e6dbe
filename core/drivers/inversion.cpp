#include "core/drivers/inversion.hpp"

#include <Eigen/Eigenvalues>
#include <limits>

#include "core/shapes/dense.hpp"

namespace gna {
namespace {

using Eigen::MatrixXd;

// Of a matrix with a unit diagonal: an eigenvalue below the first is rounding, and so is a share
// of its eigenvector below the second.
constexpr double flat = 1e-11;
constexpr double negligible = 1e-8;
constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

MatrixXd inverse_of(const MatrixXd& matrix) {
    const Index n = matrix.rows();
    MatrixXd factor = matrix;
    MatrixXd inverse = MatrixXd::Identity(n, n);
    if (!matrix.allFinite()) return inverse.setConstant(unknown);
    if (dense::cholesky(n, factor.data())) {
        dense::cholesky_solve(n, n, factor.data(), inverse.data());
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
        if (lost[i] < negligible) continue;
        inverse.row(i).setConstant(unknown);
        inverse.col(i).setConstant(unknown);
    }
    return inverse;
}

}  // namespace

void covariance_from_curvature(Index n, const double* curvature,
                               std::vector<bool>::const_iterator fixed, double* covariance) {
    std::vector<Index> free;
    for (Index i = 0; i < n; ++i) {
        if (!fixed[i]) free.push_back(i);
    }
    const MatrixXd matrix = Eigen::Map<const MatrixXd>(curvature, n, n)(free, free);
    const Eigen::VectorXd scale = matrix.diagonal().unaryExpr(
        [](double x) { return x == 0 ? 1 : 1 / std::sqrt(std::abs(x)); });
    Eigen::Map<MatrixXd> result(covariance, n, n);
    result.setZero();
    result(free, free) = 2 * scale.asDiagonal() *
                         inverse_of(scale.asDiagonal() * matrix * scale.asDiagonal()) *
                         scale.asDiagonal();
}

}  // namespace gna
