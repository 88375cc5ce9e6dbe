#include "core/drivers/fit/whitening.hpp"

#include <Eigen/Eigenvalues>
#include <limits>
#include <numeric>

#include "core/drivers/fit/inversion.hpp"

namespace gna {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using newton::Role;

constexpr int most_refinements = 5;
constexpr std::size_t most_valleys = 2;
/// A basis soon goes out of date.
constexpr int most_evaluations = 50;
/// Eigenvalues of a matrix with a unit diagonal: one under the first is rounding, and a basis is
/// good once all are above the second.
constexpr double rounding = 1e-14;
constexpr double good = 1e-3;
/// A direction that moves the prediction this much less than its elements do is `weak`.
constexpr double weakly = 1e-4;
/// It is flat if that is within so many roundings.
constexpr double flat_roundings = 30;
/// An element takes part in a direction with a larger share than this.
constexpr double negligible = 1e-4;

}  // namespace

struct Whitening::Basis {
    MatrixXd columns;
    VectorXd scales;           ///< sqrt(M_ii), in x
    std::vector<Index> mixed;  ///< the columns that are whitened
    std::vector<Index> own;    ///< elements on a bound, which keep their own coordinate
    std::vector<Index> flat;   ///< columns that were found to do nothing
    MatrixXd matrix;           ///< in z, as last seen
    VectorXd gradient;
    bool settled = false;

    /// How far a column moves the prediction, over how far its elements would one by one.
    double strength(Index k) const {
        return std::sqrt(std::abs(matrix(k, k))) / scales.cwiseProduct(columns.col(k)).norm();
    }

    void begin(const Tasks& tasks, Index task) {
        scales = matrix.diagonal().cwiseAbs().cwiseSqrt();
        for (Index i = 0; i < scales.size(); ++i) {
            const double x = tasks[task][i];
            if (tasks.roles(task)[i] == Role::held || !(scales[i] > 1e-140)) {
                scales[i] = 0;
            } else {
                const bool on_bound = x <= tasks.lower(i) || x >= tasks.upper(i);
                (on_bound && !tasks.periodic(i) ? own : mixed).push_back(i);
            }
        }
    }

    void refine(bool first, double epsilon) {
        const auto is_flat = [&](Index k) {
            const bool lost = strength(k) <= flat_roundings * epsilon;
            if (lost) flat.push_back(k);
            return lost;
        };
        std::erase_if(mixed, is_flat);
        std::erase_if(own, is_flat);
        const VectorXd norms = matrix.diagonal()(mixed).cwiseAbs().cwiseSqrt().cwiseInverse();
        const MatrixXd scaled = norms.asDiagonal() * matrix(mixed, mixed) * norms.asDiagonal();
        settled = mixed.empty() || !scaled.allFinite();
        if (settled) return;
        const Eigen::SelfAdjointEigenSolver<MatrixXd> modes(scaled);
        const VectorXd sizes = modes.eigenvalues().cwiseAbs().cwiseMax(rounding);
        settled = !first && sizes.minCoeff() > good;
        if (settled) return;
        const MatrixXd change = norms.asDiagonal() * modes.eigenvectors() *
                                sizes.cwiseSqrt().cwiseInverse().asDiagonal();
        const MatrixXd whitened = columns(Eigen::all, mixed) * change;
        columns(Eigen::all, mixed) = whitened;
        if (own.empty()) return;
        // As an element leaves its bound, the others follow it down their valley.
        const VectorXd signs = modes.eigenvalues().unaryExpr(
            [](double x) { return std::abs(x) > 100 * rounding ? std::copysign(1.0, x) : 0.0; });
        columns(Eigen::all, own) -=
            whitened * (signs.asDiagonal() * (change.transpose() * matrix(mixed, own)));
    }
};

Whitening::Whitening(Solver& solver, const Solver::Sources& sources, const Tasks& tasks)
    : solver_(solver), sources_(sources), tasks_(tasks), bases_(tasks.size()) {
    const Index n = tasks.settings.n;
    for (Basis& basis : bases_) {
        basis.columns.setIdentity(n, n);
        basis.scales.setZero(n);
    }
    std::vector<Index> open(tasks.size());
    std::iota(open.begin(), open.end(), 0);
    for (int round = 0; !open.empty(); ++round) {
        solver.evaluate(in_z(open), sources, [&](Index k, const Evaluation& found) {
            Basis& basis = bases_[open[k]];
            basis.gradient = Eigen::Map<const VectorXd>(found.gradient, n);
            basis.matrix = Eigen::Map<const MatrixXd>(found.matrix, n, n);
            if (round == 0) basis.begin(tasks, open[k]);
            basis.settled = round == most_refinements;
            if (!basis.settled) basis.refine(round == 0, tasks.settings.epsilon);
        });
        std::erase_if(open, [&](Index task) { return bases_[task].settled; });
    }
}

Whitening::~Whitening() = default;

/// The extras are B, x0, z0, and the bounds that z does not know of. A whitened coordinate starts
/// as far from 0 as x is in errors, so that a search knows how coarsely x is rounded.
Tasks Whitening::in_z(const std::vector<Index>& chosen) const {
    const Index n = tasks_.settings.n;
    constexpr double infinity = std::numeric_limits<double>::infinity();
    Tasks tasks(tasks_.settings, tasks_.bounds());
    for (const Index task : chosen) {
        const Basis& basis = bases_[task];
        const Eigen::Map<const VectorXd> x(tasks_[task], n);
        Eigen::Map<VectorXd> z(tasks.add(tasks_, task, x.data()), n);
        Eigen::Map<VectorXd> roles(tasks.roles(tasks.size() - 1), n);
        Eigen::Map<MatrixXd> extras(tasks.extras(tasks.size() - 1), n, n + 4);
        roles.setConstant(Role::held);
        roles(basis.own).setConstant(Role::free);
        roles(basis.mixed).setConstant(Role::unbounded);
        extras.col(n + 2).setConstant(-infinity);
        extras.col(n + 3).setConstant(infinity);
        const double span = basis.scales.cwiseProduct(x).norm();
        for (const Index k : basis.mixed) z[k] = span / std::sqrt(basis.mixed.size());
        for (Index i = 0; i < n; ++i) {
            if (basis.scales[i] == 0 || roles[i] == Role::free || tasks.periodic(i)) continue;
            extras(i, n + 2) = tasks.lower(i);
            extras(i, n + 3) = tasks.upper(i);
        }
        extras.leftCols(n) = basis.columns;
        extras.col(n) = x;
        extras.col(n + 1) = z;
    }
    return tasks;
}

Conditioning Whitening::conditioning(Index task) const {
    const Basis& basis = bases_[task];
    Conditioning found;
    const auto is_weak = [&](Index k) { return basis.strength(k) < weakly; };
    found.weak =
        std::ranges::any_of(basis.mixed, is_weak) || std::ranges::any_of(basis.own, is_weak);
    if (basis.flat.empty()) return found;
    MatrixXd directions = basis.scales.asDiagonal() * basis.columns(Eigen::all, basis.flat);
    directions.colwise().normalize();
    for (Index i = 0; i < directions.rows(); ++i) {
        if (directions.row(i).norm() > negligible) found.flat.push_back(i);
    }
    for (Index k = 0; k < directions.cols(); ++k) {  // Gaussian elimination
        Index pivot = 0;
        directions.col(k).cwiseAbs().maxCoeff(&pivot);
        found.gauge.push_back(pivot);
        for (Index later = k + 1; later < directions.cols(); ++later)
            directions.col(later) -=
                directions(pivot, later) / directions(pivot, k) * directions.col(k);
    }
    return found;
}

std::vector<ProfilePoint> Whitening::profile_points(Index task) const {
    const Basis& basis = bases_[task];
    std::vector<Index> valleys = basis.flat;
    std::ranges::copy_if(basis.mixed, back_inserter(valleys),
                         [&](Index k) { return basis.strength(k) < weakly; });
    std::ranges::stable_sort(valleys, {}, [&](Index k) { return basis.strength(k); });
    if (valleys.size() > most_valleys) valleys.erase(valleys.begin() + most_valleys, valleys.end());

    std::vector<ProfilePoint> found;
    const Eigen::Map<const VectorXd> x(tasks_[task], basis.scales.size());
    for (const Index k : valleys) {
        const VectorXd way = basis.columns.col(k);
        Index held = 0;
        const double share = basis.scales.cwiseProduct(way).cwiseAbs().maxCoeff(&held);
        if (!(share > 0)) continue;
        for (const double factor : {2.0, 0.5, 0.1, 0.01, -0.5}) {
            const double change = (factor - 1) * (x[held] != 0 ? x[held] : 1 / basis.scales[held]);
            ProfilePoint& profile_point = found.emplace_back(ProfilePoint{held, {}});
            for (Index i = 0; i < x.size(); ++i)
                profile_point.start.push_back(tasks_.inside(i, x[i] + change / way[held] * way[i]));
        }
    }
    return found;
}

std::vector<newton::Progress> Whitening::minimise(std::vector<double>& points) {
    const Index n = tasks_.settings.n;
    std::vector<Index> all(tasks_.size());
    std::iota(all.begin(), all.end(), 0);
    Tasks tasks = in_z(all);
    tasks.settings.errors = 0;
    tasks.settings.max_refusals = 3;
    tasks.settings.max_evaluations = std::min(tasks.settings.max_evaluations, most_evaluations);
    const Reports reports = solver_.minimise(tasks, sources_);
    std::vector<newton::Progress> found;
    points.resize(tasks.size() * n);
    for (const Index task : all) {
        const auto in_x = [&](const double* z) -> VectorXd {
            using Row = Eigen::Map<const VectorXd>;
            return Row(tasks_[task], n) + bases_[task].columns * (Row(z, n) - Row(tasks[task], n));
        };
        VectorXd x = in_x(reports.point(task));
        found.push_back(reports[task]);
        if (reports[task].cause == newton::Cause::wall) {  // go on to the first bound in the way
            const VectorXd way = in_x(reports.hint(task)) - x;
            double share = 1;
            for (Index i = 0; i < n; ++i) {
                const double allowed = tasks.inside(i, x[i] + way[i]) - x[i];
                if (!tasks.periodic(i) && std::abs(allowed) < (1 - 1e-9) * std::abs(way[i]))
                    share = std::min(share, allowed / way[i]);
            }
            if (share < 1) {
                x += (share + 1e-9) * way;
            } else {
                found.back().cause = newton::Cause::ill_conditioned;
            }
        }
        for (Index i = 0; i < n; ++i) {
            const bool own = tasks.roles(task)[i] == Role::free;
            points[task * n + i] = own ? reports.point(task)[i] : tasks.inside(i, x[i]);
        }
    }
    return found;
}

void Whitening::covariance(Index task, double* covariance) const {
    const Basis& basis = bases_[task];
    const Index n = basis.scales.size();
    std::vector<Freedom> freedom =
        freedoms(tasks_, task, basis.gradient.data(), basis.matrix.data());
    MatrixXd columns = basis.columns;
    for (const Index k : basis.flat) freedom[k] = Freedom::fixed;
    for (const Index k : basis.own) {
        if (freedom[k] == Freedom::on_bound) columns.col(k) = VectorXd::Unit(n, k);
    }
    Eigen::Map<MatrixXd> result(covariance, n, n);
    covariance_from_curvature(basis.matrix.data(), freedom, covariance);

    // Whatever a column without an error moves has none either.
    VectorXd lost = VectorXd::Zero(n);
    for (Index k = 0; k < n; ++k) {
        if (std::isnan(result(k, k)) || std::ranges::count(basis.flat, k) > 0)
            lost += basis.scales.cwiseProduct(basis.columns.col(k)).normalized().cwiseAbs2();
        if (basis.scales[k] == 0 && tasks_.roles(task)[k] != Role::held) lost[k] = 1;
    }
    const MatrixXd known = result.unaryExpr([](double x) { return std::isnan(x) ? 0 : x; });
    result = columns * known * columns.transpose();
    for (Index i = 0; i < n; ++i) {
        if (lost[i] > negligible * negligible) mark_undetermined(n, i, covariance);
    }
}

}  // namespace gna
