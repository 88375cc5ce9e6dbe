#include "core/drivers/fit/minimiser.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/drivers/fit/barrier.hpp"
#include "core/drivers/fit/failures.hpp"
#include "core/drivers/fit/optimality_checks.hpp"
#include "core/drivers/fit/slots.hpp"
#include "core/drivers/plans/trace.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/log.hpp"

namespace gna {
namespace {

/// A search that has met so many negative predictions is creeping along a wall.
constexpr int refusals_at_a_wall = 8;
constexpr int evaluations_to_enter = 30;
/// Of a graph with a node in float32: the unit roundoff, and the statistic's relative error, which
/// sums and cancellation make some thousand times that.
constexpr double float32_epsilon = 0x1p-24, float32_noise = 1e-4;
/// A search under a barrier that converges wins over one that did not, up to so many tolerances
/// above it.
constexpr double converged_bonus = 100;

/// A step costs as much with one slot at work as with all, and a rare task needs hundreds.
void finish(const Tasks& tasks, const Reports& reports, const SearchFunction& search) {
    Tasks rest(tasks.settings, tasks.bounds());
    std::vector<Index> numbers;
    int spent = 0;
    for (Index task = 0; task < tasks.size(); ++task) {
        if (reports[task].status != newton::Status::running) continue;
        rest.add(tasks, task, reports.point(task));
        numbers.push_back(task);
        spent = std::max(spent, reports[task].evaluations);
    }
    if (numbers.empty()) return;
    rest.settings.max_evaluations -= spent;
    const Reports found = search(rest);
    for (Index k = 0; k < rest.size(); ++k) {
        reports.replace(numbers[k], found, k);
        reports[numbers[k]].evaluations += found[k].evaluations;
    }
}

}  // namespace

Minimiser::Minimiser(Output statistic, std::vector<ParameterPtr> parameters)
    : statistic_(std::move(statistic)), parameters_(std::move(parameters)) {
    const GraphLock lock;
    require_real(statistic_, "A statistic");
    for (const auto& parameter : parameters_) variables_.push_back(parameter->output());
    claimed_ = variables_;
    claimed_.push_back(statistic_);
    claimed_ = one_of_each_graph(claimed_);
    elements_ = FlatVariables(variables_).size();
    if (elements_ > max_elements) {
        throw WiringError(text("A fit takes at most ", max_elements,
                               " parameter elements, but got ", elements_, "."));
    }
    if (!DependentSubgraph({statistic_}, variables_).is_batch(statistic_.axes())) {
        throw WiringError(text(
            "The statistic ", quote(statistic_.name()), " has axes ", to_string(statistic_.axes()),
            " whose entries are not separate problems in these parameters. Sum over them."));
    }
}

Minimiser::~Minimiser() = default;

const Structure& Minimiser::structure() {
    if (!revision_ || !revision_->current()) {
        compiled_.clear();
        structure_.emplace(statistic_, variables_);
        settable_ = settable_behind(statistic_, variables_);
        device_ = device_between({statistic_}, variables_);
        revision_.emplace(Outputs{statistic_});
    }
    return *structure_;
}

bool Minimiser::is_on_cpu() {
    structure();
    return device_ == Device::cpu;
}

Objective Minimiser::objective_for(Kind kind, bool many, Index slots, Device device) const {
    Snapshot::Visit visit;
    if (!typical_.empty()) set_variables(visit, typical_);
    const double runs = (kind.curvature == Curvature::exact ? 1.0 : machine::runs::plan) *
                        (many ? machine::runs::batch : 1);
    return compile_objective(statistic_, variables_, kind.curvature, slots,
                             {device, runs, kind.careful}, kind.form);
}

Slots& Minimiser::compiled_with(Kind kind, bool many, Index slots) {
    auto& known = compiled_[{kind, many, slots}];
    if (known && known->objective.assumptions.hold()) return *known;
    const Objective objective =
        objective_for(kind, many, slots, device_between({statistic_}, variables_));
    newton::Settings settings{
        .n = static_cast<int>(elements_),
        .axes = static_cast<int>(statistic_.axes().size()) + (objective.loader ? 1 : 0),
        .extras = objective.extras,
        .exact = objective.exact,
        .convex = structure_->convex,
        .kinks = structure_->kinks,
        .counts = !structure_->counts.empty(),
        .only_terms = objective.only_terms,
        .thorough = !many && objective.schedule->flops() < machine::fits::cheap_flops,
        .careful = kind.careful,
        .rows = static_cast<int>(objective.rows),
        .pattern = objective.pattern.get()};
    const bool on_host =
        slots == 1 || objective.rows > 0 || objective.schedule->device() == Device::cpu;
    settings.large = settings.pattern || (on_host && elements_ >= machine::fits::large_elements);
    if (settings.counts && kind.form == Form::plain) settings.max_refusals = refusals_at_a_wall;
    if (DependentSubgraph({statistic_}, variables_).has_float32()) {
        settings.epsilon = float32_epsilon;
        settings.noise = float32_noise;
    }
    known = std::make_unique<Slots>(Slots{objective, slots, settings});
    return *known;
}

/// Calls of similar size share a plan, and what was called before has no say.
Slots& Minimiser::compiled(Kind kind, Index tasks) {
    structure();
    if (tasks <= 1) return compiled_with(kind, false, 1);
    const bool cpu = is_on_cpu();
    const bool large = elements_ >= machine::sparsity::least_on_gpu;
    const Index some = cpu || large || kind.form == Form::whitened ? 1 : machine::gpu::least_slots;
    const Slots& sample = compiled_with(kind, true, some);
    Index slots = most_slots(*sample.objective.schedule, some, sample.settings);
    while (slots / machine::fits::slot_ratio >= tasks) slots /= machine::fits::slot_ratio;
    return compiled_with(kind, true, slots);
}

SharedStarts* Minimiser::shared_starts_for(const Slots& plan, Kind kind, Index problems) {
    const Objective& whole = plan.objective;
    const double flops = whole.schedule->flops();
    if (kind != Kind() || whole.schedule->device() == Device::cpu || whole.loader ||
        plan.settings.large || plan.slots < machine::gpu::least_slots ||
        flops / double(plan.slots) * double(problems) < machine::gpu::shared_start_flops)
        return nullptr;
    Slots& shared = compiled_with({.form = Form::shared_point}, true, plan.slots);
    if (shared.objective.schedule->flops() > machine::gpu::shared_start_share * flops)
        return nullptr;
    if (!shared.shared_starts)
        shared.shared_starts =
            std::make_unique<SharedStarts>(shared.objective.schedule, plan.slots);
    return shared.shared_starts.get();
}

std::string Minimiser::explain(Index starts) {
    const GraphLock lock(claimed_);
    return compiled({}, statistic_.type().size() * starts).objective.schedule->explain();
}

std::string Minimiser::explain_for(Device device, Index slots) const {
    const GraphLock lock(claimed_);
    return objective_for({}, slots > 1, slots, device).schedule->explain();
}

Index Minimiser::compile_kernels(Index slots, Curvature curvature) const {
    const GraphLock lock(claimed_);
    const Executor executor(objective_for({curvature}, slots > 1, slots, Device::cuda).schedule);
    return compile_queued_kernels();
}

bool Minimiser::is_sparse() {
    const GraphLock lock(claimed_);
    return std::ranges::any_of(compiled_, [](const auto& entry) {
        return entry.second && entry.second->objective.pattern;
    });
}

double Minimiser::flops() {
    const GraphLock lock(claimed_);
    return compiled({}, 1).objective.schedule->flops();
}

void Minimiser::set_variables(Snapshot::Visit& visit, std::span<const double> point) const {
    for (const Output& variable : variables_) {
        visit.set(variable, point.first(variable.type().size()));
        point = point.subspan(variable.type().size());
    }
}

std::string Minimiser::trace_at(std::span<const double> point) const {
    Snapshot::Visit visit;
    set_variables(visit, point);
    try {
        return trace_non_finite(statistic_, variables_);
    } catch (const EvaluationError& error) {
        return error.what();
    } catch (const RangeError& error) {
        return error.what();
    }
}

void Minimiser::refuse_staircases(const Problems& problems) {
    const Names& staircases = structure().staircases;
    if (std::ranges::all_of(staircases, &std::string::empty)) return;
    const FlatVariables flat(variables_);
    for (std::size_t k = 0; k < variables_.size(); ++k) {
        const std::string& node = staircases[k];
        for (Index i = flat.offset(k); i < flat.offset(k + 1) && !node.empty(); ++i) {
            if (problems.varies(i))
                throw WiringError(staircase_message(variables_[k].name(), node));
        }
    }
}

FitResult Minimiser::search(const FitOptions& options, Kind kind) {
    return search({parameters_, statistic_.axes(), options}, options, kind);
}

FitResult Minimiser::search(const Problems& problems, const FitOptions& options, Kind kind) {
    const Index count = problems.size();
    Slots& plan = compiled(kind, count * problems.starts());
    SharedStarts* shared = shared_starts_for(plan, kind, options.campaign);
    FitResult result{std::vector<double>(count * elements_),
                     std::vector<double>(count),
                     std::vector<double>(count),
                     std::vector<FitStatus>(count),
                     std::vector<int>(count),
                     std::vector<double>(options.errors ? count * elements_ : 0),
                     "",
                     plan.objective.schedule->device(),
                     problems.held(),
                     options.entries,
                     kind.careful,
                     Snapshot(settable_),
                     *revision_,
                     std::vector<Ending>(count)};

    std::atomic<Index> done = 0;
    std::vector<double> refused;
    plan.each_block(problems, [&](Solver& solver, Problems::Block& block,
                                  const Solver::Sources& sources, Index first, bool calling) {
        int steps = 0;
        const auto on_step = [&](Index ended, double statistic) {
            if (!calling) return;
            poll_interrupt();
            const Index share = ended * std::ssize(block.ends) / block.ends.back();
            if (options.progress) options.progress(done + share, count, ++steps, statistic);
        };
        const auto poll = [&](Index /*ended*/, double /*statistic*/) {
            if (calling) poll_interrupt();
        };
        const bool hands_on = plan.slots >= machine::gpu::handing_on_slots &&
                              !plan.objective.loader && !plan.settings.large;
        const Index few =
            hands_on ? std::max(plan.slots / machine::fits::slot_ratio, machine::gpu::least_slots)
                     : 0;
        const auto small = [&]() -> std::pair<Solver&, Solver::Sources> {
            Slots& slots = compiled_with(kind, true, few);
            if (slots.solvers.empty()) slots.add_solver();
            return {*slots.solvers[0], {{}, slots.objective.schedule->constants()}};
        };
        const SearchFunction in_few_slots = [&](const Tasks& tasks) {
            const auto [other, its] = small();
            return other.minimise(tasks, its, poll);
        };
        const auto run = [&](const Tasks& tasks, const Solver::OnStep& told,
                             const FirstEvaluations& known = {}) {
            const Reports reports = solver.minimise(tasks, sources, told, few, known);
            if (few > 0) finish(tasks, reports, in_few_slots);
            return reports;
        };
        const SearchFunction again = [&](const Tasks& tasks) {
            return tasks.size() <= few ? in_few_slots(tasks) : run(tasks, poll);
        };
        const Evaluate evaluate = [&](const Tasks& tasks, Wanted wanted,
                                      const OnDerivatives& take) {
            poll(0, 0);
            if (tasks.size() > few) return solver.evaluate(tasks, sources, take, wanted, true);
            const auto [other, its] = small();
            other.evaluate(tasks, its, take, wanted, true);
        };

        block.tasks.mark_nonlinear(structure_->nonlinear);
        if (kind.form == Form::barrier) raise_barrier(block.tasks);
        const Reports reports =
            run(block.tasks, on_step, shared ? shared->evaluate(block.tasks) : FirstEvaluations());
        solver.set_aside();
        if (kind.form != Form::shortfall && options.checked)
            check_optimality(block.tasks, reports, structure_->used, problems.starts() > 1, again,
                             evaluate);
        if (kind.form == Form::barrier) lower_barrier(block.tasks, reports, again);
        keep_best(block, reports, first, result);
        done += std::ssize(block.ends);
        if (count == 1 && statistic_.type().size() == 1 &&
            (reports[0].status == newton::Status::not_finite ||
             (reports[0].status == newton::Status::stalled &&
              reports[0].cause == newton::Cause::wall))) {
            refused.assign(reports.hint(0), reports.hint(0) + elements_);
        }
    });
    if (!refused.empty()) result.message = trace_at(refused);
    return result;
}

/// Where the graph itself is finite, a fast plan may have let a NaN through, or multiplied an
/// infinite slope by a lasting zero.
void Minimiser::retry_carefully(const Problems& problems, FitResult& result) {
    const auto failed = problems_where(result, [&](Index k) { return result.endings[k].careless; });
    if (failed.empty() || (!result.message.empty() && result.status[0] == FitStatus::not_finite))
        return;
    const FitResult again = search(problems.only(failed), {.careful = true});
    result.message = again.message;
    for (Index k = 0; k < std::ssize(failed); ++k) {
        adopt(again, k, result, failed[k]);
        result.evaluations[failed[k]] = again.evaluations[k];
        result.careful |= again.status[k] != FitStatus::not_finite;
    }
}

/// A minimum may lie where an empty bin's prediction reaches 0, which is no bound of any parameter.
void Minimiser::follow_walls(const Problems& problems, FitResult& result) {
    if (structure_->counts.empty()) return;
    const auto follow = [&](const std::vector<Index>& walled, const FitOptions& options) {
        const FitResult again = search(options, {.careful = result.careful, .form = Form::barrier});
        for (Index k = 0; k < std::ssize(walled); ++k) {
            const Index to = walled[k];
            result.evaluations[to] += again.evaluations[k];
            const bool mends = again.status[k] == FitStatus::converged &&
                               result.status[to] != FitStatus::converged;
            const double margin =
                (mends ? -converged_bonus : distinctly_lower) * result.endings[to].tolerance;
            if (!(again.statistic[k] < result.statistic[to] - margin)) continue;
            adopt(again, k, result, to);
            result.endings[to].ill_conditioned = false;  // that was the barrier's doing
            if (!again.message.empty()) result.message = again.message;
        }
    };
    auto walled = problems_where(result, [&](Index k) { return result.endings[k].walled; });
    if (!walled.empty()) follow(walled, problems.only(walled));
    // From the starts, the barrier may have led into a higher valley.
    std::erase_if(walled, [&](Index k) { return result.status[k] == FitStatus::converged; });
    if (!walled.empty()) follow(walled, problems.resumed(walled, result));
}

FitResult Minimiser::descend(const Problems& problems, const FitOptions& options) {
    FitResult result = search(problems, options, {});
    retry_carefully(problems, result);
    follow_walls(problems, result);
    return result;
}

/// A start at which counts are predicted to be negative first moves to where none is.
void Minimiser::enter_domain(const Problems& problems, FitResult& result) {
    const auto outside = problems_where(result, [&](Index k) {
        return result.statistic[k] == std::numeric_limits<double>::infinity();
    });
    if (outside.empty() || structure_->counts.empty()) return;
    FitOptions options = problems.resumed(outside, result);
    FitOptions rough = options;
    rough.max_evaluations = evaluations_to_enter;
    options.start = search(rough, {.careful = result.careful, .form = Form::shortfall}).values;
    const FitResult again = descend({parameters_, statistic_.axes(), options}, options);
    for (Index k = 0; k < std::ssize(outside); ++k) {
        if (again.status[k] == FitStatus::not_finite) continue;
        adopt(again, k, result, outside[k]);
        result.evaluations[outside[k]] += again.evaluations[k];
        result.careful |= again.careful;
        result.message = again.message;
    }
}

FitResult Minimiser::minimise(const FitOptions& options) {
    const GraphLock lock(claimed_);
    const Unlocked unlocked(is_on_cpu());
    const LogReason why("fitting " + quote(statistic_.name()));
    const Problems problems(parameters_, statistic_.axes(), options);
    refuse_staircases(problems);
    if (!options.typical.empty() && std::ssize(options.typical) != elements_)
        throw WiringError(text("The typical point must have ", elements_, " elements."));
    typical_ = options.typical;
    FitResult result = descend(problems, options);
    enter_domain(problems, result);
    resolve_weak_directions(problems, result);
    if (statistic_.axes().empty() && options.entries.empty() &&
        result.status[0] == FitStatus::not_finite) {
        throw EvaluationError(text("The fit cannot start: ", quote(statistic_.name()),
                                   " or its derivatives are not finite. ", result.message));
    }
    result.message = explain_failures(result, result.message);
    return result;
}

}  // namespace gna
