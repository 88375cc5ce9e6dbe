#include "core/drivers/fit/lanczos.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <optional>

#include "core/drivers/fit/problems.hpp"
#include "core/shapes/matrices/dense.hpp"
#include "core/shapes/matrices/sparse_factor.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr Index most_products = 10;
/// The difference of gradients spans this share of a perturbation.
constexpr double difference = 0.1;
/// Eigenvalues of the Hessian, in units of the objective's matrix. One under the first leads to a
/// search. If a product adds less than the second to the subspace, none is missing from it.
constexpr double soft = 0.2;
constexpr double exhausted = 0.02;

/// L with L L^T the objective's matrix over some of its elements, be that dense or sparse.
class Root {
   public:
    explicit Root(const newton::Settings& settings)
        : n_(settings.n), low_rank_(MatrixLayout(settings).low_rank) {
        if (settings.pattern) sparse_.emplace(*settings.pattern);
    }

    bool factorise(const double* matrix, const std::vector<Index>& free, const VectorXd& added) {
        free_ = free;
        if (sparse_) {
            return sparse_->factorise(matrix, spread(VectorXd::Ones(added.size())).data(),
                                      spread(added).data());
        }
        if (low_rank_) {
            dense_ = Eigen::Map<const MatrixXd>(low_rank_->to_dense(matrix, free).data(),
                                                added.size(), added.size());
        } else {
            dense_ = Eigen::Map<const MatrixXd>(matrix, n_, n_)(free, free);
        }
        dense_.diagonal() += added;
        return dense::cholesky(dense_.rows(), dense_.data());
    }

    VectorXd transposed_times(const VectorXd& x) const {
        return sparse_ ? by(&SparseFactor::multiply_by_root_transposed, x)
                       : dense_.transpose().triangularView<Eigen::Upper>() * x;
    }
    VectorXd solve(const VectorXd& x) const {
        return sparse_ ? by(&SparseFactor::solve_root, x) : lower().solve(x);
    }
    VectorXd solve_transposed(const VectorXd& x) const {
        return sparse_ ? by(&SparseFactor::solve_root_transposed, x)
                       : dense_.transpose().triangularView<Eigen::Upper>().solve(x);
    }

   private:
    Eigen::TriangularView<const MatrixXd, Eigen::Lower> lower() const {
        return dense_.triangularView<Eigen::Lower>();
    }

    VectorXd spread(const VectorXd& x) const {
        VectorXd all = VectorXd::Zero(n_);
        all(free_) = x;
        return all;
    }

    VectorXd by(void (SparseFactor::*operation)(double*) const, const VectorXd& x) const {
        VectorXd all = spread(x);
        ((*sparse_).*operation)(all.data());
        return all(free_);
    }

    Index n_;
    std::optional<LowRank> low_rank_;
    std::vector<Index> free_;
    MatrixXd dense_;
    std::optional<SparseFactor> sparse_;
};

/// In the coordinates L^T x, where L L^T is the objective's matrix.
class Subspace {
   public:
    Subspace(const Tasks& tasks, const Reports& reports, Index task, const Evaluation& here)
        : tasks_(&tasks),
          value_(here.value),
          x_(reports.point(task)),
          perturbation_(reports[task].perturbation),
          root_(tasks.settings) {
        const Index n = tasks.settings.n;
        for (Index i = 0; i < n; ++i) {
            if (reports.hint(task)[i] == newton::Hint::suspect) free_.push_back(i);
        }
        gradient_ = Eigen::Map<const VectorXd>(here.gradient, n)(free_);
        VectorXd diagonal = gradient_;
        for (Index k = 0; k < diagonal.size(); ++k) {
            const double m = tasks.diagonal(here.matrix, free_[k]);
            diagonal[k] = m != 0              ? std::abs(m)
                          : gradient_[k] != 0 ? gradient_[k] * gradient_[k]
                                              : 1;
        }
        // Without a wide ridge, a perturbation along a flat direction would go far out.
        const bool weak = (reports[task].checks & newton::Check::weak) != 0;
        for (double ridge = weak ? 1e-2 : 1e-5; ridge < 1e100; ridge = std::max(10 * ridge, 1e-2)) {
            if (root_.factorise(here.matrix, free_, ridge * diagonal)) break;
        }
        next_ = VectorXd::NullaryExpr(std::ssize(free_),
                                      [](Index i) { return newton::irregular(int(i)); });
        found_ = {in_x(perturbation_ * next_),
                  0.5 * perturbation_ * perturbation_ * next_.squaredNorm()};
        next_.normalize();
        basis_.resize(next_.size(), 0);
        products_.resize(next_.size(), 0);
    }

    bool open() const { return open_; }
    const Directions& directions() const { return found_; }

    /// Moves `point` from the minimum along the next direction, on the side that bounds allow best.
    void displace(double* point) {
        const std::vector<double> step = in_x(difference * perturbation_ * next_);
        const auto taken = [&](double side) {
            return VectorXd::NullaryExpr(std::ssize(free_),
                                         [&, side](Index k) {
                                             const Index i = free_[k];
                                             const double wanted = side * step[i];
                                             return tasks_->periodic(i)
                                                        ? wanted
                                                        : tasks_->inside(i, x_[i] + wanted) - x_[i];
                                         })
                .eval();
        };
        const auto whitened = [&](double side) -> VectorXd {
            return root_.transposed_times(taken(side));
        };
        const auto miss = [&](double side, const VectorXd& found) {
            return (found - side * difference * perturbation_ * next_).norm();
        };
        const double slack = 1e-3 * perturbation_;
        double side = 1;
        VectorXd found = whitened(side);
        if (const double forward = miss(side, found); forward > slack) {
            const VectorXd back = whitened(-1);
            side = miss(-1, back) < forward - slack ? -1 : 1;
            if (side < 0) found = back;
            if (miss(side, found) > slack) residuals_ = std::numeric_limits<double>::infinity();
        }
        next_ = found;
        for (const Index i : free_) point[i] = tasks_->inside(i, x_[i] + side * step[i]);
    }

    /// Takes the gradient at that point.
    void extend(const double* gradient) {
        VectorXd product = root_.solve(
            Eigen::Map<const VectorXd>(gradient, tasks_->settings.n)(free_) - gradient_);
        const VectorXd known = basis_.transpose() * next_;
        next_ -= basis_ * known;
        product -= products_ * known;
        const double length = next_.norm();
        open_ = length > exhausted * difference * perturbation_ && product.allFinite();
        if (!open_) return;
        const Index count = basis_.cols() + 1;
        basis_.conservativeResize(Eigen::NoChange, count);
        products_.conservativeResize(Eigen::NoChange, count);
        basis_.col(count - 1) = next_ / length;
        products_.col(count - 1) = product / length;

        const MatrixXd projected = basis_.transpose() * products_;
        const Eigen::SelfAdjointEigenSolver<MatrixXd> modes(0.5 *
                                                            (projected + projected.transpose()));
        if (modes.eigenvalues()[0] < soft)
            found_.softest = in_x(perturbation_ * basis_ * modes.eigenvectors().col(0));
        next_ = products_.col(count - 1) - basis_ * projected.col(count - 1);
        // Among m elements, one direction has a share of only 1 / sqrt(m) in the first vector.
        const double least = exhausted / std::sqrt(static_cast<double>(free_.size()));
        // The next vector is p(H) times the first, over the product of the residuals' lengths,
        // where p has the Ritz values for its roots (Parlett 1998, chapter 12). So an eigenvalue
        // under `soft` has a share in the first vector of at most that product over |p(soft)|.
        residuals_ *= next_.norm();
        const double gaps = (modes.eigenvalues().array() - soft).max(0).prod();
        open_ = count < std::min(most_products, std::ssize(free_)) &&
                modes.eigenvalues()[0] > -soft && next_.norm() > least &&
                !(residuals_ < least * gaps);
        next_.normalize();
    }

    /// Whether the statistic and its slopes at the step `any`, on one side, are those of the
    /// matrix.
    bool foresees(double side, const Evaluation& there, double tolerance) const {
        const Index n = tasks_->settings.n;
        const VectorXd step = side * Eigen::Map<const VectorXd>(found_.any.data(), n)(free_);
        const VectorXd slopes = Eigen::Map<const VectorXd>(there.gradient, n)(free_);
        const VectorXd missed = root_.solve(slopes) - root_.transposed_times(step);
        return std::abs(there.value - value_ - found_.rise) < confirming_rise &&
               0.5 * missed.squaredNorm() < distinctly_lower * tolerance;
    }

    void confirm() { found_.any.clear(); }

   private:
    std::vector<double> in_x(const VectorXd& whitened) const {
        std::vector<double> step(tasks_->settings.n);
        const VectorXd own = root_.solve_transposed(whitened);
        for (Index k = 0; k < own.size(); ++k) step[free_[k]] = own[k];
        return step;
    }

    const Tasks* tasks_;
    double value_;
    const double* x_;
    double perturbation_;
    Root root_;
    std::vector<Index> free_;
    VectorXd gradient_;
    MatrixXd basis_;
    MatrixXd products_;
    VectorXd next_;
    Directions found_;
    double residuals_ = 1;  ///< infinite once a bound has turned a direction
    bool open_ = true;
};

/// Where other elements rest on a kink, the distance to the minimum is not 0 and so confirms
/// nothing. The marked elements are then judged by their own slopes.
void confirm_beside_kinks(const Tasks& minima, const Reports& reports,
                          const std::vector<Index>& chosen, const Evaluate& evaluate,
                          std::vector<std::optional<Subspace>>& spaces) {
    Tasks displaced(minima.settings, minima.bounds());
    std::vector<Index> owners;
    for (Index k = 0; k < std::ssize(spaces); ++k) {
        if (!minima.settings.kinks || reports[chosen[k]].cuts == 0) continue;
        owners.push_back(k);
        for (const double side : {1, -1}) {
            double* point = displaced.add(minima, k, minima[k]);
            for (Index i = 0; i < minima.settings.n; ++i)
                point[i] = minima.inside(i, point[i] + side * spaces[k]->directions().any[i]);
        }
    }
    if (owners.empty()) return;
    std::vector<char> foreseen(displaced.size());
    evaluate(displaced, Wanted::gradient, [&](Index look, const Evaluation& there) {
        const Index k = owners[look / 2];
        foreseen[look] =
            spaces[k]->foresees(look % 2 == 0 ? 1 : -1, there, reports[chosen[k]].tolerance) ? 1
                                                                                             : 0;
    });
    for (std::size_t pair = 0; pair < owners.size(); ++pair) {
        reports[chosen[owners[pair]]].evaluations += 2;
        if (foreseen[2 * pair] + foreseen[2 * pair + 1] == 2) spaces[owners[pair]]->confirm();
    }
}

}  // namespace

std::vector<Directions> find_directions(const Tasks& tasks, const Reports& reports,
                                        const std::vector<Index>& chosen,
                                        const Evaluate& evaluate) {
    std::vector<std::optional<Subspace>> spaces(chosen.size());
    Tasks minima(tasks.settings, tasks.bounds());
    for (const Index task : chosen) minima.add(tasks, task, reports.point(task));
    evaluate(minima, Wanted::curvature, [&](Index k, const Evaluation& found) {
        reports[chosen[k]].evaluations++;
        spaces[k].emplace(tasks, reports, chosen[k], found);
    });
    for (;;) {
        Tasks displaced(tasks.settings, tasks.bounds());
        std::vector<Index> owners;
        for (Index k = 0; k < std::ssize(spaces); ++k) {
            if (!spaces[k]->open()) continue;
            displaced.add(minima, k, minima[k]);
            reports[chosen[k]].evaluations++;
            owners.push_back(k);
        }
        if (owners.empty()) break;
        parallel_for(displaced.size(),
                     [&](Index k, int /*worker*/) { spaces[owners[k]]->displace(displaced[k]); });
        evaluate(displaced, Wanted::gradient, [&](Index k, const Evaluation& found) {
            spaces[owners[k]]->extend(found.gradient);
        });
    }
    confirm_beside_kinks(minima, reports, chosen, evaluate, spaces);
    std::vector<Directions> found;
    found.reserve(spaces.size());
    for (const auto& space : spaces) found.push_back(space->directions());
    return found;
}

}  // namespace gna
