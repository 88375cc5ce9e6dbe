#include "core/drivers/search/updated_factor.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>

namespace gna::newton {
namespace {

using Columns = Eigen::Map<Eigen::MatrixXd>;
using Column = Eigen::Map<Eigen::VectorXd>;
using GivenColumn = Eigen::Map<const Eigen::VectorXd>;

/// A step solves for the gradient and for each cut.
constexpr std::size_t most_solutions = 32;
/// The solutions of longer vectors would take much memory, and their factors are sparse and quick.
constexpr Index longest_remembered = 1 << 14;

}  // namespace

UpdatedFactor::UpdatedFactor(Index n, int most_updates, Index most_held, Factorise factorise,
                             Solve solve)
    : n_(n),
      most_updates_(most_updates),
      most_held_(most_held),
      factorise_(std::move(factorise)),
      solve_(std::move(solve)) {}

void UpdatedFactor::correct(const double* w, double along, bool keep) {
    if (!keep) updates_.clear();
    if (std::ssize(updates_) == most_updates_) updates_.pop_front();
    updates_.push_back({{w, w + n_}, along});
}

void UpdatedFactor::multiply_correction(const double* x, double* out) const {
    Column(out, n_).setZero();
    for (const Update& update : updates_) {
        const GivenColumn w(update.w.data(), n_);
        Column(out, n_) += w.dot(GivenColumn(x, n_)) / update.along * w;
    }
}

bool UpdatedFactor::serves(const double* is_free, const std::vector<double>& added) const {
    if (!lasting_ || added != added_) return false;
    Index held = 0;
    for (Index i = 0; i < n_; ++i) {
        if (is_free[i] > is_free_[i]) return false;
        held += is_free[i] < is_free_[i] ? 1 : 0;
    }
    return held <= (definite_ ? most_held_ : 0);
}

void UpdatedFactor::solve_anew(std::vector<double>& b) const {
    Column(b.data(), n_).array() *= GivenColumn(is_free_.data(), n_).array();
    solve_(b.data());
}

bool UpdatedFactor::factorise(const double* m, bool lasting, bool corrected, const double* is_free,
                              const std::vector<double>& added) {
    if (!lasting || !serves(is_free, added)) {
        lasting_ = false;
        is_free_.assign(is_free, is_free + n_);
        added_ = added;
        solutions_.clear();
        inverse_columns_.clear();
        for (Update& update : updates_) update.solved.clear();
        definite_ = factorise_(m, is_free, added.data());
        lasting_ = lasting;
    }
    if (!definite_) return false;

    held_.clear();
    for (Index i = 0; i < n_; ++i) {
        if (is_free[i] < is_free_[i]) held_.push_back(i);
    }
    const Index updates = corrected ? std::ssize(updates_) : 0;
    const Index count = updates + std::ssize(held_);
    signs_.assign(count, 0);
    solved_columns_.resize(n_ * count);
    products_.resize(count * count);
    Columns solved(solved_columns_.data(), n_, count);
    Columns products(products_.data(), count, count);
    for (Index k = 0; k < updates; ++k) {
        Update& update = updates_[k];
        if (update.solved.empty()) solve_anew(update.solved = update.w);
        signs_[k] = std::copysign(1.0, update.along);
        solved.col(k) = GivenColumn(update.solved.data(), n_) / std::sqrt(std::abs(update.along));
    }
    std::vector<double> lengths;  // that give each unit vector the length 1 in the norm of A^-1
    for (const Index i : held_) {
        std::vector<double>& unit = inverse_columns_[i];
        if (unit.empty()) {
            unit.resize(n_);
            unit[i] = 1;
            solve_anew(unit);
        }
        solved.col(updates + std::ssize(lengths)) =
            GivenColumn(unit.data(), n_) / std::sqrt(unit[i]);
        lengths.push_back(1 / std::sqrt(unit[i]));
    }
    for (Index k = 0; k < count; ++k) {
        if (k < updates) {
            products.row(k) = GivenColumn(updates_[k].w.data(), n_).transpose() * solved /
                              std::sqrt(std::abs(updates_[k].along));
        } else {
            products.row(k) = lengths[k - updates] * solved.row(held_[k - updates]);
        }
    }
    return stiffen(1);
}

// With the updates as the columns of W, D = diag(along) and Z = A^-1 W, the Woodbury identity gives
// (t A + W D^-1 W^T)^-1 = (A^-1 - Z C^-1 Z^T) / t, where C = t D + W^T Z. A held element is the
// limit in which its entry of D falls to 0. If A is positive definite, so is that sum exactly if C
// has as many negative eigenvalues as D (Haynsworth 1968).
bool UpdatedFactor::stiffen(double t) {
    stiffness_ = t;
    const Index count = std::ssize(signs_);
    if (!definite_ || count == 0) return definite_;
    const GivenColumn signs(signs_.data(), count);
    Eigen::MatrixXd c = Columns(products_.data(), count, count);
    c.diagonal() += t * signs;
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> modes(c);
    const auto values = modes.eigenvalues().array();
    inverse_capacitance_.resize(count * count);
    Columns inverse(inverse_capacitance_.data(), count, count);
    inverse = modes.eigenvectors() * values.inverse().matrix().asDiagonal() *
              modes.eigenvectors().transpose();
    return inverse.allFinite() && (values < 0).count() == (signs.array() < 0).count();
}

void UpdatedFactor::divide(double* b) {
    const Index count = std::ssize(signs_);
    const Columns solved(solved_columns_.data(), n_, count);
    Column x(b, n_);
    const Eigen::VectorXd shares =
        Columns(inverse_capacitance_.data(), count, count) * (solved.transpose() * x);
    const auto known = std::ranges::find_if(solutions_, [&](const Update& earlier) {
        return std::equal(b, b + n_, earlier.w.begin());
    });
    if (known != solutions_.end()) {
        std::ranges::copy(known->solved, b);
    } else if (n_ > longest_remembered) {
        solve_(b);
    } else {
        if (solutions_.size() == most_solutions) solutions_.pop_front();
        std::vector<double> given(b, b + n_);
        solve_(b);
        solutions_.push_back({std::move(given), 0, {b, b + n_}});
    }
    if (count > 0) x -= solved * shares;
    x /= stiffness_;
    for (const Index i : held_) b[i] = 0;
}

}  // namespace gna::newton
