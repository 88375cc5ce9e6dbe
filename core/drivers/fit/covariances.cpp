// The minimiser's errors.

#include <algorithm>

#include "core/drivers/fit/inversion.hpp"
#include "core/drivers/fit/minimiser.hpp"
#include "core/drivers/fit/slots.hpp"
#include "core/drivers/fit/whitening.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

const Conditioning& conditioning_of(const FitResult& result, Index problem) {
    static const Conditioning good;
    const auto found = result.conditioning.find(problem);
    return found == result.conditioning.end() ? good : found->second;
}

/// With each flat direction closed, so that the other elements have their errors.
FitOptions at_minima(const FitResult& result, Index n, const std::vector<Index>& chosen) {
    FitOptions options;
    for (const Index k : chosen) {
        const Index row = std::ssize(result.fixed) > n ? k : 0;
        std::copy_n(result.values.begin() + k * n, n, back_inserter(options.start));
        std::copy_n(result.fixed.begin() + row * n, n, back_inserter(options.fixed));
        for (const Index i : conditioning_of(result, k).gauge) options.fixed.end()[i - n] = true;
        options.entries.push_back(result.entries.empty() ? k : result.entries[k]);
    }
    return options;
}

}  // namespace

void Minimiser::each_covariance(const FitResult& result, Curvature curvature,
                                const OnCovariance& take) {
    const GraphLock lock(claimed_);
    const Unlocked unlocked(is_on_cpu());
    if (!result.revision.same_values()) {
        throw EvaluationError(
            "A node of the statistic was frozen or thawed after this fit, so its errors are no "
            "longer known. Fit again.");
    }
    const Snapshot::Visit visit(result.sources);
    if (result.values.empty()) return;
    // For a statistic without terms, the fit's own plan gives the Hessian.
    const auto gives_hessian = [](const auto& entry) {
        const Kind& kind = std::get<Kind>(entry.first);
        return kind.curvature == Curvature::gauss_newton && kind.form == Form::plain &&
               entry.second && entry.second->objective.exact;
    };
    if (std::ranges::any_of(compiled_, gives_hessian)) curvature = Curvature::gauss_newton;
    each_covariance(result, {curvature, result.careful},
                    problems_where(result, [](Index /*problem*/) { return true; }), take);
}

void Minimiser::each_covariance(const FitResult& result, Kind kind,
                                const std::vector<Index>& chosen, const OnCovariance& take) {
    std::vector<Index> plain;
    std::vector<Index> weak;
    for (const Index k : chosen) (conditioning_of(result, k).weak ? weak : plain).push_back(k);
    const std::vector<Index> poisoned = invert(result, kind, plain, take);
    invert(result, {kind.curvature, true}, poisoned, take);
    invert(result, {kind.curvature, kind.careful, Form::whitened}, weak, take);
}

/// Leaves out the problems whose curvature a careful plan may find to be finite, and gives those.
std::vector<Index> Minimiser::invert(const FitResult& result, Kind kind,
                                     const std::vector<Index>& chosen, const OnCovariance& wanted) {
    if (chosen.empty()) return {};
    const Index n = elements_;
    const FitOptions options = at_minima(result, n, chosen);
    const Problems problems(parameters_, statistic_.axes(), options);
    std::vector<char> poisoned(chosen.size());
    const auto work = [&](Solver& solver, Problems::Block& block, const Solver::Sources& sources,
                          Index first, bool /*calling*/) {
        const Tasks& tasks = block.tasks;
        const SparsePattern* pattern = tasks.settings.pattern;
        std::vector<double> covariance(pattern && !wanted.whole ? 0 : n * n);
        const auto give = [&](Index task) {
            for (const Index i : conditioning_of(result, chosen[first + task]).flat)
                mark_undetermined(n, i, covariance.data());
            for (Index i = 0; i < n && !wanted.whole; ++i) covariance[i] = covariance[i * (n + 1)];
            wanted.take(chosen[first + task], covariance.data());
        };
        if (kind.form == Form::whitened) {
            const Whitening whitening(solver, sources, tasks);
            for (Index task = 0; task < tasks.size(); ++task) {
                whitening.covariance(task, covariance.data());
                give(task);
            }
            return;
        }
        solver.evaluate(tasks, sources, [&](Index task, const Evaluation& found) {
            const auto [value, gradient, matrix] = found;
            const MatrixLayout layout(tasks.settings);
            const bool finite = std::all_of(matrix, matrix + layout.size(),
                                            [](double x) { return std::isfinite(x); });
            const bool again = !finite && !kind.careful &&
                               result.status[chosen[first + task]] != FitStatus::not_finite;
            poisoned[first + task] = again ? 1 : 0;
            if (again) return;
            const std::vector<Freedom> freedom = freedoms(tasks, task, gradient, matrix);
            const Index problem = chosen[first + task];
            if (pattern && !wanted.whole) {
                std::vector<double> variances = sparse_variances(*pattern, matrix, freedom);
                for (const Index i : conditioning_of(result, problem).flat)
                    variances[i] = std::nan("");
                return wanted.take(problem, variances.data());
            }
            const std::vector<double> dense = layout.to_dense(matrix);
            covariance_from_curvature(dense.empty() ? matrix : dense.data(), freedom,
                                      covariance.data());
            give(task);
        });
    };
    compiled(kind, problems.size()).each_block(problems, work);
    std::vector<Index> left;
    for (std::size_t k = 0; k < chosen.size(); ++k) {
        if (poisoned[k] != 0) left.push_back(chosen[k]);
    }
    return left;
}

std::vector<double> Minimiser::covariance(const FitResult& result, Curvature curvature) {
    if (elements_ > machine::sparsity::most_dense) {
        throw EvaluationError(text("A covariance has at most ", machine::sparsity::most_dense,
                                   " rows, but this fit has ", elements_, ". Read its errors."));
    }
    const Index each = elements_ * elements_;
    std::vector<double> all(result.values.size() * elements_);
    each_covariance(result, curvature, {true, [&](Index problem, const double* covariance) {
                                            std::copy_n(covariance, each,
                                                        all.begin() + problem * each);
                                        }});
    return all;
}

std::vector<double> Minimiser::errors(const FitResult& result, Curvature curvature) {
    std::vector<double> all(result.values.size());
    each_covariance(result, curvature, errors_into(all));
    return all;
}

Minimiser::OnCovariance Minimiser::errors_into(std::vector<double>& errors) const {
    return {false, [&errors, n = elements_](Index problem, const double* variances) {
                for (Index i = 0; i < n; ++i) errors[problem * n + i] = std::sqrt(variances[i]);
            }};
}

}  // namespace gna
