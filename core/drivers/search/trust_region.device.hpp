#pragma once

#include "core/drivers/search/fit_rules.device.hpp"
#include "core/drivers/search/local_model.device.hpp"

namespace gna::newton {

/// Chooses the trial point: where the local model is least within the ellipsoid |D p| <= radius,
/// the bounds, and each element's move limit (Moré 1978; Moré and Sorensen 1983).
template <class Team>
class TrustRegion : protected LocalModel<Team> {
    using Base = LocalModel<Team>;

   protected:
    using Base::column, Base::free, Base::gradient, Base::n_, Base::scale, Base::state_, Base::step,
        Base::w;

    TrustRegion(const Settings& settings, const Memory& memory, long long slot, long long task,
                double* near)
        : Base(settings, memory, slot, near),
          roles_(memory.tasks + task * task_size(settings) + n_),
          bounds_(memory.bounds),
          trial_(memory.trials + slot * n_),
          x_(memory.reports + task * report_size(settings) + progress_size) {}

    /// How far each element may move. A slope can say very little of an element's scale, as on a
    /// plateau, and the ellipsoid then does not hold it.
    double* move_limit() const { return Base::own(0); }

    bool movable(int i) const { return roles_[i] != Role::held; }
    bool periodic(int i) const { return roles_[i] == Role::free && bounds_[2 * n_ + i] != 0; }
    bool bounded(int i) const { return roles_[i] == Role::free && bounds_[2 * n_ + i] == 0; }
    bool nonlinear(int i) const { return bounds_[3 * n_ + i] != 0; }
    double period(int i) const { return bounds_[n_ + i] - bounds_[i]; }

    bool pushes_out(int i, double direction) const {
        return bounded(i) && ((x_[i] <= bounds_[i] && direction < 0) ||
                              (x_[i] >= bounds_[n_ + i] && direction > 0));
    }

    /// Element i's step, cut off at its bounds, its move limit, or a quarter of its period.
    double allowed(int i, double wanted) const {
        const double most = periodic(i) ? smaller(move_limit()[i], Rules::period_share * period(i))
                                        : move_limit()[i];
        const double near = within(wanted, -most, most);
        return bounded(i) ? within(near, bounds_[i] - x_[i], bounds_[n_ + i] - x_[i]) : near;
    }

    /// From the step to the trial point, and back: the step becomes what rounding leaves of it.
    __attribute__((noinline)) void take_step() {
        Team::each(n_, [&](int i) {
            double to = x_[i] + step()[i];
            if (bounded(i)) {
                // Neither rounding nor the ridge must keep a step from the bound that it aims at.
                const double slack = Rules::bound_slack * ::fabs(step()[i]);
                to = to - bounds_[i] < slack        ? bounds_[i]
                     : bounds_[n_ + i] - to < slack ? bounds_[n_ + i]
                                                    : to;
            }
            step()[i] = to - x_[i];
            if (periodic(i)) {
                to += to < bounds_[i] ? period(i) : to >= bounds_[n_ + i] ? -period(i) : 0;
                to = within(to, bounds_[i], bounds_[n_ + i]);
            }
            trial_[i] = to;
        });
        state_.length = Base::length_of_step();
        state_.predicted = Base::predicted_fall();
    }

    /// The step for the elements that are free. One that would go further than is allowed stops
    /// there, and the others make up for it. `solved` says that the undamped step is at hand.
    bool choose_step(double ridge, bool solved) {
        for (int round = 0;; ++round) {
            if (!damp(ridge, solved && round == 0, round > 0)) return false;
            const auto passes = [&](int i) { return allowed(i, step()[i]) != step()[i]; };
            if (!Base::any(passes)) break;
            Team::each(n_, [&](int i) {
                free()[i] = passes(i) ? 0 : free()[i];
                step()[i] = allowed(i, step()[i]);
            });
            if (round + 1 == Rules::most_rounds) break;
        }
        const double excess = Base::length_of_step() / (Rules::overshoot * state_.radius);
        if (excess > 1) Team::each(n_, [&](int i) { step()[i] /= excess; });
        take_step();
        return true;
    }

    /// A straight step climbs the side of a curved valley. This adds the step that leads back down
    /// from its end, where the statistic has these derivatives (Fletcher 1982). False if that
    /// would not bring the fall that is `needed`, or is no small correction.
    bool add_second_order_correction(const double* slopes, const double* curvature, double ridge,
                                     double needed) {
        if (!Base::factorise(curvature, ridge, state_.damping)) return false;
        // It keeps the progress along the step p, so that only the valley's sides push it. The
        // least g.q + q^T A q / 2 with (D^2 p).q = 0 is at q = -A^-1 g - share A^-1 D^2 p, where
        // the Lagrange multiplier `share` meets the constraint. It brings the fall -g.q / 2.
        double* across = Base::u();
        double* along = Base::v();
        const auto weighed = [&](int i) {
            return free()[i] * scale()[i] * (scale()[i] * step()[i]);
        };
        Team::each(n_, [&](int i) {
            across[i] = free()[i] > 0 ? -slopes[i] : 0;
            along[i] = weighed(i);
        });
        Base::divide(across);
        Base::divide(along);
        const double share = Team::sum(n_, [&](int i) { return weighed(i) * across[i]; }) /
                             Team::sum(n_, [&](int i) { return weighed(i) * along[i]; });
        Team::each(n_, [&](int i) { across[i] -= share * along[i]; });
        const double fall =
            -0.5 * Team::sum(n_, [&](int i) { return free()[i] > 0 ? slopes[i] * across[i] : 0; });
        const double length = ::sqrt(Team::sum(n_, [&](int i) {
            const double wanted = step()[i] + across[i];
            const double scaled = scale()[i] * across[i];
            return across[i] == 0 || allowed(i, wanted) == wanted ? scaled * scaled : huge;
        }));
        if (!(fall > needed && length < Rules::longest_correction * state_.length)) return false;
        const Progress straight = state_;
        Team::each(n_, [&](int i) { step()[i] += across[i]; });
        take_step();
        state_.length = straight.length;
        state_.predicted = straight.predicted;
        return true;
    }

    const double* roles_;
    const double* bounds_;
    double* trial_;
    double* x_;

   private:
    static double raised(double damping) {
        return larger(Rules::damping_growth * damping, Rules::first_damping);
    }

    /// Brings the step within the ellipsoid by t M + S in place of M + S, if a small t will do.
    /// That is a trust region in the norm of M (Conn, Gould and Toint 2000, section 6.7).
    bool stiffen(double ridge, bool solved, bool offsets) {
        if (!solved) Base::factorise(ridge, 0);
        for (double t = 1; t < Rules::most_stiffness; solved = false) {
            if (!solved && !Base::matrices().stiffen(t)) {
                t *= Rules::stiffness_growth;
                continue;
            }
            if (!solved) Base::solve(offsets);
            const double length = ::sqrt(Team::sum(n_, [&](int i) {
                const double scaled = free()[i] * scale()[i] * step()[i];
                return scaled * scaled;
            }));
            if (length <= Rules::overshoot * state_.radius) return true;
            t *= length / state_.radius;
        }
        return false;
    }

    /// Finds the damping at which the step of the free elements ends on the ellipsoid, by Newton's
    /// method on 1 / length within a bracket (Moré and Sorensen 1983, algorithm 3.2). Where an
    /// indefinite matrix has no such damping, the step stays shorter.
    ///
    /// With A = M + damping D^2, the step is p = -A^-1 g, and its length is l = |D p|. Then
    /// dp/d(damping) = -A^-1 D^2 p, so dl/d(damping) = -rate / l with rate = w^T A^-1 w and
    /// w = D^2 p. The function 1 / l is nearly linear in the damping, with the slope rate / l^3.
    /// Newton's step to 1 / l = 1 / radius thus adds (l^2 / rate) (l / radius - 1).
    bool damp(double ridge, bool solved, bool offsets) {
        double& damping = state_.damping;
        damping = 0;
        if constexpr (Matrices<Team>::stiffens) {
            if (stiffen(ridge, solved, offsets)) return true;
            solved = false;
        }
        double low = 0;
        double high = huge;
        for (int attempt = 0, refinements = 0; attempt < Rules::most_dampings; ++attempt) {
            if (!(solved && attempt == 0)) {
                if (!Base::factorise(ridge, damping)) {
                    low = damping;
                    damping = high == huge                              ? raised(low)
                              : ++refinements < Rules::most_refinements ? (low + high) / 2
                                                                        : high;
                    continue;
                }
                Base::solve(offsets);
            }
            Team::each(n_,
                       [&](int i) { w()[i] = free()[i] * scale()[i] * (scale()[i] * step()[i]); });
            const double length = ::sqrt(Base::dot(w(), step()));
            if (!(length < huge)) return false;
            const bool inside = length <= Rules::overshoot * state_.radius;
            if (inside && (damping == 0 || length > Rules::undershoot * state_.radius)) return true;
            if (inside && (length == 0 || ++refinements >= Rules::most_refinements)) return true;
            (inside ? high : low) = damping;

            Base::divide(w());
            const double rate = Team::sum(n_, [&](int i) {
                return free()[i] * scale()[i] * (scale()[i] * step()[i]) * w()[i];
            });
            damping += length / rate * length * (length / state_.radius - 1);
            // Cuts hold the step on a kink until the damping is large, which the rate ignores.
            if (state_.cuts > 0 && attempt > 1 && high == huge)
                damping = larger(damping, Rules::damping_growth_at_cuts * low);
            if (!(damping > low && damping < high))
                damping = high == huge ? raised(low) : (low + high) / 2;
        }
        return false;
    }
};

}  // namespace gna::newton
