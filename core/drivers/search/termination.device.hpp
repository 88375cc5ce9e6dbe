#pragma once

#include "core/drivers/search/fit_rules.device.hpp"
#include "core/drivers/search/trust_region.device.hpp"

namespace gna::newton {

/// Whether a search has arrived, what it cannot be sure of, and its errors.
template <class Team>
class Termination : protected TrustRegion<Team> {
    using Base = TrustRegion<Team>;

   protected:
    using Base::any, Base::column, Base::diagonal, Base::free, Base::gradient, Base::movable,
        Base::n_, Base::noise_, Base::pushes_out, Base::move_limit, Base::state_, Base::step,
        Base::trial_, Base::w, Base::x_;

    Termination(const Settings& settings, const Memory& memory, long long slot, long long task,
                double* near)
        : Base(settings, memory, slot, task, near), settings_(settings) {}

    double* hint() const { return x_ + n_; }
    /// The largest of each element's scaled slopes and steps so far.
    double* steepest() const { return Base::own(1); }
    double* extent() const { return Base::own(2); }  ///< the largest size that each has had
    /// The last step's unforeseen change of gradient.
    double* surprise() const { return Base::own(3); }
    double* steady() const { return Base::own(4); }  ///< 1 if the last step left M_ii as it was
    double size(int i) const { return x_[i] != 0 ? ::fabs(x_[i]) : 1; }

    /// The change of the statistic that stands for one error. A chi-square far under 1 was given
    /// too large a variance, and is its own scale. So is one of counts that starts far under 1.
    double unit() const {
        const double level = ::fabs(state_.value);
        const bool counts = settings_.counts && ::fabs(state_.first_value) > Rules::least_counted;
        return counts || level == 0 ? 1 : smaller(level, 1);
    }

    /// Rounding the elements moves the residuals by eta = epsilon |column x| errors. That bounds
    /// both how well the statistic is known and how near a point can come to the minimum.
    __attribute__((noinline)) void estimate_rounding() {
        const double span = Team::sum(n_, [&](int i) {
            const double scaled = diagonal(i) != 0 ? column()[i] * x_[i] : 0;
            return scaled * scaled;
        });
        const double level = ::fabs(state_.value);
        const double trusted = Rules::excused_rounding * larger(1, Rules::excused_rounding * level);
        eta_ = settings_.epsilon * ::sqrt(span);
        state_.rounding = 2 * Rules::rounding_margin * eta_ * (::sqrt(level) + eta_);
        const double of_counts = settings_.counts ? settings_.epsilon * span : 0;
        noise_ = settings_.noise * (unit() + level) +
                 smaller(state_.rounding + of_counts, Rules::excused_noise * trusted);
        state_.tolerance =
            larger(settings_.tolerance * unit(),
                   larger(smaller(Rules::rounding_margin * eta_ * eta_, trusted), 0x1p-52 * level));
    }

    /// Whether moving the element so far does nothing to the statistic.
    bool is_idle(int i, double way) const {
        const double effect = column()[i] * way;
        return ::fabs(gradient()[i]) * way + effect * effect < Rules::no_effect * state_.tolerance;
    }

    /// An element that a wall at 0 has made small is not.
    bool is_idle(int i) const {
        return is_idle(i, state_.cause == Cause::wall ? larger(size(i), extent()[i]) : size(i));
    }

    bool insensitive(int i) const {
        return column()[i] == 0 ||
               (move_limit()[i] < huge && is_idle(i) && is_idle(i, move_limit()[i]));
    }

    bool is_close() const {
        // A statistic that has fallen to its own rounding is no scale for the tolerance, nor is one
        // that heads for 0 for ever, like exp(-x).
        const bool vanishes = state_.evaluations >= Rules::vanishing_evaluations &&
                              ::fabs(state_.value) < Rules::vanished * ::fabs(state_.first_value);
        const double absolute = vanishes || at_floor_ ? settings_.tolerance : 0;
        return state_.distance < larger(absolute, state_.tolerance);
    }

    /// If the matrix is `definite`, its factor with this ridge is at hand, and the undamped step.
    __attribute__((noinline)) void conclude(bool definite, double ridge) {
        state_.status = Status::converged;
        state_.cause = Cause::none;
        const bool weak = definite && is_ill_conditioned(ridge);
        state_.checks = weak ? Check::weak : 0;
        if (definite && !weak && !state_.nonsmooth && !state_.refused) take_last_step();
        if (settings_.convex && definite) return;
        if (settings_.only_terms &&
            ::fabs(state_.value) < Rules::zero_tolerances * state_.tolerance)
            return;

        const bool on_kink = definite && Base::rests_on_cuts();
        const bool all = !definite || weak || misled_ || (!on_kink && is_surprised());
        request_checks(definite ? Base::mean_gradient() : gradient(), all, on_kink);
        // A perturbation must show above the tolerance, also where the statistic has come down to
        // 0.
        const double least = larger(Rules::visible_tolerances * state_.tolerance,
                                    smaller(Rules::visible_share * ::fabs(state_.first_value), 1));
        state_.perturbation = Rules::perturbation * ::sqrt(larger(unit(), least));
    }

    /// The roots of the diagonal of twice the inverse matrix; NaN where that is not determined.
    /// Elements that press on their bounds are held there for the errors of the others.
    void report_errors() {
        double* errors = hint() + n_;
        const bool finite = state_.status != Status::not_finite;
        Team::each(n_, [&](int i) {
            errors[i] = movable(i) ? ::nan("") : 0;
            w()[i] = finite && pushes_out(i, -gradient()[i]) && presses(gradient()[i], diagonal(i));
        });
        if (!finite) return;
        state_.corrected = 0;
        const int passes = any([&](int i) { return w()[i] > 0; }) ? 2 : 1;
        for (int pass = 0; pass < passes; ++pass) {
            Team::each(n_,
                       [&](int i) { free()[i] = diagonal(i) > 0 && !(pass > 0 && w()[i] > 0); });
            Base::matrices().find_errors(
                free(), [&] { return Base::factorise(Rules::ridge, 0); }, errors);
        }
    }

    Settings settings_;
    double eta_ = 0;
    double stride_ = 0;      ///< p^T M p for a step that has just been taken
    bool misled_ = false;    ///< whether the correction has shown negative curvature
    bool at_floor_ = false;  ///< whether steps have come down to the rounding of the elements

   private:
    /// One step of inverse iteration bounds the least eigenvalue.
    bool is_ill_conditioned(double ridge) {
        const auto probe = [&](int i) {
            return diagonal(i) != 0 ? free()[i] * column()[i] * irregular(i) : 0;
        };
        Team::each(n_, [&](int i) { w()[i] = probe(i); });
        Base::divide(w());
        const double inverse = Team::sum(n_, [&](int i) { return probe(i) * w()[i]; });
        return inverse * larger(Rules::resolved, Rules::ridges_resolved * ridge) > 1;
    }

    bool is_surprised() {
        if (!(stride_ > 0)) return false;
        Team::each(n_, [&](int i) { w()[i] = free()[i] * surprise()[i]; });
        Base::divide(w());
        return Base::dot(w(), surprise()) > Rules::surprising * Rules::surprising * stride_;
    }

    /// Even a slope that has never misled a step may be that of a plateau.
    bool may_be_on_plateau(int i) const {
        const double way = larger(extent()[i], 1);
        const bool faint_hill = diagonal(i) < 0 && column()[i] * way < ::sqrt(unit());
        return insensitive(i) || is_idle(i, way) || faint_hill;
    }

    /// A small distance does not tell a minimum from a saddle. But a saddle repels these steps, so
    /// a search ends on one only where symmetry or a pull has put it exactly there. The signs are
    /// an element that never felt a slope nor moved, or whose slope is far too near 0, or that
    /// nothing but its pull sees; and twins with the same slope.
    void request_checks(const double* slopes, bool all, bool on_kink) {
        const auto pressing = [&](int i) {
            return pushes_out(i, -slopes[i]) && presses(slopes[i], diagonal(i) * unit());
        };
        const double felt = ::sqrt(2 * state_.tolerance);
        const double zero =
            on_kink ? 0 : larger(Rules::zero_slope * ::sqrt(unit()), Rules::zero_roundings * eta_);
        double* slope = w();  // in errors, or -1 for an element that is out of question
        Team::each(n_, [&](int i) {
            const bool held = !movable(i) || (column()[i] > 0 && pressing(i));
            hint()[i] = !held && may_be_on_plateau(i) ? Hint::insensitive : Hint::none;
            slope[i] = held || may_be_on_plateau(i) ? -1 : ::fabs(slopes[i]) / column()[i];
        });
        Team::each(n_, [&](int i) {
            if (slope[i] < 0) return;
            const bool suspect = all || steepest()[i] < felt || slope[i] < zero;
            bool apart = steady()[i] > 0;
            const double own = slope[i];
            int twins = 0;
            Base::matrices().each_in_row(i, [&](int j, auto /*coupling*/) {
                twins += j != i && ::fabs(slope[j] - own) < Rules::twin_slopes * own ? 1 : 0;
            });
            if (apart) {
                Base::matrices().each_in_row(i, [&](int j, auto coupling) {
                    if (apart && j != i && slope[j] >= 0)
                        apart =
                            ::fabs(coupling()) < Rules::uncorrelated * column()[i] * column()[j];
                });
            }
            if (suspect || apart || twins > 0) hint()[i] = Hint::suspect;
        });
        if (any([&](int i) { return hint()[i] == Hint::insensitive; })) {
            state_.checks |= Check::plateau;
            if (any([&](int i) { return movable(i) && pressing(i); }))
                state_.checks |= Check::on_bound;
        }
        const auto is_suspect = [&](int i) { return hint()[i] == Hint::suspect; };
        if (settings_.thorough && !any(is_suspect))
            Team::each(n_, [&](int i) { hint()[i] = slope[i] >= 0 ? Hint::suspect : hint()[i]; });
        if (any(is_suspect)) state_.checks |= Check::saddle;
    }

    /// So short a step is safe without a look, and gains a few digits.
    void take_last_step() {
        const auto too_far = [&](int i) {
            return ::fabs(step()[i]) >
                       Rules::last_step_share * extent()[i] + Rules::last_step_size ||
                   Base::allowed(i, step()[i]) != step()[i];
        };
        if (Base::length_of_step() > Rules::last_step * ::sqrt(unit()) || any(too_far)) return;
        Base::take_step();
        if (!(state_.predicted > 0)) return;
        Team::each(n_, [&](int i) { x_[i] = trial_[i]; });
        state_.value -= state_.predicted;
    }
};

}  // namespace gna::newton
