#pragma once

#include <cmath>

namespace gna {
class SparsePattern;
}

// What the host and the searches of a batch tell each other, and where it lies.
namespace gna::newton {

class LargeMatrix;

constexpr double huge = 1e300;

enum class Status { running, converged, not_finite, stalled, exhausted };

/// Why a search has stalled.
enum class Cause {
    none,
    wall,             ///< the statistic is not finite just beyond
    jump,             ///< it rises by the same amount however short the step
    noise,            ///< its values do not follow its slopes
    slopes,           ///< they are not finite at a lower point, where a careful plan may find them
    unbounded,        ///< it falls without limit
    ill_conditioned,  ///< the way on lies along a direction that the matrix does not resolve
};

struct Settings {
    int n;
    int axes;        ///< of the batch
    int extras = 0;  ///< further numbers of a task, which only the statistic reads
    int max_evaluations = 1000;
    int max_refusals = 1000000;  ///< so many trial points that are not finite end a search
    int errors = 0;              ///< whether to report them
    int exact = 0;               ///< whether the matrix is the Hessian
    int convex = 0;              ///< whether the statistic is known to have no saddle or plateau
    int kinks = 0;               ///< whether its graph shows any
    int counts = 0;              ///< whether it compares counts, so that a change of 1 is one sigma
    int only_terms = 0;          ///< whether it holds nothing else, and so cannot fall below 0
    int thorough = 0;            ///< whether to check every minimum
    int careful = 0;             ///< whether the plan is
    int limits_moves = 0;        ///< whether each element starts with a move limit
    int large = 0;  ///< whether the matrices are sparse or large, and so apart on the host
    int rows = 0;   ///< if any, they are `LowRank` with so many
    double tolerance = 1e-6;   ///< on the estimated distance to the minimum
    double epsilon = 0x1p-53;  ///< the unit roundoff of the graph
    double noise = 1e-11;      ///< relative rounding error of the statistic
    double ceiling = huge;     ///< a search that is too slow to get under this is ended

    const SparsePattern* pattern = nullptr;  ///< of a sparse matrix, whose search is on the host
};

/// What a search that has converged cannot rule out by itself.
enum Check {
    saddle = 1,  ///< or one side of a kink
    plateau = 2,
    weak = 4,      ///< the matrix is too ill-conditioned to resolve some direction
    on_bound = 8,  ///< no check, but a reason for a plateau: an element presses on its bound
};

/// What the report of such a search says of each element.
struct Hint {
    static constexpr double none = 0;
    static constexpr double suspect = 1;      ///< of being on a saddle
    static constexpr double insensitive = 2;  ///< it has no effect here
};

struct Progress {
    Status status;
    Cause cause;
    int evaluations;
    int checks;
    int refused;       ///< trial points that were not finite
    int failures;      ///< steps that were rejected in a row
    int corrected;     ///< whether the curvature holds a secant correction
    int cuts;          ///< besides the gradient itself
    int nonsmooth;     ///< good steps to go until the statistic counts as smooth again
    int second_order;  ///< whether the last step holds a second-order correction
    double value;
    double distance;
    double tolerance;  ///< on the present scale of the statistic
    double rounding;   ///< what rounding the elements does to the value
    double radius;
    double damping;       ///< of the last step
    double length;        ///< of the last step, in units of the scales
    double predicted;     ///< the fall that it should bring
    double perturbation;  ///< in errors: how far to look around a minimum that needs a check
    double first_value;
    double value_at_review;
};

constexpr long long progress_size = sizeof(Progress) / sizeof(double);

inline Progress& progress_in(double* report) { return *reinterpret_cast<Progress*>(report); }
inline const Progress& progress_in(const double* report) {
    return *reinterpret_cast<const Progress*>(report);
}

/// What a task says of each element. The bounds do not apply to one that is `unbounded`.
struct Role {
    static constexpr double free = 0;
    static constexpr double held = 1;
    static constexpr double unbounded = -1;
};

/// Whether an element on its bound would leave it by a hundredth of an error or more.
inline bool presses(double slope, double curvature) {
    return slope * slope > 1e-4 * ::fabs(curvature);
}

/// Between 1/2 and 1 in size, with no pattern that a model could share.
inline double irregular(int i) {
    const double turn = (i + 1) * 0.6180339887498949;
    const double share = turn - ::floor(turn);
    return share < 0.5 ? share - 1 : share;
}

/// Doubles that all tasks share: lower and upper bounds, 1 for each element that is periodic, and 1
/// for each that is known to enter nonlinearly.
constexpr long long bounds_size(const Settings& s) { return 4LL * s.n; }
/// Doubles that state a task: the start, each element's role, the batch's entry and the extras.
constexpr long long task_size(const Settings& s) { return 2LL * s.n + s.axes + s.extras; }
/// Doubles that are reported: the progress, the point, a hint, and the errors. The hint of a search
/// that has not converged is the last point that was not finite.
constexpr long long report_size(const Settings& s) {
    return progress_size + (s.errors ? 3LL : 2LL) * s.n;
}
/// A minimum on k kinks takes k + 1 gradients to prove. Long ones would take too much memory.
constexpr long long most_cuts(long long n) { return n < 254 ? n + 2 : n <= 65536 ? 256 : 16; }
/// The vectors of a search, of which the first outlast a step.
constexpr int lasting_vectors = 10;
constexpr int vectors = 15;
constexpr long long work_size(const Settings& s) {
    const long long n = s.n;
    return vectors * n + (s.large ? 0 : 3 * n * n) + most_cuts(n) * (2 * n + 2 * most_cuts(n) + 8);
}
constexpr long long near_size(long long n) { return vectors * n + n * n; }

/// A slot works on one task at a time, and then takes the next that waits.
struct Memory {
    const double* bounds;
    const double* tasks;
    double* reports;  ///< of each task

    long long* assigned;  ///< each slot's task, or `idle`
    double* trials;
    double* entries;  ///< (axis, slot)
    long long entries_apart;
    double* extras;  ///< (slot, extra)
    double* work;
    const double* values;
    const double* gradients;
    const double* matrices;
    LargeMatrix* const* large;  ///< for each slot, if the matrices are
};

constexpr long long idle = -1;

/// Puts a task's start before the statistic. An idle slot needs some point to evaluate too.
inline void show(const Settings& settings, const Memory& memory, long long slot, long long task) {
    const double* start = memory.tasks + task * task_size(settings);
    for (int i = 0; i < settings.n; ++i) memory.trials[slot * settings.n + i] = start[i];
    for (int a = 0; a < settings.axes; ++a)
        memory.entries[a * memory.entries_apart + slot] = start[2 * settings.n + a];
    for (int k = 0; k < settings.extras; ++k)
        memory.extras[slot * settings.extras + k] = start[2 * settings.n + settings.axes + k];
}

inline void assign(const Settings& settings, const Memory& memory, long long slot, long long task) {
    show(settings, memory, slot, task);
    memory.assigned[slot] = task;
    Progress fresh = {};
    fresh.value = fresh.distance = fresh.value_at_review = huge;
    progress_in(memory.reports + task * report_size(settings)) = fresh;
}

}  // namespace gna::newton
