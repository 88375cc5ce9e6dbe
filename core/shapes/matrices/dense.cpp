#include "core/shapes/matrices/dense.hpp"

#include <Eigen/Cholesky>
#include <vector>

#include "core/graph/context.hpp"
#include "core/shapes/matrices/gemm.hpp"

namespace gna::dense {

using Matrix = Eigen::Map<Eigen::MatrixXd>;
using ConstMatrix = Eigen::Map<const Eigen::MatrixXd>;
using Vector = Eigen::Map<Eigen::VectorXd>;

namespace {

/// Columns: enough for the products of panels to run at full speed, and few beside n.
Index panel_for(Index n) { return n < 300 ? 24 : n < 900 ? 48 : 96; }

}  // namespace

// Panel by panel. The factor is 0 below the last row that any column so far has reached, which
// spares a band most of the work (George and Liu 1981, chapter 4).
bool cholesky(Index n, double* a) {
    Matrix matrix(a, n, n);
    const Index panel = panel_for(n);
    Index reach = 0;
    for (Index j = 0, end = 0; j < n; j = end) {
        end = n - j < 4 * panel / 3 ? n : j + panel;
        reach = std::max(reach, end);
        for (Index column = j; column < end; ++column) {
            Index rows = n;
            while (rows > reach && matrix(rows - 1, column) == 0) --rows;
            reach = rows;
        }
        Eigen::Ref<Eigen::MatrixXd> corner = matrix.block(j, j, end - j, end - j);
        if (Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(corner).info() != Eigen::Success) return false;
        if (reach == end) continue;
        auto below = matrix.block(end, j, reach - end, end - j);
        corner.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(below);
        matrix.block(end, end, reach - end, reach - end)
            .selfadjointView<Eigen::Lower>()
            .rankUpdate(below, -1);
    }
    return true;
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
    const Index panel = panel_for(n);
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

// The squared lengths of the columns of L^-1, a panel at a time.
void inverse_diagonal(Index n, const double* factor, double* diagonal) {
    const Index panel = panel_for(n);
    const ConstMatrix lower(factor, n, n);
    for (Index j = 0; j < n; j += panel) {
        poll_interrupt();
        Eigen::MatrixXd columns = Eigen::MatrixXd::Identity(n - j, std::min(panel, n - j));
        lower.bottomRightCorner(n - j, n - j).triangularView<Eigen::Lower>().solveInPlace(columns);
        Vector(diagonal + j, columns.cols()) = columns.colwise().squaredNorm();
    }
}

void multiply(Index n, Index columns, const double* a, const double* b, double* out) {
    if (columns > 1)
        return host_gemm({.m = n, .n = columns, .k = n, .lda = n, .ldb = n, .ldc = n}, a, b, out);
    Vector(out, n).noalias() = ConstMatrix(a, n, n).selfadjointView<Eigen::Lower>() *
                               Eigen::Map<const Eigen::VectorXd>(b, n);
}

}  // namespace gna::dense
