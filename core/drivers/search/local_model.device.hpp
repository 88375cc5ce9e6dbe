#pragma once

#include "core/drivers/search/matrices.device.hpp"
#include "core/drivers/search/simplex.device.hpp"

namespace gna::newton {

inline double larger(double a, double b) { return a > b ? a : b; }
inline double smaller(double a, double b) { return a < b ? a : b; }
inline double within(double x, double low, double high) {
    return x < low ? low : x > high ? high : x;
}

/// What a search takes the statistic to change by for a step p:
///
///     max over j of (g_j . p - e_j)  +  p^T (M + S) p / 2.
///
/// M is the objective's matrix, and S a secant correction for the curvature that it lacks. g_0 is
/// the gradient, with e_0 = 0. The other g_j are cuts: gradients that were met beyond a kink, with
/// the errors e_j of their planes here (Kiwiel 1985; Schramm and Zowe 1992).
///
/// Here and in what derives from it, functions with several callers are not inlined: NVRTC would
/// take six times as long.
template <class Team>
class LocalModel {
   protected:
    /// A cut from a distance d, in the norm of M, counts as wrong by at least this times d^2.
    static constexpr double locality = 0.05;

    LocalModel(const Settings& settings, const Memory& memory, long long slot, double* near)
        : n_(settings.n),
          work_(memory.work + slot * work_size(settings)),
          near_(near ? near : work_),
          matrices_(settings, memory, slot, work_, near_) {}

    /// Brings the vectors into the faster memory for a step, and takes them back after it.
    void load() const { copy_vectors(work_, near_); }
    void store() const { copy_vectors(near_, work_); }

    double* column() const { return vector(0); }  ///< sqrt(M_ii): each element's present scale
    double* scale() const { return vector(1); }   ///< D, which shapes the trust region
    double* free() const { return vector(2); }    ///< 1 for the elements that a solve moves
    double* step() const { return vector(3); }
    double* own(int k) const { return vector(4 + k); }  ///< five for the search
    double* gradient(int cut = 0) const { return cut == 0 ? vector(9) : far(cut); }
    double* mean_gradient() const { return vector(10); }  ///< the cuts, with their weights
    double* u() const { return vector(11); }
    double* v() const { return vector(12); }
    double* w() const { return vector(13); }
    const Matrices<Team>& matrices() const { return matrices_; }
    double diagonal(int i) const { return diagonal(matrices_.matrix(), i); }
    double diagonal(const double* m, int i) const { return m[matrices_.diagonal_at(i)]; }

    __attribute__((noinline)) double dot(const double* a, const double* b) const {
        return Team::sum(n_, [&](int i) { return a[i] * b[i]; });
    }

    template <class Test>
    bool any(Test test) const {
        return Team::sum(n_, [&](int i) { return test(i) ? 1.0 : 0.0; }) > 0;
    }

    __attribute__((noinline)) double length_of_step() const {
        return ::sqrt(Team::sum(n_, [&](int i) {
            const double scaled = scale()[i] * step()[i];
            return scaled * scaled;
        }));
    }

    /// u = M step, and v = S step.
    __attribute__((noinline)) void curve() {
        matrices_.multiply(step(), u());
        if (state_.corrected) return matrices_.multiply_correction(step(), v());
        Team::each(n_, [&](int i) { v()[i] = 0; });
    }

    __attribute__((noinline)) double predicted_fall() {
        curve();
        double rise = dot(gradient(), step());
        for (int j = 1; j <= state_.cuts; ++j)
            rise = larger(rise, dot(gradient(j), step()) - error(j));
        return -rise - 0.5 * Team::sum(n_, [&](int i) { return (u()[i] + v()[i]) * step()[i]; });
    }

    /// Of M + S + ridge diag(M) + damping D^2, over the free elements. False if that is indefinite.
    bool factorise(double ridge, double damping) {
        return factorise(matrices_.matrix(), ridge, damping);
    }

    /// The same with another matrix for M.
    __attribute__((noinline)) bool factorise(const double* m, double ridge, double damping) {
        return matrices_.factorise(m, state_.corrected != 0, free(), [&](int i) {
            return ridge * column()[i] * column()[i] + damping * scale()[i] * scale()[i];
        });
    }

    __attribute__((noinline)) void divide(double* b) { matrices_.divide(b); }

    /// The best step for the free elements, with the factor at hand. With `offsets`, the others
    /// keep the steps that they have, and else they stay. Gives the fall that it should bring then.
    __attribute__((noinline)) double solve(bool offsets) {
        Team::each(n_, [&](int i) { step()[i] = offsets && free()[i] == 0 ? step()[i] : 0; });
        if (offsets) curve();
        const auto slope = [&](int j, int i) {
            return free()[i] * (gradient(j)[i] + (offsets ? u()[i] + v()[i] : 0));
        };
        const int k = state_.cuts + 1;
        for (int j = 0; j < k; ++j) {
            Team::each(n_, [&](int i) { solved(j)[i] = slope(j, i); });
            divide(solved(j));
        }
        if (k > 1) {  // the dual problem gives each cut a weight
            Team::each_pair(k, [&](int a, int b, long long at) {
                double product = 0;
                const int first = a < b ? a : b;
                for (int i = 0; i < n_; ++i) product += slope(first, i) * solved(a + b - first)[i];
                gram()[at] = product;
            });
            Team::each(k, [&](int j) {
                double level = error(j);
                for (int i = 0; i < n_; ++i) level -= gradient(j)[i] * step()[i];
                levels()[j] = level;
            });
            minimise_on_simplex<Team>(k, gram(), levels(), weights(), gram() + 1LL * k * k);
        }
        Team::each(n_, [&](int i) {
            double mean = 0;
            for (int j = 0; j < k; ++j) {
                const double weight = k > 1 ? weights()[j] : 1;
                mean += weight * gradient(j)[i];
                step()[i] -= weight * solved(j)[i];
            }
            mean_gradient()[i] = mean;
        });
        const double errors =
            k > 1 ? Team::sum(k, [&](int j) { return weights()[j] * error(j); }) : 0;
        return errors - 0.5 * dot(mean_gradient(), step());
    }

    bool rests_on_cuts() const {
        return state_.cuts > 0 &&
               Team::sum(state_.cuts, [&](int j) { return weights()[j + 1]; }) > 0;
    }

    /// The symmetric rank-one update, after which S step is larger by w (Conn, Gould and Toint
    /// 1991). `along` is w . step.
    __attribute__((noinline)) void correct(double along) {
        matrices_.correct(w(), along, state_.corrected != 0);
        state_.corrected = 1;
    }

    /// Keeps the plane whose gradient here is w. It lies `below` the statistic, and was met so far
    /// away.
    __attribute__((noinline)) void add_cut(double below, double distance) {
        if (state_.cuts == 0) {
            Team::each(1, [&](int) {
                weights()[0] = 1;
                gaps()[0] = distances()[0] = 0;
            });
        }
        const int place = state_.cuts + 1 < most_cuts(n_) ? ++state_.cuts : vacate();
        Team::each(n_, [&](int i) { gradient(place)[i] = w()[i]; });
        Team::each(1, [&](int) {
            gaps()[place] = below;
            distances()[place] = distance;
            weights()[place] = 0;
        });
    }

    /// Takes the cuts along a step that brought a `fall`, with u = M step. The gradient that is
    /// left behind becomes one of them.
    void move_cuts(double fall) {
        Team::each(n_, [&](int i) { w()[i] = gradient()[i]; });
        add_cut(0, 0);
        const double bend = dot(u(), step());
        for (int j = 1; j <= state_.cuts; ++j) {
            const double change = dot(gradient(j), step()) + 0.5 * bend;
            Team::each(n_, [&](int i) {
                gradient(j)[i] += u()[i];
                if (i > 0) return;
                gaps()[j] -= fall + change;
                distances()[j] += ::sqrt(::fabs(bend));
            });
        }
    }

    int n_;
    Progress state_ = {};
    double noise_ = 0;  ///< of the statistic's value

   private:
    double* vector(int k) const { return near_ + k * n_; }
    double* far(long long k) const { return work_ + (vectors + matrices_.columns() + k) * n_; }
    double* solved(int cut) const { return cut == 0 ? vector(14) : far(most_cuts(n_) + cut); }
    double* gaps() const { return far(2 * most_cuts(n_)); }
    double* distances() const { return gaps() + most_cuts(n_); }
    double* weights() const { return distances() + most_cuts(n_); }
    double* levels() const { return weights() + most_cuts(n_); }
    double* gram() const { return levels() + most_cuts(n_); }

    void copy_vectors(const double* from, double* to) const {
        if (from != to) Team::each(lasting_vectors * n_, [&](int i) { to[i] = from[i]; });
    }

    /// The statistic need not be convex, so a plane may lie above it, or touch it by chance.
    double error(int j) const {
        return larger(::fabs(gaps()[j]) - noise_, locality * distances()[j] * distances()[j]);
    }

    /// The place of the cut that matters least. If it has a weight, a neighbour takes it in.
    int vacate() {
        const auto dispensable = [&](int j) { return weights()[j] > 0 ? -weights()[j] : error(j); };
        const double most = Team::largest(state_.cuts, [&](int j) { return dispensable(j + 1); });
        const int place = static_cast<int>(Team::largest(
            state_.cuts, [&](int j) { return dispensable(j + 1) == most ? j + 1 : 1; }));
        if (!(most < 0)) return place;
        const int heir = place > 1 ? place - 1 : 2;
        const double share = weights()[place] / (weights()[place] + weights()[heir]);
        Team::wait();
        Team::each(n_, [&](int i) {
            gradient(heir)[i] += share * (gradient(place)[i] - gradient(heir)[i]);
            if (i > 0) return;
            gaps()[heir] += share * (gaps()[place] - gaps()[heir]);
            distances()[heir] += share * (distances()[place] - distances()[heir]);
            weights()[heir] += weights()[place];
        });
        return place;
    }

    double* work_;
    double* near_;
    Matrices<Team> matrices_;
};

}  // namespace gna::newton
