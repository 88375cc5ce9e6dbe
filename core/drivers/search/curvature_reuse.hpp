#pragma once

#include <cmath>
#include <vector>

#include "core/drivers/search/termination.device.hpp"
#include "core/shapes/machine.hpp"

// A lone search on the host may go on with the matrix that it has, as the chord method does
// (Kelley 1995, section 5.4). An evaluation then costs only the statistic and its gradient.
namespace gna::newton {

/// Where a search's matrix was computed, and how far the search has come since.
struct MatrixAge {
    std::vector<double> origin = {};
    std::vector<double> way_there = {};  ///< from the origin of the matrix before it
    double change = huge;  ///< the largest share by which that way has changed the diagonal

    double errors = 0;  ///< the length of the way from the origin
    int steps = 0;
    bool outdated = false;  ///< whether it may no longer judge a minimum
};

template <class Team>
class CurvatureReuse : Termination<Team> {
    using Base = Termination<Team>;
    using Base::n_, Base::state_, Base::trial_, Base::u;

    /// A matrix serves for the distance to the minimum within so many errors, and while its
    /// diagonal can be expected to have changed by less than this share.
    static constexpr double near = 1, steady = 0.1;
    /// A way of less than so many errors says nothing of how an element changes the matrix.
    static constexpr double telling = 0.1;
    /// Further out, it serves for steps that leave no more than this share of the distance, until
    /// the rest of the way is under so many errors.
    static constexpr double contraction = 0.1, approach = 0.5;

   public:
    CurvatureReuse(const Settings& settings, const Memory& memory, long long task)
        : Base(settings, memory, 0, task, nullptr) {
        state_ = progress_in(Base::x_ - progress_size);
    }

    /// The search's own matrix, if that will do at the trial point, or else null. A new one would
    /// `cost` so many gradients. `age` then becomes what it is if the search moves to that point.
    const double* kept_matrix(double value, const double* slopes, double cost, MatrixAge& age) {
        if (state_.evaluations == 0 || !std::isfinite(value) || age.steps >= cost + 2)
            return nullptr;
        age.errors += std::sqrt(state_.predicted / Base::unit());
        age.steps++;
        age.outdated |= Base::settings_.errors || !(age.errors <= near) || !is_steady(age);
        const bool costly = cost >= machine::fits::costly_curvature;
        const bool foreseen = std::abs((state_.value - value) / state_.predicted - 1) < Rules::poor;
        const bool serves =
            age.outdated ? costly && foreseen && converges_from_afar(slopes) : costly || foreseen;
        return serves ? Base::matrices().matrix() : nullptr;
    }

    /// The age of a new matrix at the trial point, which follows one from `origin`.
    MatrixAge renewed(const double* matrix, const std::vector<double>& origin) const {
        MatrixAge age{{trial_, trial_ + n_}};
        if (state_.evaluations == 0) return age;
        age.way_there.resize(n_);
        age.change = Team::largest(n_, [&](int i) {
            age.way_there[i] = std::abs(trial_[i] - origin[i]);
            const double before = Base::diagonal(i);
            const double after = Base::movable(i) ? Base::diagonal(matrix, i) : 0;
            return before == after
                       ? 0
                       : std::abs(after - before) / smaller(std::abs(before), std::abs(after));
        });
        return age;
    }

   private:
    /// A weak element may move far within one error, and take the curvature with it. So the last
    /// change is scaled by the element that has gone furthest, relative to its way before.
    bool is_steady(const MatrixAge& age) const {
        if (age.way_there.empty()) return false;
        const double least = telling * std::sqrt(Base::unit());
        const double share = Team::largest(n_, [&](int i) {
            const double scale = Base::column()[i];
            return std::abs(trial_[i] - age.origin[i]) * scale / (age.way_there[i] * scale + least);
        });
        return age.change * share <= steady;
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
