#include "core/drivers/minimiser.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/compiler/derivatives.hpp"
#include "core/drivers/inversion.hpp"
#include "core/drivers/slots.hpp"
#include "core/drivers/trace.hpp"
#include "cugna/log.hpp"

namespace gna {

Minimiser::Minimiser(Output statistic, std::vector<ParameterPtr> parameters)
    : statistic_(std::move(statistic)), parameters_(std::move(parameters)) {
    const GraphLock lock;
    for (const auto& parameter : parameters_) variables_.push_back(parameter->output());
    elements_ = Columns(variables_).size();
    if (elements_ > max_elements) {
        throw WiringError(text("A fit takes at most ", max_elements,
                               " parameter elements, but got ", elements_, "."));
    }
    if (!Cone({statistic_}, variables_).is_batch(statistic_.axes())) {
        throw WiringError(text(
            "The statistic ", quote(statistic_.name()), " has axes ", to_string(statistic_.axes()),
            " whose entries are not separate problems in these parameters. Sum over them."));
    }
}

Minimiser::~Minimiser() = default;

Slots& Minimiser::compiled_with(Curvature curvature, bool careful, bool many, Index slots) {
    auto& known = compiled_[{curvature, careful, many, slots}];
    if (known && (careful || known->objective.shortcuts->valid())) return *known;
    const double runs =
        (curvature == Curvature::exact ? 1.0 : FoldOptions().runs) * (many ? 1000 : 1);
    const FoldOptions options{device_between({statistic_}, variables_), runs, careful};
    const Objective objective =
        compile_objective(statistic_, variables_, curvature, slots, options);
    const bool narrow = Cone({statistic_}, variables_).has_float32();
    const auto axes = static_cast<int>(statistic_.axes().size()) + (objective.feeder ? 1 : 0);
    known = std::make_unique<Slots>(Slots{
        objective, slots, {static_cast<int>(elements_), axes, 0, 0, 0, narrow ? 1e-4 : 1e-11}});
    return *known;
}

/// Calls of similar size share a plan, and what was called before has no say.
Slots& Minimiser::compiled(Curvature curvature, bool careful, Index tasks) {
    if (!revision_ || !revision_->current()) {
        compiled_.clear();
        revision_.emplace(Outputs{statistic_});
    }
    if (tasks <= 1) return compiled_with(curvature, careful, false, 1);
    const Index some = device_between({statistic_}, variables_) == Device::cpu ? 1 : gpu_batch;
    const Slots& sample = compiled_with(curvature, careful, true, some);
    Index slots = most_slots(*sample.objective.schedule, some, elements_);
    while (slots / 16 >= tasks) slots /= 16;
    return compiled_with(curvature, careful, true, slots);
}

std::string Minimiser::explain(Index starts) {
    const GraphLock lock;
    return compiled(Curvature::gauss_newton, false, statistic_.type().size() * starts)
        .objective.schedule->explain();
}

double Minimiser::flops() {
    const GraphLock lock;
    return compiled(Curvature::gauss_newton, false, 1).objective.schedule->flops();
}

std::string Minimiser::trace_at(std::span<const double> point) const {
    Snapshot::Visit visit;
    for (const Output& variable : variables_) {
        visit.set(variable, point.first(variable.type().size()));
        point = point.subspan(variable.type().size());
    }
    try {
        return trace_non_finite(statistic_, variables_);
    } catch (const EvaluationError& error) {
        return error.what();
    } catch (const RangeError& error) {
        return error.what();
    }
}

FitResult Minimiser::search(const Problems& problems, const FitOptions& options,
                            Curvature curvature, bool careful) {
    const Index count = problems.size();
    Slots& plan = compiled(curvature, careful, count * problems.starts());
    FitResult result{std::vector<double>(count * elements_),
                     std::vector<double>(count),
                     std::vector<double>(count),
                     std::vector<FitStatus>(count),
                     std::vector<int>(count),
                     std::vector<double>(options.errors ? count * elements_ : 0),
                     std::vector<std::uint8_t>(count),
                     "",
                     plan.objective.schedule->device(),
                     problems.held(),
                     options.entries,
                     careful,
                     Snapshot(statistic_),
                     *revision_};
    for (const Output& variable : variables_) result.sources.forget(variable);

    newton::Settings settings = plan.settings;
    settings.max_evaluations = options.max_evaluations;
    settings.errors = options.errors;
    settings.tolerance = options.tolerance;
    settings.ceiling = options.ceiling;
    std::atomic<Index> done = 0;
    std::vector<double> refused;
    plan.each_block(problems, [&](Solver& solver, const Problems::Block& block,
                                  const Solver::Sources& sources, Index first, bool calling) {
        int steps = 0;
        const auto on_step = [&](Index ended, double statistic) {
            if (!calling) return;
            poll_interrupt();
            const Index share = ended * std::ssize(block.ends) / block.ends.back();
            if (options.progress) options.progress(done + share, count, ++steps, statistic);
        };
        const bool hands_on = plan.slots >= 4 * gpu_batch && !plan.objective.feeder &&
                              curvature == Curvature::gauss_newton;
        const Index few = hands_on ? std::max(plan.slots / 16, gpu_batch) : 0;
        double* reports = solver.minimise(settings, block, sources, on_step, few);
        if (few > 0) finish_in_fewer_slots(few, careful, settings, block, reports);
        keep_best(settings, reports, block.ends, first, result);
        done += std::ssize(block.ends);
        if (count > 1 || statistic_.type().size() > 1) return;
        const double* point = reports + newton::progress_size + elements_;
        if (newton::progress_in(reports).refused > 0 && result.status[0] != FitStatus::converged)
            refused.assign(point, point + elements_);
    });
    if (!refused.empty()) result.message = trace_at(refused);
    return result;
}

/// A step costs as much with one slot at work as with all, and a rare task needs hundreds.
void Minimiser::finish_in_fewer_slots(Index slots, bool careful, newton::Settings settings,
                                      const Problems::Block& block, double* reports) {
    std::vector<Index> numbers;
    const Problems::Block rest = unfinished(settings, block, reports, numbers);
    if (numbers.empty()) return;
    const Index size = newton::report_size(settings);
    const auto spent = [&](Index task) {
        return newton::progress_in(reports + task * size).evaluations;
    };
    settings.max_evaluations -= spent(*std::ranges::max_element(numbers, {}, spent));

    Slots& plan = compiled_with(Curvature::gauss_newton, careful, true, slots);
    if (plan.solvers.empty()) plan.add_solver();
    const double* found = plan.solvers[0]->minimise(
        settings, rest, {{}, plan.objective.schedule->constants()},
        [](Index /*ended*/, double /*statistic*/) { poll_interrupt(); }, 0);
    for (const Index task : numbers) {
        const int before = spent(task);
        std::copy_n(std::exchange(found, found + size), size, reports + task * size);
        newton::progress_in(reports + task * size).evaluations += before;
    }
}

/// Where the graph itself is finite, folding may have let a NaN through.
void Minimiser::retry_carefully(const Problems& problems, FitResult& result) {
    std::vector<Index> failed;
    for (Index k = 0; k < problems.size(); ++k) {
        if (result.status[k] == FitStatus::not_finite) failed.push_back(k);
    }
    if (failed.empty() || !result.message.empty()) return;
    const FitOptions options = problems.only(failed);
    const FitResult again =
        search({parameters_, statistic_.axes(), options}, options, Curvature::gauss_newton, true);
    result.message = again.message;
    for (Index k = 0; k < std::ssize(failed); ++k) {
        adopt(again, k, result, failed[k]);
        result.evaluations[failed[k]] = again.evaluations[k];
        result.careful |= again.status[k] != FitStatus::not_finite;
    }
}

/// Where a prediction's slope vanishes, as at a mixing angle of 0, J^T W J does too. It then cannot
/// tell a maximum from a minimum, nor that a minimum is reached. The exact Hessian can.
void Minimiser::settle_exactly(const Problems& problems, const FitOptions& given,
                               FitResult& result) {
    constexpr Index most_elements = 100;
    constexpr int most_evaluations = 40;
    std::vector<Index> doubtful;
    for (Index k = 0; k < problems.size() && elements_ <= most_elements; ++k) {
        if (result.blind[k] != 0 || result.status[k] == FitStatus::stalled) doubtful.push_back(k);
    }
    if (doubtful.empty()) return;
    FitOptions options = problems.only(doubtful);
    options.max_evaluations = std::min(given.max_evaluations, most_evaluations);
    options.starts.clear();
    options.start.clear();
    for (const Index k : doubtful)
        std::copy_n(result.values.begin() + k * elements_, elements_, back_inserter(options.start));
    const FitResult again = search({parameters_, statistic_.axes(), options}, options,
                                   Curvature::exact, result.careful);
    for (Index k = 0; k < std::ssize(doubtful); ++k) {
        const Index to = doubtful[k];
        const bool settled =
            again.status[k] == FitStatus::converged && result.status[to] != FitStatus::converged;
        const bool lower = again.status[k] != FitStatus::not_finite &&
                           again.statistic[k] < result.statistic[to] - 100 * given.tolerance;
        if (!settled && !lower) continue;
        adopt(again, k, result, to);
        result.evaluations[to] += again.evaluations[k];
        if (settled) result.message.clear();
    }
}

FitResult Minimiser::minimise(const FitOptions& options) {
    const GraphLock lock;
    const LogReason why("fitting " + quote(statistic_.name()));
    const Problems problems(parameters_, statistic_.axes(), options);
    FitResult result = search(problems, options, Curvature::gauss_newton, false);
    retry_carefully(problems, result);
    settle_exactly(problems, options, result);
    if (statistic_.axes().empty() && options.entries.empty() &&
        result.status[0] == FitStatus::not_finite) {
        throw EvaluationError(text("The fit cannot start: ", quote(statistic_.name()),
                                   " or its derivatives are not finite. ", result.message));
    }
    return result;
}

void Minimiser::each_covariance(const FitResult& result, Curvature curvature,
                                const std::function<void(Index, const double*)>& take) {
    const GraphLock lock;
    if (!result.revision.same_values()) {
        throw EvaluationError(
            "A node of the statistic was frozen or thawed after this fit, so its errors are no "
            "longer known. Fit again.");
    }
    const Snapshot::Visit visit(result.sources);
    const Index n = elements_;
    if (result.values.empty()) return;
    const FitOptions options{.start = result.values, .entries = result.entries};
    const Problems problems(parameters_, statistic_.axes(), options);
    Slots& plan = compiled(curvature, result.careful, problems.size());
    plan.each_block(problems, [&](Solver& solver, const Problems::Block& block,
                                  const Solver::Sources& sources, Index first, bool /*calling*/) {
        std::vector<double> covariance(n * n);
        solver.matrices(plan.settings, block, sources, [&](Index task, const double* matrix) {
            const Index row = std::ssize(result.fixed) > n ? first + task : 0;
            covariance_from_curvature(n, matrix, result.fixed.begin() + row * n, covariance.data());
            take(first + task, covariance.data());
        });
    });
}

std::vector<double> Minimiser::covariance(const FitResult& result, Curvature curvature) {
    const Index each = elements_ * elements_;
    std::vector<double> all(result.values.size() * elements_);
    each_covariance(result, curvature, [&](Index problem, const double* covariance) {
        std::copy_n(covariance, each, all.begin() + problem * each);
    });
    return all;
}

std::vector<double> Minimiser::errors(const FitResult& result, Curvature curvature) {
    std::vector<double> all(result.values.size());
    each_covariance(result, curvature, [&](Index problem, const double* covariance) {
        for (Index i = 0; i < elements_; ++i)
            all[problem * elements_ + i] = std::sqrt(covariance[i * (elements_ + 1)]);
    });
    return all;
}

}  // namespace gna
