#include "core/shapes/matrices/dense.hpp"

#include <Eigen/Cholesky>
#include <vector>

#include "core/shapes/matrices/gemm.hpp"

namespace gna::dense {

using Matrix = Eigen::Map<Eigen::MatrixXd>;
using ConstMatrix = Eigen::Map<const Eigen::MatrixXd>;
using Vector = Eigen::Map<Eigen::VectorXd>;

bool cholesky(Index n, double* a) {
    Matrix matrix(a, n, n);
    return n == 0 || Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(matrix).info() == Eigen::Success;
}

Index first_indefinite_row(Index n, const double* a) {
    Index definite = 0;
    for (Index indefinite = n + 1; indefinite - definite > 1;) {
        const Index size = (definite + indefinite) / 2;
        Eigen::MatrixXd minor = ConstMatrix(a, n, n).topLeftCorner(size, size);
        (cholesky(size, minor.data()) ? definite : indefinite) = size;
    }
    return definite;
}

void cholesky_solve(Index n, Index columns, const double* factor, double* b) {
    const ConstMatrix lower(factor, n, n);
    const auto solve = [&](auto right) {
        lower.triangularView<Eigen::Lower>().solveInPlace(right);
        lower.transpose().triangularView<Eigen::Upper>().solveInPlace(right);
    };
    if (n == 0 || columns == 0) return;
    columns == 1 ? solve(Vector(b, n)) : solve(Matrix(b, n, columns));
}

// X = L^-1 is lower triangular, and the inverse is X^T X. Each panel of columns leaves out the rows
// above it, which are 0 in X and mirrored in the inverse.
void cholesky_inverse(Index n, const double* factor, double* out) {
    const Index panel = n < 400 ? 24 : 96;
    const ConstMatrix lower(factor, n, n);
    Matrix x(out, n, n);
    x.setIdentity();
    Eigen::MatrixXd product;
    for (Index j = 0; j < n; j += panel) {
        lower.bottomRightCorner(n - j, n - j)
            .triangularView<Eigen::Lower>()
            .solveInPlace(x.block(j, j, n - j, std::min(panel, n - j)));
    }
    for (Index i = 0; i < n; i += panel) {
        const Index end = std::min(i + panel, n);
        product.noalias() = x.block(i, i, n - i, end - i).transpose() * x.block(i, 0, n - i, end);
        x.block(i, 0, end - i, end) = product;
    }
    x.triangularView<Eigen::StrictlyUpper>() = x.transpose();
}

void multiply(Index n, Index columns, const double* a, const double* b, double* out) {
    if (columns > 1)
        return host_gemm({.m = n, .n = columns, .k = n, .lda = n, .ldb = n, .ldc = n}, a, b, out);
    Vector(out, n).noalias() = ConstMatrix(a, n, n).selfadjointView<Eigen::Lower>() *
                               Eigen::Map<const Eigen::VectorXd>(b, n);
}

}  // namespace gna::dense
