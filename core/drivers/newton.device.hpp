#pragma once

// One problem's share of a minimisation, for both devices: Newton steps within a trust region and
// within bounds. The caller evaluates the statistic at `trial` and calls `advance`, until the
// status is no longer `running`.
namespace gna::newton {

constexpr double huge = 1e300;

enum class Status { running, converged, not_finite, stalled, exhausted };

struct Settings {
    int n;
    int axes;  ///< of the batch
    int max_evaluations;
    int errors;             ///< whether to report them
    double tolerance;       ///< on the estimated distance to the minimum
    double noise;           ///< relative rounding error of the statistic
    double ceiling = huge;  ///< a search that is too slow to get under this is ended
};

struct Progress {
    Status status;
    int evaluations;
    int corrected;  ///< whether the curvature holds a correction
    int refused;    ///< trial points that were not finite
    int escaping;   ///< whether the last step leaves a saddle
    int blind;      ///< whether it converged with a free element that the matrix says nothing of
    double value;
    double distance;
    double radius;
    double length;     ///< of the last step, in units of the scales
    double predicted;  ///< the fall that it should bring
    double value_at_reset;
    double value_at_review;
};

constexpr long long progress_size = sizeof(Progress) / sizeof(double);

inline Progress& progress_in(double* report) { return *reinterpret_cast<Progress*>(report); }
inline const Progress& progress_in(const double* report) {
    return *reinterpret_cast<const Progress*>(report);
}

/// Doubles that state a task: the start, 1 for each element that is held, and the batch's entry.
constexpr long long task_size(const Settings& s) { return 2LL * s.n + s.axes; }
/// Doubles that are reported: the progress, the point, the last point that was not finite, and the
/// errors.
constexpr long long report_size(const Settings& s) {
    return progress_size + (s.errors ? 3LL : 2LL) * s.n;
}
constexpr long long work_size(long long n) { return 6 * n + 3 * n * n; }
constexpr long long near_size(long long n) { return n + n * n; }

/// A slot works on one task at a time, and then takes the next that waits.
struct Memory {
    const double* bounds;  ///< lower and upper ones, and 1 for each element that is periodic
    const double* tasks;
    double* reports;  ///< of each task

    long long* assigned;  ///< each slot's task, or `idle`
    double* trials;
    double* entries;  ///< (axis, slot)
    long long entries_apart;
    double* work;
    const double* values;
    const double* gradients;
    const double* matrices;
};

constexpr long long idle = -1;

/// Puts a task's start before the statistic. An idle slot needs some point to evaluate too.
inline void show(const Settings& settings, const Memory& memory, long long slot, long long task) {
    const double* start = memory.tasks + task * task_size(settings);
    for (int i = 0; i < settings.n; ++i) memory.trials[slot * settings.n + i] = start[i];
    for (int a = 0; a < settings.axes; ++a)
        memory.entries[a * memory.entries_apart + slot] = start[2 * settings.n + a];
}

inline void assign(const Settings& settings, const Memory& memory, long long slot, long long task) {
    show(settings, memory, slot, task);
    memory.assigned[slot] = task;
    progress_in(memory.reports + task * report_size(settings)) = {
        Status::running, 0, 0, 0, 0, 0, huge, huge, huge, 0, 0, huge, huge};
}

template <class Team>
class Problem {
   public:
    /// `near`, if given, is faster memory of `near_size` for what does not outlast a step.
    Problem(const Settings& settings, const Memory& memory, long long slot, long long task,
            double* near = nullptr)
        : settings_(settings),
          n_(settings.n),
          held_(memory.tasks + task * task_size(settings) + n_),
          lower_(memory.bounds),
          upper_(lower_ + n_),
          periodic_(upper_ + n_),
          trial_(memory.trials + slot * n_),
          report_(&progress_in(memory.reports + task * report_size(settings))),
          x_(memory.reports + task * report_size(settings) + progress_size),
          refused_(x_ + n_),
          gradient_(memory.work + slot * work_size(n_)),
          scale_(gradient_ + n_),
          free_(scale_ + n_),
          step_(free_ + n_),
          u_(step_ + n_),
          v_(u_ + n_),
          matrix_(v_ + n_),
          correction_(matrix_ + 1LL * n_ * n_),
          factor_(near ? near + n_ : correction_ + 1LL * n_ * n_),
          near_(near) {}

    /// Takes the statistic at the trial point, and gives the next trial point or a final status.
    Progress advance(double value, const double* gradient, const double* matrix) {
        state_ = *report_;
        Team::wait();
        if (state_.evaluations == 0) {
            Team::each(n_, [&](int i) {
                x_[i] = refused_[i] = trial_[i];
                scale_[i] = 0;
            });
        }
        judge(value, gradient, matrix);
        if (state_.status == Status::running) propose();
        if (state_.status == Status::running && gives_up()) state_.status = Status::exhausted;
        if (state_.status != Status::running && settings_.errors) report_errors();
        if (Team::leader()) *report_ = state_;
        return state_;
    }

   private:
    static double size_of(double x) { return x < 0 ? -x : x; }
    static double larger(double a, double b) { return a > b ? a : b; }
    bool movable(int i) const { return held_[i] == 0; }
    double scale(int i) const { return scale_[i] > 0 ? scale_[i] : 1; }
    double dot(const double* a, const double* b) const {
        return Team::sum(n_, [&](int i) { return a[i] * b[i]; });
    }

    /// Whether no evaluations are left, or too few to get under the ceiling at the latest pace.
    bool gives_up() {
        constexpr int between_reviews = 10;
        const int left = settings_.max_evaluations - state_.evaluations;
        if (left <= 0) return true;
        if (state_.evaluations % between_reviews != 0) return false;
        const double pace = (state_.value_at_review - state_.value) / between_reviews;
        state_.value_at_review = state_.value;
        return state_.value - pace * left > settings_.ceiling;
    }

    void divide_by_matrix(double* b) {
        if (!near_) return Team::solve(n_, factor_, b);
        Team::each(n_, [&](int i) { near_[i] = b[i]; });
        Team::solve(n_, factor_, near_);
        Team::each(n_, [&](int i) { b[i] = near_[i]; });
    }

    /// u = (matrix + correction) step
    void curve() {
        Team::multiply(n_, matrix_, step_, u_);
        if (!state_.corrected) return;
        Team::multiply(n_, correction_, step_, v_);
        Team::each(n_, [&](int i) { u_[i] += v_[i]; });
    }

    void judge(double value, const double* gradient, const double* matrix) {
        const bool first = state_.evaluations++ == 0;
        const double poison =
            value * 0 + Team::sum(n_, [&](int i) {
                return movable(i) ? gradient[i] * 0 + matrix[i * (n_ + 1LL)] * 0 : 0;
            });
        if (poison != 0) {
            Team::each(n_, [&](int i) { refused_[i] = trial_[i]; });
            state_.refused++;
            state_.radius = 0.25 * state_.length;
            if (first) {
                state_.value = value;
                state_.status = Status::not_finite;
            }
            return;
        }
        if (!first) {
            double fall = state_.value - value;
            if (size_of(fall) < settings_.noise * (1 + size_of(value))) {
                fall = -0.5 * Team::sum(n_, [&](int i) {
                    return movable(i) ? (gradient_[i] + gradient[i]) * step_[i] : 0;
                });
            }
            if (state_.escaping && !(fall > 0)) state_.radius = 0.25 * state_.length;
            if (!state_.escaping) learn(fall / state_.predicted, gradient);
            if (!(fall > 0)) return;
        }
        state_.value = value;
        Team::each_pair(n_, [&](int i, int j, long long at) {
            matrix_[at] = movable(i) && movable(j) ? matrix[at] : 0;
        });
        Team::each(n_, [&](int i) {
            x_[i] = trial_[i];
            gradient_[i] = movable(i) ? gradient[i] : 0;
            scale_[i] = larger(0.5 * scale_[i], ::sqrt(size_of(matrix_[i * (n_ + 1LL)])));
        });
    }

    /// A step that fell short met curvature that the matrix lacks, at worst a kink. What the
    /// gradient changed by beyond the model points across it, and the model is stiffened in that
    /// direction alone, so that steps along the kink stay long.
    void learn(double ratio, const double* gradient) {
        if (ratio > 0.75) state_.radius = larger(state_.radius, 3 * state_.length);
        if (ratio > 1.25 && state_.corrected && soften()) return;
        if (ratio > 1.35) return flatten(ratio);
        if (ratio > 0.5) return;
        if (ratio < -3) {
            state_.radius = 0.25 * state_.length;
            return;
        }
        curve();
        Team::each(n_, [&](int i) { u_[i] = movable(i) ? gradient[i] - gradient_[i] - u_[i] : 0; });
        const double along = dot(u_, step_);
        if (!(along > 0.1 * state_.predicted)) {
            state_.radius = 0.5 * state_.length;
            return;
        }
        const bool keep = state_.corrected != 0;
        Team::each_pair(n_, [&](int i, int j, long long at) {
            correction_[at] = (keep ? correction_[at] : 0) + u_[i] * u_[j] / along;
        });
        state_.corrected = 1;
    }

    /// A step that gained more than it should may have been held back by the correction, most of
    /// which is then taken out along that step.
    bool soften() {
        Team::multiply(n_, correction_, step_, u_);
        const double along = dot(u_, step_);
        if (!(along > 0.4 * state_.predicted)) return false;
        Team::each_pair(n_, [&](int i, int j, long long at) {
            correction_[at] -= 0.75 * u_[i] * u_[j] / along;
        });
        return true;
    }

    /// The matrix itself may be too stiff, where residuals are large. The curvature along the step
    /// is then lowered to what was met, but at most to a quarter.
    void flatten(double ratio) {
        curve();
        const double along = dot(u_, step_);
        if (!(along > 0)) return;
        const double share = within(2 * (ratio - 1) * state_.predicted / along, 0, 0.75);
        const bool keep = state_.corrected != 0;
        Team::each_pair(n_, [&](int i, int j, long long at) {
            correction_[at] = (keep ? correction_[at] : 0) - share * u_[i] * u_[j] / along;
        });
        state_.corrected = 1;
    }

    /// The step, in units of the scales, for the free elements. The ridge grows until the matrix is
    /// positive definite.
    bool solve(double& ridge) {
        for (bool raised = false; ridge < 1e30;) {
            Team::each(n_, [&](int i) { v_[i] = free_[i] / scale(i); });
            Team::each_pair(n_, [&](int i, int j, long long at) {
                const double element = matrix_[at] + (state_.corrected ? correction_[at] : 0);
                factor_[at] = element * v_[i] * v_[j] + (i == j ? ridge + (1 - free_[i]) : 0);
            });
            const bool definite = Team::cholesky(n_, factor_);
            if (!definite || raised) {
                // Once more after it has sufficed, for it may barely have.
                ridge = definite ? 2 * ridge : larger(10 * ridge, 1e-9);
                raised = !definite;
                continue;
            }
            Team::each(n_, [&](int i) { step_[i] = -gradient_[i] * v_[i]; });
            divide_by_matrix(step_);
            state_.length = ::sqrt(dot(step_, step_));
            return state_.length < huge;
        }
        return false;
    }

    bool pushes_out(int i, double direction) const {
        if (periodic_[i] != 0) return false;
        return (x_[i] <= lower_[i] && direction < 0) || (x_[i] >= upper_[i] && direction > 0);
    }

    static double within(double x, double low, double high) {
        return x < low ? low : x > high ? high : x;
    }

    /// From scaled units to the trial point, cut off at the bounds or at a quarter of the period.
    void take_step() {
        Team::each(n_, [&](int i) {
            const double period = upper_[i] - lower_[i];
            double to = x_[i] + step_[i] / scale(i);
            to = periodic_[i] != 0 ? within(to, x_[i] - period / 4, x_[i] + period / 4)
                                   : within(to, lower_[i], upper_[i]);
            // The ridge must not keep a step from the bound that it aims at.
            const double slack = periodic_[i] != 0 ? 0 : 1e-9 * size_of(to - x_[i]);
            to = size_of(to - lower_[i]) < slack   ? lower_[i]
                 : size_of(to - upper_[i]) < slack ? upper_[i]
                                                   : to;
            step_[i] = to - x_[i];
            if (periodic_[i] != 0 && movable(i))
                to += to < lower_[i] ? period : to >= upper_[i] ? -period : 0;
            trial_[i] = within(to, lower_[i], upper_[i]);
        });
        curve();
        state_.predicted =
            -Team::sum(n_, [&](int i) { return (gradient_[i] + 0.5 * u_[i]) * step_[i]; });
    }

    /// A step off a saddle, along the direction that curves down most. Inverse iteration with the
    /// factor at hand finds that.
    bool escape() {
        Team::each(n_, [&](int i) { step_[i] = free_[i] / (1.5 + i); });
        for (int round = 0; round < 100; ++round) {
            divide_by_matrix(step_);
            const double norm = ::sqrt(dot(step_, step_));
            Team::each(n_, [&](int i) { step_[i] /= norm; });
        }
        double* direction = correction_;  // which is not in use
        Team::each(n_, [&](int i) { direction[i] = step_[i]; });
        state_.length = within(state_.radius, 0, 1);
        for (int sign = 1; sign >= -1; sign -= 2) {
            Team::each(n_, [&](int i) { step_[i] = sign * state_.length * direction[i]; });
            take_step();
            if (state_.predicted > settings_.tolerance) return true;
        }
        return false;
    }

    /// Whether the search has ended or is leaving a saddle. If not, the full Newton step is at
    /// hand.
    bool ends(double& ridge) {
        for (;;) {
            ridge = 1e-12;
            if (!solve(ridge)) break;
            if (ridge > 1e-6 && state_.corrected) {  // flattened too far for the present matrix
                state_.corrected = 0;
                continue;
            }
            state_.distance =
                -0.5 * Team::sum(n_, [&](int i) { return gradient_[i] * step_[i] / scale(i); });
            if (state_.distance >= settings_.tolerance) return false;
            // A correction may be out of date and hide a slope: it is trusted only once a fresh
            // start has gained nothing.
            if (state_.corrected &&
                state_.value < state_.value_at_reset - 100 * settings_.tolerance) {
                state_.corrected = 0;
                state_.value_at_reset = state_.value;
                continue;
            }
            if (ridge > 1e-6) {
                state_.escaping = escape();
                if (state_.escaping) return true;
                break;
            }
            state_.status = Status::converged;
            state_.blind = Team::sum(n_, [&](int i) {
                               return matrix_[i * (n_ + 1LL)] == 0 ? free_[i] : 0;
                           }) > 0;
            if (state_.corrected || state_.length > 0.05) return true;
            // So short a step is safe without a look, and gains a few digits.
            take_step();
            if (state_.predicted > 0) {
                Team::each(n_, [&](int i) { x_[i] = trial_[i]; });
                state_.value -= state_.predicted;
            }
            return true;
        }
        state_.status = Status::stalled;
        return true;
    }

    void propose() {
        Team::each(n_,
                   [&](int i) { free_[i] = movable(i) && !pushes_out(i, -gradient_[i]) ? 1 : 0; });
        double ridge = 0;
        state_.escaping = 0;
        if (ends(ridge)) return;
        for (int attempt = 0; attempt < 100; ++attempt) {
            const auto blocked = [&](int i) { return free_[i] > 0 && pushes_out(i, step_[i]); };
            if (Team::sum(n_, [&](int i) { return blocked(i) ? 1.0 : 0.0; }) > 0) {
                Team::each(n_, [&](int i) { free_[i] = blocked(i) ? 0 : free_[i]; });
            } else if (state_.length > 1.2 * state_.radius) {
                // Newton's method on 1 / length (Moré and Sorensen 1983, algorithm 3.2).
                Team::each(n_, [&](int i) { u_[i] = step_[i]; });
                divide_by_matrix(u_);
                ridge += state_.length * state_.length / dot(u_, step_) *
                         (state_.length / state_.radius - 1);
            } else {
                take_step();
                if (state_.predicted > 1e-6 * settings_.tolerance) return;
                if (state_.predicted >= 0 && state_.length < 1e-3) break;
                state_.radius = 0.25 * state_.length;
            }
            if (!solve(ridge)) break;
        }
        state_.status = Status::stalled;
    }

    /// The roots of the diagonal of twice the inverse matrix; NaN where that is not determined.
    void report_errors() {
        double* errors = refused_ + n_;
        bool definite = state_.status != Status::not_finite;
        if (definite) {
            Team::each(n_, [&](int i) {
                const double own = matrix_[i * (n_ + 1LL)];
                v_[i] = own > 0 ? 1 / ::sqrt(own) : 0;
            });
            Team::each_pair(n_, [&](int i, int j, long long at) {
                factor_[at] = matrix_[at] * v_[i] * v_[j] + (i != j ? 0 : v_[i] > 0 ? 1e-13 : 1);
            });
            definite = Team::cholesky(n_, factor_);
        }
        Team::each(n_, [&](int i) {
            double variance = 0;
            double* column = correction_ + 1LL * i * n_;  // of the factor's inverse
            for (int k = i; k < n_; ++k) column[k] = k == i ? 1 : 0;
            for (int j = i; j < n_ && definite; ++j) {
                const double* lower = factor_ + 1LL * j * n_;
                const double y = column[j] / lower[j];
                variance += y * y;
                for (int k = j + 1; k < n_; ++k) column[k] -= lower[k] * y;
            }
            const bool known = definite && v_[i] > 0 && variance < 1e10;
            errors[i] = !movable(i) ? 0 : known ? v_[i] * ::sqrt(2 * variance) : ::nan("");
        });
    }

    Settings settings_;
    int n_;
    const double* held_;
    const double* lower_;
    const double* upper_;
    const double* periodic_;
    double* trial_;
    Progress* report_;
    double* x_;
    double* refused_;
    double* gradient_;
    double* scale_;
    double* free_;  ///< 1 or 0
    double* step_;
    double* u_;
    double* v_;
    double* matrix_;
    double* correction_;
    double* factor_;
    double* near_;
    Progress state_ = {};
};

}  // namespace gna::newton
