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

void multiply(Index n, Index columns, const double* a, const double* b, double* out) {
    if (columns > 1)
        return host_gemm({.m = n, .n = columns, .k = n, .lda = n, .ldb = n, .ldc = n}, a, b, out);
    Vector(out, n).noalias() = ConstMatrix(a, n, n).selfadjointView<Eigen::Lower>() *
                               Eigen::Map<const Eigen::VectorXd>(b, n);
}

}  // namespace gna::dense
