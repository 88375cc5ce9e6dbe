// The minimiser's stage for problems that are too ill-conditioned for a plain search.

#include <algorithm>

#include "core/drivers/fit/minimiser.hpp"
#include "core/drivers/fit/slots.hpp"
#include "core/drivers/fit/whitening.hpp"
#include "core/shapes/machine.hpp"

namespace gna {

/// Gives the problems that have moved to the minimum at a point of a profile.
std::set<Index> Minimiser::walk_valleys(
    const Problems& problems, const std::map<Index, std::vector<ProfilePoint>>& profile_points,
    FitResult& result) {
    constexpr int most_evaluations = 100;
    std::vector<Index> owners;
    for (const auto& [problem, own] : profile_points)
        owners.insert(owners.end(), own.size(), problem);
    if (owners.empty()) return {};
    FitOptions options = problems.resumed(owners, result);
    options.errors = false;
    options.max_evaluations = std::min(options.max_evaluations, most_evaluations);
    Index row = 0;
    for (const auto& [problem, own] : profile_points) {
        for (const ProfilePoint& profile_point : own) {
            options.fixed[row + profile_point.held] = true;
            std::ranges::copy(profile_point.start, options.start.begin() + row);
            row += elements_;
        }
    }
    const FitResult seen = search(options, {.careful = result.careful});
    std::set<Index> moved;
    for (Index k = 0; k < std::ssize(owners); ++k) {
        const Index to = owners[k];
        result.evaluations[to] += seen.evaluations[k];
        const double margin = distinctly_lower * result.endings[to].tolerance;
        if (!(seen.statistic[k] < result.statistic[to] - margin)) continue;
        std::copy_n(&seen.values[k * elements_], elements_, &result.values[to * elements_]);
        result.statistic[to] = seen.statistic[k];
        moved.insert(to);
    }
    return moved;
}

/// Gives those of the problems that it has moved, or left unfinished.
std::vector<Index> Minimiser::search_whitened(const Problems& problems,
                                              const std::vector<Index>& chosen, FitResult& result) {
    const FitOptions options = problems.resumed(chosen, result);
    const Problems resumed(parameters_, statistic_.axes(), options);
    std::vector<Conditioning> found(chosen.size());
    std::vector<char> moved(chosen.size());
    std::map<Index, std::vector<ProfilePoint>> profile_points;
    for (const Index problem : chosen) profile_points[problem];
    compiled({.careful = result.careful, .form = Form::whitened}, resumed.size())
        .each_block(resumed, [&](Solver& solver, Problems::Block& block,
                                 const Solver::Sources& sources, Index first, bool /*calling*/) {
            Whitening whitening(solver, sources, block.tasks);
            std::vector<double> points;
            const std::vector<newton::Progress> states = whitening.minimise(points);
            for (Index task = 0; task < block.tasks.size(); ++task) {
                const Index to = chosen[first + task];
                const newton::Progress& state = states[task];
                const bool converged = state.status == newton::Status::converged;
                const double margin = distinctly_lower * state.tolerance + state.rounding;
                const bool gains = state.value < result.statistic[to] - margin ||
                                   state.cause == newton::Cause::wall;
                found[first + task] = whitening.conditioning(task);
                if (!structure_->convex) profile_points.at(to) = whitening.profile_points(task);
                result.evaluations[to] += state.evaluations;
                if (state.status == newton::Status::not_finite || !(converged || gains)) continue;
                moved[first + task] = gains ? 1 : 0;
                std::copy_n(&points[task * elements_], elements_, &result.values[to * elements_]);
                result.statistic[to] = state.value;
                result.distance[to] = state.distance;
                result.status[to] = converged ? FitStatus::converged : FitStatus::stalled;
                result.endings[to].cause = converged ? state.cause : newton::Cause::ill_conditioned;
            }
        });

    const std::set<Index> descended = walk_valleys(problems, profile_points, result);
    std::vector<Index> open;
    for (std::size_t k = 0; k < chosen.size(); ++k) {
        result.conditioning[chosen[k]] = std::move(found[k]);
        if (moved[k] != 0 || descended.contains(chosen[k])) open.push_back(chosen[k]);
    }
    return open;
}

/// Whitening takes dense matrices. Where those are out of reach, a problem that has converged stays
/// so, and its errors say which elements are undetermined.
bool Minimiser::can_whiten(const FitResult& result, Index problem) const {
    if (!result.endings[problem].ill_conditioned || elements_ > machine::sparsity::most_dense)
        return false;
    return result.status[problem] != FitStatus::converged ||
           std::ranges::all_of(compiled_, [&](const auto& entry) {
               const Objective* objective = entry.second ? &entry.second->objective : nullptr;
               return !objective || !objective->pattern ||
                      objective->spared <= machine::sparsity::whitened_entries;
           });
}

/// A whitened search knows nothing of saddles, plateaus and most bounds, so plain ones take turns
/// with it until neither moves.
void Minimiser::resolve_weak_directions(const Problems& problems, FitResult& result) {
    constexpr int most_turns = 20;
    auto open = problems_where(result, [&](Index k) { return can_whiten(result, k); });
    for (int turn = 0; !open.empty(); ++turn) {
        open = search_whitened(problems, open, result);
        if (open.empty() || turn == most_turns) break;
        const FitResult again = search(problems.resumed(open, result), {.careful = result.careful});
        for (Index k = 0; k < std::ssize(open); ++k) {
            result.evaluations[open[k]] += again.evaluations[k];
            result.conditioning.erase(open[k]);
            if (again.status[k] != FitStatus::not_finite) adopt(again, k, result, open[k]);
        }
        std::erase_if(open, [&](Index k) { return !result.endings[k].ill_conditioned; });
    }
    for (const Index k : open) {
        result.status[k] = FitStatus::stalled;
        result.endings[k].cause = newton::Cause::ill_conditioned;
    }
    if (result.errors.empty() || result.conditioning.empty()) return;
    std::vector<Index> all;
    for (const auto& [problem, conditioning] : result.conditioning) all.push_back(problem);
    each_covariance(result, {.careful = result.careful}, all, errors_into(result.errors));
}

}  // namespace gna
