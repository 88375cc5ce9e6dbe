#pragma once

#include "core/drivers/search/termination.device.hpp"

// One problem's share of a minimisation, for both devices: the Levenberg-Marquardt method as a
// trust region (Moré 1978), with a secant correction where the residuals are large (Dennis, Gay and
// Welsch 1981) and cutting planes at kinks (Schramm and Zowe 1992). The caller evaluates the
// statistic at `trial` and calls `advance`, until the status is no longer `running`.
namespace gna::newton {

template <class Team>
class Problem : Termination<Team> {
    using Base = Termination<Team>;
    using Base::any, Base::at_floor_, Base::column, Base::diagonal, Base::insensitive, Base::dot,
        Base::extent, Base::free, Base::gradient, Base::hint, Base::is_close, Base::matrices,
        Base::movable, Base::n_, Base::noise_, Base::move_limit, Base::scale, Base::settings_,
        Base::size, Base::state_, Base::steady, Base::steepest, Base::step, Base::surprise,
        Base::estimate_rounding, Base::trial_, Base::u, Base::unit, Base::v, Base::w, Base::x_;

   public:
    /// `near`, if given, is faster memory of `near_size` for the time of a step.
    Problem(const Settings& settings, const Memory& memory, long long slot, long long task,
            double* near = nullptr)
        : Base(settings, memory, slot, task, near) {}

    /// Takes the statistic at the trial point, and gives the next trial point or a final status.
    Progress advance(double value, const double* slopes, const double* curvature) {
        Progress& report = progress_in(x_ - progress_size);
        state_ = report;
        Team::wait();
        if (state_.evaluations > 0) Base::load();
        judge(value, slopes, curvature);
        while (state_.status == Status::running && !state_.second_order && !propose()) retreat();
        if (state_.status == Status::running && gives_up()) state_.status = Status::exhausted;
        if (state_.status != Status::running && settings_.errors) Base::report_errors();
        if (state_.status == Status::running) Base::store();
        if (Team::leader()) report = state_;
        return state_;
    }

   private:
    void stall(Cause cause) {
        state_.status = Status::stalled;
        state_.cause = cause;
    }

    /// Whether no evaluations are left, or too few to get under the ceiling at the latest pace.
    bool gives_up() {
        const int left = settings_.max_evaluations - state_.evaluations;
        if (left <= 0) return true;
        if (state_.evaluations % Rules::between_reviews != 0) return false;
        const double pace = (state_.value_at_review - state_.value) / Rules::between_reviews;
        state_.value_at_review = state_.value;
        return state_.value - pace * left > settings_.ceiling;
    }

    void judge(double value, const double* slopes, const double* curvature) {
        const bool first = state_.evaluations++ == 0;
        const bool second_order = state_.second_order != 0;
        state_.second_order = 0;
        const double poison =
            value * 0 + Team::sum(n_, [&](int i) {
                return movable(i) ? slopes[i] * 0 + diagonal(curvature, i) * 0 : 0;
            });
        if (first) {
            Team::each(n_, [&](int i) {
                x_[i] = hint()[i] = trial_[i];
                scale()[i] = steepest()[i] = extent()[i] = steady()[i] = 0;
                move_limit()[i] = settings_.limits_moves ? size(i) : huge;
            });
            state_.value = state_.first_value = value;
        } else {
            estimate_rounding();
        }
        if (poison != 0) {
            Team::each(n_, [&](int i) { hint()[i] = trial_[i]; });
            state_.refused++;
            if (first) {
                state_.status = Status::not_finite;
                return;
            }
            reject(Rules::poor, nullptr, Cause::wall);
            if (value < state_.value && value > -huge && !settings_.careful)
                return stall(Cause::slopes);
            if (state_.refused >= settings_.max_refusals) stall(Cause::wall);
            return;
        }
        if (!first) return judge_step(value, slopes, curvature, second_order);
        move_on(value, slopes, curvature);
        const double errors =
            Rules::first_radius * ::sqrt(n_ * larger(unit(), Rules::far_unit * ::fabs(value)));
        state_.radius = settings_.convex ? huge : larger(Base::eta_ / settings_.epsilon, errors);
        Team::each(n_, [&](int i) {
            if (!Base::nonlinear(i) || settings_.limits_moves || column()[i] == 0) return;
            move_limit()[i] = larger(Rules::first_move_limit * size(i),
                                     Rules::move_limit_in_errors * ::sqrt(unit()) / column()[i]);
        });
    }

    /// Along the step p, let the statistic be f(t) for t from 0 to 1. Then `here` = f'(0) = g.p,
    /// `there` = f'(1), `fall` = f(0) - f(1), and the model has f'' = `bend` = p^T M p. Beyond that
    /// model, the value has risen by `lost` and the slope by `gained`. A further curvature c gives
    /// lost = c / 2 and gained = c. A kink at t that adds the slope s gives lost = (1 - t) s and
    /// gained = s. So lost / gained tells a kink in the first part of the step from a parabola.
    void judge_step(double value, const double* slopes, const double* curvature,
                    bool second_order) {
        // It may have fallen through the others, while one element has leapt onto a plateau.
        const auto leaps = [&](int i) { return runs_away(i, curvature, Rules::leap); };
        if (any(leaps)) return reject(Rules::least_shrink, curvature, Cause::noise);

        Base::curve();
        const auto slope_there = [&](int i) { return movable(i) ? slopes[i] : 0; };
        const double here = dot(gradient(), step());
        const double there = Team::sum(n_, [&](int i) { return slope_there(i) * step()[i]; });
        const double bend = dot(u(), step());
        const double added_bend = state_.corrected ? dot(v(), step()) : 0;

        // Where rounding hides the fall, the trapezoidal rule on the slopes still tells it.
        double fall = state_.value - value;
        const double by_slopes = -0.5 * (here + there);
        const bool as_expected =
            ::fabs(by_slopes / state_.predicted - 1) < Rules::expected_fall && !state_.nonsmooth;
        if (::fabs(fall) < noise_ ||
            (as_expected && ::fabs(fall - by_slopes) < Rules::same_fall * unit()))
            fall = by_slopes;
        const double ratio = fall / state_.predicted;
        const double lost = -fall - here - 0.5 * bend;  // against M alone
        const double gained = there - here - bend;
        const bool kinked =
            !second_order && lost > Rules::kink * gained && gained > lost / (2 - Rules::kink);
        const bool at_kink = kinked && (settings_.kinks || state_.failures >= Rules::unexplained);
        if (ratio < Rules::poor && (at_kink || state_.nonsmooth)) {
            state_.nonsmooth = Rules::nonsmooth_steps;
            state_.corrected = 0;
        }

        if (ratio < Rules::poor && !second_order && !state_.nonsmooth && n_ > 1) {
            state_.second_order = Base::add_second_order_correction(
                slopes, curvature, Rules::ridge, (Rules::second_order - ratio) * state_.predicted);
            if (state_.second_order) return;
            Base::curve();
        }

        // The parabola f(0) + here t - (here + fall) t^2 has the value and slope of f at 0 and its
        // value at 1. It is least at t = here / (2 (here + fall)).
        const double shrink = second_order ? Rules::least_shrink
                                           : within(0.5 * here / (here + fall), Rules::most_shrink,
                                                    Rules::least_shrink);
        if (!(ratio > Rules::accepted)) {
            const Cause cause = -fall > Rules::jump * unit() ? Cause::jump : Cause::noise;
            Team::each(n_, [&](int i) {
                w()[i] = slope_there(i) - u()[i] - (state_.nonsmooth ? 0 : gradient()[i] + v()[i]);
            });
            bool explained = false;
            if (state_.nonsmooth) {
                const double below = fall + there - 0.5 * bend;
                const double cut_error = larger(::fabs(below), Base::locality * ::fabs(bend));
                explained = there - 0.5 * bend - cut_error > -0.5 * state_.predicted;
                Base::add_cut(below, ::sqrt(::fabs(bend)));
            } else if (!settings_.exact && !second_order &&
                       (ratio > Rules::wild || ::fabs(lost / gained - 0.5) < Rules::kink - 0.5)) {
                learn(gained - added_bend);
            }
            return reject(explained ? Rules::shrink_at_cut : shrink, curvature, cause);
        }

        state_.failures = 0;
        if (ratio < Rules::poor) {
            state_.radius = (state_.nonsmooth ? Rules::shrink_at_cut : Rules::least_shrink) *
                            smaller(state_.radius, Rules::idle_radius * state_.length);
        } else if (ratio > Rules::good) {
            const double growth =
                Rules::growth * (::fabs(ratio - 1) < Rules::precise ? Rules::growth : 1);
            state_.radius = larger(state_.radius, growth * state_.length);
            Team::each(n_, [&](int i) {
                move_limit()[i] = larger(move_limit()[i], growth * ::fabs(step()[i]));
            });
            if (state_.nonsmooth && !Base::rests_on_cuts() && --state_.nonsmooth == 0)
                state_.cuts = 0;
        }
        const bool small_residuals = fall > Rules::small_residuals * ::fabs(state_.value);
        const bool learns =
            !state_.nonsmooth && !settings_.exact && !second_order && !small_residuals;
        if (!learns || ::fabs(lost - 0.5 * added_bend) > ::fabs(lost)) state_.corrected = 0;
        if (state_.nonsmooth) Base::move_cuts(fall);
        // What the gradient changed by, beyond the mean of the matrices at both ends.
        Team::each(n_, [&](int i) {
            surprise()[i] = slope_there(i) - gradient()[i] - 0.5 * u()[i];
            steady()[i] = !settings_.exact && ::fabs(diagonal(curvature, i) - diagonal(i)) <
                                                  Rules::steady_curvature * diagonal(i);
        });
        move_on(value, slopes, curvature);
        matrices().multiply(step(), u());
        Team::each(n_, [&](int i) {
            surprise()[i] -= 0.5 * u()[i];
            w()[i] = surprise()[i] - (state_.corrected ? v()[i] : 0);
        });
        Base::stride_ = settings_.exact ? 0 : bend;
        if (learns) learn(dot(w(), step()));
        if (value < -Rules::bottomless * (1 + ::fabs(state_.first_value))) stall(Cause::unbounded);
    }

    /// w is what the gradient changed by beyond the model, and `along` its product with the step.
    /// The model's own curvature along an undamped step is twice the predicted fall.
    void learn(double along) {
        if (::fabs(along) > 2 * Rules::worth_correcting * state_.predicted) Base::correct(along);
    }

    /// Makes the trial point the present one.
    __attribute__((noinline)) void move_on(double value, const double* slopes,
                                           const double* curvature) {
        state_.value = value;
        matrices().keep(curvature, [&](int i) { return movable(i); });
        Team::each(n_, [&](int i) {
            const double way = ::fabs(trial_[i] - x_[i]);
            x_[i] = trial_[i];
            extent()[i] = larger(extent()[i], ::fabs(x_[i]));
            gradient()[i] = movable(i) ? slopes[i] : 0;
            if (::fabs(diagonal(i)) < Rules::least_curvature)
                matrices().matrix()[matrices().diagonal_at(i)] = 0;
            // An element without curvature takes its scale from its slopes.
            double norm = ::sqrt(::fabs(diagonal(i)));
            for (int j = 0; j <= state_.cuts && diagonal(i) == 0; ++j)
                norm = larger(norm, ::fabs(gradient(j)[i]));
            column()[i] = norm > Rules::least_scale ? norm : 0;
            scale()[i] = larger(Rules::scale_memory * scale()[i], column()[i]);
            if (column()[i] > 0)
                steepest()[i] =
                    larger(steepest()[i], larger(::fabs(gradient()[i]) / norm, way * norm));
        });
        estimate_rounding();
    }

    /// Whether the step took the element far, to where its scale differs by more than `factor`.
    bool runs_away(int i, const double* curvature, double factor) const {
        if (!(::fabs(step()[i]) > Rules::runaway * size(i))) return false;
        if (!curvature) return state_.failures > 0;
        const double change = ::sqrt(::fabs(diagonal(curvature, i))) / column()[i];
        return diagonal(i) != 0 && (change > factor || change < 1 / factor);
    }

    /// Shrinks the region, so that the step is never tried again. `curvature` is that at the trial
    /// point, if it was finite.
    __attribute__((noinline)) void reject(double shrink, const double* curvature, Cause cause) {
        const auto at_fault = [&](int i) { return runs_away(i, curvature, Rules::runaway); };
        const bool blamed = any(at_fault);
        Team::each(n_, [&](int i) {
            if (at_fault(i)) {
                move_limit()[i] = Rules::first_move_limit * size(i);
            } else if (::fabs(step()[i]) > Rules::used_move_limit * move_limit()[i]) {
                move_limit()[i] = shrink * ::fabs(step()[i]);
            }
        });
        state_.radius =
            (blamed ? Rules::least_shrink : shrink) * smaller(state_.radius, state_.length);
        state_.cause = cause;
        state_.failures++;
        at_floor_ =
            !any([&](int i) { return ::fabs(step()[i]) > Rules::least_step * extent()[i]; });
    }

    bool may_move(int i, const double* slopes) const {
        return movable(i) && !insensitive(i) && !Base::pushes_out(i, -slopes[i]);
    }

    /// The largest fall that one free element promises by itself.
    double single_distance() const {
        return Team::largest(n_, [&](int i) {
            const double slope = free()[i] > 0 ? gradient()[i] / column()[i] : 0;
            return 0.5 * slope * slope;
        });
    }

    /// The undamped step and the distance to the minimum, by M alone. False if M is indefinite.
    bool measure(double& ridge) {
        for (int round = 0;; ++round) {
            while (!Base::factorise(ridge, 0)) {
                if (ridge >= Rules::wide_ridge) return false;
                ridge = Rules::wide_ridge;
            }
            state_.distance = Base::solve(false);
            if (state_.cuts == 0) return true;
            // Which elements their bounds hold depends on the weights of the cuts. Lest that go in
            // circles, they are soon only released.
            const auto wanted = [&](int i) {
                return may_move(i, Base::mean_gradient()) || (round > 2 && free()[i] > 0) ? 1.0
                                                                                          : 0.0;
            };
            if (!any([&](int i) { return wanted(i) != free()[i]; })) return true;
            Team::each(n_, [&](int i) { free()[i] = wanted(i); });
        }
    }

    /// Whether the ridge, and neither M nor the region, limits the undamped step.
    bool is_held_by(double ridge) const {
        const double squared =
            Team::sum(n_, [&](int i) { return ::fabs(diagonal(i)) * step()[i] * step()[i]; });
        return ridge * squared > state_.distance && Base::length_of_step() <= state_.radius;
    }

    /// Gives the next trial point or ends the search. False if no step is left to try.
    bool propose() {
        const auto release = [&] {
            Team::each(n_, [&](int i) { free()[i] = may_move(i, gradient()) ? 1 : 0; });
        };
        release();
        double ridge = state_.nonsmooth ? Rules::wide_ridge : Rules::ridge;
        bool solved = false;
        double confirm = 0;  // a radius within which to test the correction's claim
        if (state_.corrected) {
            solved = Base::factorise(ridge, 0);
            state_.distance = solved ? Base::solve(false) : single_distance();
            if (!solved) state_.radius = smaller(state_.radius, Rules::growth * state_.length);
            if (is_close()) {  // It may hide a slope, so it proves nothing.
                state_.corrected = 0;
                Base::misled_ = !solved;
                if (solved) confirm = Rules::confirming_radius * Base::length_of_step();
            }
        }
        if (!state_.corrected) {
            solved = measure(ridge);
            if (!solved) state_.distance = single_distance();
            if (is_close()) {
                Base::conclude(solved, ridge);
                return true;
            }
            if (solved && !state_.nonsmooth && is_held_by(ridge)) {
                stall(Cause::ill_conditioned);
                return true;
            }
            if (confirm > 0) {
                state_.nonsmooth = Rules::nonsmooth_steps;
                state_.radius = smaller(state_.radius, confirm);
            }
        }
        for (int attempt = 0; attempt < Rules::most_radii && Base::choose_step(ridge, solved);
             ++attempt) {
            const double least = state_.failures > 0 ? Rules::least_promise * state_.tolerance : 0;
            if (state_.predicted > least) return true;
            if (state_.failures > 0 && state_.predicted >= 0) break;
            // Bounds or rounding have spoilt the step. A short one follows the gradient.
            state_.radius = Rules::poor * smaller(state_.radius, state_.length);
            if (state_.radius == 0) break;
            release();
            solved = false;
        }
        return false;
    }

    /// The region has shrunk to nothing. That may be the doing of an element with hardly any slope,
    /// which is then left to itself.
    void retreat() {
        const auto idle = [&](int i) { return movable(i) && !insensitive(i) && Base::is_idle(i); };
        if (any(idle)) {
            Team::each(n_, [&](int i) { move_limit()[i] = idle(i) ? size(i) : move_limit()[i]; });
            state_.radius = larger(state_.radius, ::sqrt(unit()));
            return;
        }
        at_floor_ = true;
        if (is_close() && state_.cause != Cause::wall) return Base::conclude(false, 0);
        stall(state_.cause == Cause::none ? Cause::noise : state_.cause);
    }
};

}  // namespace gna::newton
