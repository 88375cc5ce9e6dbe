#include "core/drivers/minimiser.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/compiler/derivatives.hpp"
#include "core/drivers/chunks.hpp"
#include "core/drivers/inversion.hpp"
#include "core/drivers/solver.hpp"
#include "core/drivers/trace.hpp"
#include "cugna/log.hpp"

namespace gna {

struct Minimiser::Compiled {
    std::shared_ptr<const Schedule> objective;
    Axes batch;
    Index slots;
    int elements;
    double noise;
    std::vector<std::unique_ptr<Solver>> solvers = {};

    /// Calls `work(solver, first problem, problems, whether this is the calling thread)` on each
    /// chunk.
    void each_chunk(const std::function<void(Solver&, Index, Index, bool)>& work) {
        const Index problems = element_count(batch);
        const Index chunks = (problems + slots - 1) / slots;
        const auto add_solver = [&] {
            solvers.push_back(std::make_unique<Solver>(objective, batch, slots, elements));
        };
        const auto task = [&](Index chunk, int worker) {
            solvers[worker]->select(chunk * slots);
            work(*solvers[worker], chunk * slots, std::min(slots, problems - chunk * slots),
                 worker == 0);
        };
        for_each_chunk(*objective, chunks, solvers.size(), add_solver, task);
    }
};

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

Minimiser::Compiled& Minimiser::compiled(Curvature curvature) {
    if (!revision_ || !revision_->current()) {
        compiled_ = {};
        revision_.emplace(Outputs{statistic_});
    }
    auto& known = compiled_[static_cast<int>(curvature)];
    if (known) return *known;

    const Index problems = statistic_.type().size();
    const double runs = (curvature == Curvature::exact ? 1.0 : FoldOptions().runs) *
                        static_cast<double>(std::max<Index>(problems, 1));
    const FoldOptions options{device_between({statistic_}, variables_), runs, careful_};
    auto objective = compile_objective(statistic_, variables_, curvature, 1, options);
    Index slots = 1;
    if (problems > 1) {
        const Index each =
            objective->least_bytes() + newton::work_size(elements_) * size_of(DType::float64);
        const Index most = options.device == Device::cpu ? 64 : 16384;
        slots = std::clamp<Index>(working_budget(options.device) / std::max<Index>(each, 1), 1,
                                  std::min(problems, most));
        if (slots > 1)
            objective = compile_objective(statistic_, variables_, curvature, slots, options);
    }
    const bool narrow = Cone({statistic_}, variables_).has_float32();
    known = std::make_unique<Compiled>(Compiled{
        objective, statistic_.axes(), slots, static_cast<int>(elements_), narrow ? 1e-4 : 1e-11});
    return *known;
}

std::string Minimiser::explain() {
    const GraphLock lock;
    return compiled(Curvature::gauss_newton).objective->explain();
}

std::vector<double> Minimiser::setup_from(const FitOptions& options) const {
    for (const Index size : {std::ssize(options.start), std::ssize(options.fixed)}) {
        if (size != 0 && size != elements_)
            throw WiringError(
                text("The fit has ", elements_, " elements, but got ", size, " settings."));
    }
    if (!(options.tolerance > 0) || options.max_evaluations < 1)
        throw WiringError("The tolerance and the number of evaluations must be positive.");
    std::vector<double> setup(3 * elements_);
    Index at = 0;
    for (const auto& parameter : parameters_) {
        std::vector<double> start = parameter->output().values();
        if (!options.start.empty())
            std::copy_n(options.start.begin() + at, start.size(), start.begin());
        parameter->check(start);
        const auto& known = parameter->knowledge();
        for (std::size_t i = 0; i < start.size(); ++i, ++at) {
            const bool fixed = known.fixed || (!options.fixed.empty() && options.fixed[at]);
            setup[at] = start[i];
            setup[elements_ + at] = fixed ? start[i] : known.lower[i];
            setup[2 * elements_ + at] = fixed ? start[i] : known.upper[i];
        }
    }
    return setup;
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

FitResult Minimiser::minimise(const FitOptions& options) {
    const GraphLock lock;
    const LogReason why("fitting " + quote(statistic_.name()));
    const std::vector<double> setup = setup_from(options);
    Compiled& plan = compiled(Curvature::gauss_newton);
    const Index problems = statistic_.type().size();
    const Index n = elements_;
    FitResult result{std::vector<double>(problems * n),
                     std::vector<double>(problems),
                     std::vector<double>(problems),
                     std::vector<FitStatus>(problems),
                     std::vector<int>(problems),
                     "",
                     plan.objective->device(),
                     {},
                     Snapshot(statistic_),
                     *revision_};
    for (const Output& variable : variables_) result.sources.forget(variable);
    for (Index i = 0; i < n; ++i) result.fixed.push_back(setup[n + i] == setup[2 * n + i]);

    const newton::Settings settings{plan.elements, options.max_evaluations, options.tolerance,
                                    plan.noise};
    const std::vector<const void*> constants = plan.objective->constants();
    std::atomic<Index> done = 0;
    std::vector<double> refused;
    plan.each_chunk([&](Solver& solver, Index first, Index count, bool calling_thread) {
        int steps = 0;
        if (calling_thread) poll_interrupt();
        const double* report = solver.minimise(settings, setup, constants, [&](double statistic) {
            if (!calling_thread) return;
            poll_interrupt();
            if (options.progress) options.progress(done, problems, ++steps, statistic);
        });
        for (Index problem = first; problem < first + count;
             ++problem, report += newton::report_size(n)) {
            newton::Progress state;
            std::memcpy(&state, report, sizeof state);
            const double* point = report + newton::progress_size;
            std::copy_n(point, n, result.values.begin() + problem * n);
            result.statistic[problem] = state.value;
            result.distance[problem] = state.distance;
            result.status[problem] = static_cast<FitStatus>(static_cast<int>(state.status) - 1);
            result.evaluations[problem] = state.evaluations;
            if (problems == 1 && state.refused > 0 && state.status != newton::Status::converged)
                refused.assign(point + n, point + 2 * n);
        }
        done += count;
    });

    const bool failed = std::ranges::count(result.status, FitStatus::not_finite) > 0;
    if (problems == 1 && (failed || !refused.empty())) result.message = trace_at(refused);
    if (failed && result.message.empty() && !careful_) {
        careful_ = true;
        compiled_ = {};
        return minimise(options);
    }
    if (failed && statistic_.axes().empty()) {
        throw EvaluationError(text("The fit cannot start: ", quote(statistic_.name()),
                                   " or its derivatives are not finite. ", result.message));
    }
    return result;
}

std::vector<double> Minimiser::covariance(const FitResult& result, Curvature curvature) {
    const GraphLock lock;
    if (!result.revision.same_values()) {
        throw EvaluationError(
            "A node of the statistic was frozen or thawed after this fit, so its errors are no "
            "longer known. Fit again.");
    }
    const Snapshot::Visit visit(result.sources);
    Compiled& plan = compiled(curvature);
    const Index n = elements_;
    std::vector<double> covariances(result.values.size() * n);
    const std::vector<const void*> constants = plan.objective->constants();
    plan.each_chunk([&](Solver& solver, Index first, Index count, bool calling_thread) {
        if (calling_thread) poll_interrupt();
        std::vector<double> points;
        for (Index slot = 0; slot < plan.slots; ++slot) {
            std::copy_n(result.values.begin() + (first + std::min(slot, count - 1)) * n, n,
                        std::back_inserter(points));
        }
        const std::vector<double> matrices = solver.matrices(points, constants);
        for (Index slot = 0; slot < count; ++slot) {
            covariance_from_curvature(n, matrices.data() + slot * n * n, result.fixed,
                                      covariances.data() + (first + slot) * n * n);
        }
    });
    return covariances;
}

}  // namespace gna
