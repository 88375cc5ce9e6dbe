#pragma once

#include <cmath>
#include <vector>

#include "core/drivers/search/termination.device.hpp"
#include "core/shapes/machine.hpp"

// A lone search on the host may go on with the matrix that it has, as the chord method does
// (Kelley 1995, section 5.4). An evaluation then costs only the statistic and its gradient.
namespace gna::newton {

/// How far a search has come since its matrix was computed.
struct MatrixAge {
    std::vector<double> origin = {};  ///< the point to which the matrix belongs
    double errors = 0;                ///< the length of the way from there
    int steps = 0;
    bool outdated = false;  ///< whether it may no longer judge a minimum
};

template <class Team>
class CurvatureReuse : Termination<Team> {
    using Base = Termination<Team>;
    using Base::n_, Base::state_, Base::trial_, Base::u;

    /// Within so many errors, a matrix serves for the distance to the minimum.
    static constexpr double near = 1;
    /// Further out, it serves for steps that leave no more than this share of the distance, until
    /// the rest of the way is under so many errors.
    static constexpr double contraction = 0.1, approach = 0.5;

   public:
    CurvatureReuse(const Settings& settings, const Memory& memory, long long task)
        : Base(settings, memory, 0, task, nullptr) {
        state_ = progress_in(Base::x_ - progress_size);
    }

    /// The search's own matrix, if that will do at the trial point, or else null. A new one would
    /// `cost` so many gradients. `age` becomes what it is if the search moves to that point.
    const double* matrix_for(double value, const double* slopes, double cost, MatrixAge& age) {
        if (state_.evaluations > 0 && std::isfinite(value) && age.steps < cost + 2) {
            age.errors += std::sqrt(state_.predicted / Base::unit());
            age.steps++;
            age.outdated |=
                !(age.errors <= near) || Base::settings_.errors || has_strayed(age.origin);
            const bool costly = cost >= machine::fits::costly_curvature;
            const bool foreseen =
                std::abs((state_.value - value) / state_.predicted - 1) < Rules::poor;
            if (age.outdated ? costly && foreseen && converges_from_afar(slopes)
                             : costly || foreseen)
                return Base::matrices().matrix();
        }
        age = {{trial_, trial_ + n_}};
        return nullptr;
    }

   private:
    /// A weak element may move far within one error, and take the curvature with it.
    bool has_strayed(const std::vector<double>& origin) const {
        return Base::any([&](int i) {
            return Base::nonlinear(i) &&
                   std::abs(trial_[i] - origin[i]) >
                       Rules::last_step_share * Base::extent()[i] + Rules::last_step_size;
        });
    }

    bool converges_from_afar(const double* slopes) {
        if (state_.damping > 0 || state_.failures > 0 || state_.second_order || state_.nonsmooth)
            return false;
        const auto slope = [&](int i) { return Base::free()[i] > 0 ? slopes[i] : 0; };
        Team::each(n_, [&](int i) { u()[i] = slope(i); });
        Base::divide(u());
        const double distance = 0.5 * Team::sum(n_, [&](int i) { return slope(i) * u()[i]; });
        return distance < contraction * state_.predicted &&
               distance > approach * approach * Base::unit();
    }
};

}  // namespace gna::newton
