#include "core/drivers/fit/barrier.hpp"

#include <algorithm>

namespace gna {
namespace {

/// Like a two hundredth of a count in each bin, which changes no valley.
constexpr double first_strength = 1e-2;
constexpr double fall = 30;

}  // namespace

void raise_barrier(Tasks& tasks) {
    for (Index task = 0; task < tasks.size(); ++task) *tasks.extras(task) = first_strength;
}

void lower_barrier(const Tasks& tasks, const Reports& reports, const SearchFunction& search) {
    const auto at = [&](double strength) {
        Tasks next(tasks.settings, tasks.bounds());
        for (Index task = 0; task < tasks.size(); ++task) {
            next.add(tasks, task, reports.point(task));
            *next.extras(task) = strength;
        }
        return next;
    };
    // Each bin that touches the wall keeps the statistic above its minimum by the strength.
    for (double strength = first_strength; strength > tasks.settings.tolerance;) {
        Tasks next = at(strength /= fall);
        next.settings.tolerance = std::min(tasks.settings.tolerance, strength / 10);
        const Reports found = search(next);
        for (Index task = 0; task < tasks.size(); ++task) {
            reports[task].evaluations += found[task].evaluations;
            // The barrier itself makes the matrix ill-conditioned in the end.
            const bool spent = found[task].cause == newton::Cause::ill_conditioned &&
                               reports[task].status == newton::Status::converged;
            reports.replace(task, found, task);
            if (spent) reports[task].status = newton::Status::converged;
        }
    }
    Tasks bare = at(0);
    bare.settings.max_evaluations = 1;
    const Reports found = search(bare);
    for (Index task = 0; task < tasks.size(); ++task) {
        reports[task].value = found[task].value;
        reports[task].tolerance = tasks.settings.tolerance;
        if (tasks.settings.errors)
            std::copy_n(found.errors(task), tasks.settings.n, reports.errors(task));
    }
}

}  // namespace gna
