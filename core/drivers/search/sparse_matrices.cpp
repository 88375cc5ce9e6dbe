#include "core/drivers/search/sparse_matrices.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>

namespace gna::newton {
namespace {

using Columns = Eigen::Map<Eigen::MatrixXd>;
using Column = Eigen::Map<Eigen::VectorXd>;
using GivenColumn = Eigen::Map<const Eigen::VectorXd>;

}  // namespace

void SparseState::correct(const double* w, double along, bool keep) {
    if (!keep) updates_.clear();
    if (std::ssize(updates_) == Rules::remembered_updates) updates_.pop_front();
    updates_.push_back({{w, w + pattern.size()}, along});
}

void SparseState::multiply_correction(const double* x, double* out) const {
    const Index n = pattern.size();
    Column(out, n).setZero();
    for (const auto& [w, along] : updates_)
        Column(out, n) +=
            GivenColumn(w.data(), n).dot(GivenColumn(x, n)) / along * GivenColumn(w.data(), n);
}

// With the updates as the columns of W, and D = diag(along), the Woodbury identity gives
// (A + W D^-1 W^T)^-1 = A^-1 - A^-1 W C^-1 W^T A^-1, where C = D + W^T A^-1 W. If A is positive
// definite, so is that sum exactly if C has as many positive eigenvalues as D (Haynsworth 1968).
bool SparseState::factorise(const double* m, bool corrected, const double* is_free) {
    const Index n = pattern.size();
    const Index count = corrected ? std::ssize(updates_) : 0;
    free_updates_.resize(n * count);
    if (!factor.factorise(m, is_free, added.data())) return false;
    if (count == 0) return true;

    Columns w(free_updates_.data(), n, count);
    Eigen::VectorXd along(count);
    for (Index k = 0; k < count; ++k) {
        along[k] = std::copysign(1.0, updates_[k].along);
        w.col(k) = GivenColumn(updates_[k].w.data(), n).cwiseProduct(GivenColumn(is_free, n)) /
                   std::sqrt(std::abs(updates_[k].along));
    }
    solved_updates_ = free_updates_;
    for (Index k = 0; k < count; ++k) factor.solve(&solved_updates_[k * n]);
    Eigen::MatrixXd c = w.transpose() * Columns(solved_updates_.data(), n, count);
    c.diagonal() += along;
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> modes(c);
    const auto values = modes.eigenvalues().array();
    capacitance_.resize(count * count);
    Columns inverse(capacitance_.data(), count, count);
    inverse = modes.eigenvectors() * values.inverse().matrix().asDiagonal() *
              modes.eigenvectors().transpose();
    return inverse.allFinite() && (values > 0).count() == (along.array() > 0).count();
}

void SparseState::divide(double* b) {
    factor.solve(b);
    const Index n = pattern.size();
    const Index count = std::ssize(free_updates_) / n;
    if (count == 0) return;
    const Eigen::VectorXd shares =
        Columns(capacitance_.data(), count, count) *
        (Columns(free_updates_.data(), n, count).transpose() * Column(b, n));
    Column(b, n) -= Columns(solved_updates_.data(), n, count) * shares;
}

}  // namespace gna::newton
