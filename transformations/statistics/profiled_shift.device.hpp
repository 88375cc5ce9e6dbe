#pragma once

// The shift x that minimises 2 sum[m - n ln m] + x^T C^-1 x for m = mu + x, by nonlinear conjugate
// gradients (Polak and Ribiere; Nocedal and Wright, Numerical Optimization, section 5.2).
//
// C may be singular, so the search keeps an `a` with x = C a and never inverts it. The
// preconditioner is the inverse of the Hessian 1 / v + C^-1 for a reference variance v. That is
// C V^-1 v with V = C + diag(v), and C z = r - v z for z = V^-1 r. So an iteration costs one
// product with the inverse of V, which the caller makes: z = V^-1 r before each `iterate`.
namespace gna::profiled {

/// An empty bin pulls its mean down with a constant force. Below 0 a spring holds against that,
/// which gives way by this many events.
constexpr double give = 1e-5;

/// Stands for the infinite pull of a count on a mean of 0 or less.
constexpr double impossible = 1e150;

/// Minus half the slope of a bin's term.
inline double pull(double m, double n) {
    return n > 0 ? (m > 0 ? (n - m) / m : impossible) : (m < 0 ? -1 - m / give : -1);
}

/// Half its curvature.
inline double stiffness(double m, double n) { return n > 0 ? n / (m * m) : (m < 0 ? 1 / give : 0); }

struct State {
    double latest = 0;  ///< the preconditioned gradient's square; 0 to start afresh
    int iterations = 0;
    bool done = false;
};

struct Column {
    static constexpr int scratch_vectors = 5;
    /// A search that takes more has met stiff bins, which spoil conjugacy unless lines are exact.
    static constexpr int easy_iterations = 15;

    int n;
    const double* reference;
    const double* mean;
    const double* counts;
    double* x;
    double* a;  ///< in the end a solution of C a = x
    double* r;
    double* z;
    double* p;  ///< the direction of x
    double* q;  ///< that of a
    double* previous;
    State state = {};

    template <class Team>
    void begin() {
        Team::each(n, [&](int i) {
            x[i] = a[i] = p[i] = q[i] = previous[i] = 0;
            r[i] = reference[i] * pull(mean[i], counts[i]);
        });
    }

    template <class Team>
    void iterate() {
        // The square of a step in standard deviations. An ill-conditioned search cannot reach the
        // first tolerance, so that widens as the search goes on.
        const double patience = 1 + state.iterations * state.iterations / 100.0;
        const double tolerance = 1e-24 * patience * patience * patience;
        const auto s = [&](int i) { return r[i] - reference[i] * z[i]; };
        const auto g = [&](int i) { return r[i] / reference[i]; };
        const double excess = Team::sum(n, [&](int i) {
            const double rounding = 1e-15 * (mean[i] + x[i] < 0 ? 1 + mean[i] / give : 1);
            return s(i) * s(i) / reference[i] - tolerance * fabs(x[i] * a[i]) -
                   rounding * rounding * reference[i];
        });
        state.done = excess <= tolerance;
        if (state.done) return finish<Team>();
        if (!(excess < impossible) || ++state.iterations > 30 * n + 9000) {
            Team::each(n, [&](int i) { x[i] = ::sqrt(-1 - fabs(excess)); });
            state.done = true;
            return;
        }

        // The part of the gradient that C annihilates does not move x, but drowns the rest in
        // rounding errors if it grows. A plain step of length 1 removes it.
        const double descent = Team::sum(n, [&](int i) { return g(i) * s(i); });
        const bool plain = !(descent > 1e-10 * Team::sum(n, [&](int i) { return g(i) * r[i]; }));
        double beta = 0;
        const bool restart = state.iterations > easy_iterations && state.iterations % n == 0;
        if (!plain && !restart && state.latest > 0) {
            beta =
                (descent - Team::sum(n, [&](int i) { return previous[i] * s(i); })) / state.latest;
        }
        double slope = descent + beta * Team::sum(n, [&](int i) { return g(i) * p[i]; });
        if (!(beta > 0 && slope > 0)) {
            beta = 0;
            slope = descent;
        }
        state.latest = plain ? 0 : descent;
        Team::each(n, [&](int i) {
            p[i] = s(i) + beta * p[i];
            q[i] = z[i] + beta * q[i];
            previous[i] = g(i);
        });

        const double t = line_search<Team>(slope, plain);
        Team::each(n, [&](int i) {
            x[i] += t * p[i];
            a[i] += t * q[i];
            r[i] = reference[i] * (pull(mean[i] + x[i], counts[i]) - a[i]);
        });
    }

    /// The pulls are the better `a`, unless a spring multiplies the rounding of a mean.
    template <class Team>
    void finish() {
        if (Team::sum(n, [&](int i) { return mean[i] + x[i] < 0 ? 1.0 : 0.0; }) > 0) return;
        Team::each(n, [&](int i) { a[i] = pull(mean[i] + x[i], counts[i]); });
    }

    /// Newton's method on the slope along p, within a bracket. A plain step is 1 at most.
    template <class Team>
    double line_search(double first, bool plain) const {
        const double flat_enough = state.iterations > easy_iterations ? 1e-9 : 0.01;
        const auto curvature = [&](double t) {
            return Team::sum(n, [&](int i) {
                return p[i] * (stiffness(mean[i] + (x[i] + t * p[i]), counts[i]) * p[i] + q[i]);
            });
        };
        double low = 0;
        double high = impossible;
        double t = plain ? 1 : first / curvature(0);
        if (!(t > 0)) t = 1;
        for (int trial = 0; trial < 200; ++trial) {
            const double slope = Team::sum(n, [&](int i) {
                return p[i] * (pull(mean[i] + (x[i] + t * p[i]), counts[i]) - a[i] - t * q[i]);
            });
            const bool allowed = slope > -::sqrt(impossible);
            if (fabs(slope) <= flat_enough * first) return t;
            if (plain && allowed && (first <= 0 || slope > -first)) return t;
            (slope > 0 ? low : high) = t;
            if (high - low < 1e-12 * high) break;
            const double next = allowed ? t + slope / curvature(t) : low;
            t = low < next && next < high ? next : high < impossible ? (low + high) / 2 : 2 * t;
        }
        return low;
    }
};

}  // namespace gna::profiled
