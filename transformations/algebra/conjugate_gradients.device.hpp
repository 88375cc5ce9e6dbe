#pragma once

// Conjugate gradients for (V0 + diag(d - d0)) x = b, preconditioned by V0. The product V0 p follows
// from a recurrence, so an iteration costs one product with the inverse of V0, which the caller
// makes: z = V0^-1 r before each `iterate`.
namespace gna::cg {

struct State {
    double first = 0;
    double latest = 0;  ///< r z
    int iterations = 0;
    bool done = false;
};

struct Column {
    int n;
    double slack;
    const double* reference;
    const double* diagonal;
    double* x;
    double* r;
    double* z;
    double* p;
    double* w;  ///< V0 p
    State state = {};

    /// Whether V0 will do for V. A few bins that are far off, as small counts are, do no harm.
    template <class Team>
    bool is_near() const {
        const double sum = Team::sum(n, [&](int i) {
            const double least = diagonal[i] < reference[i] ? diagonal[i] : reference[i];
            const double change = fabs(diagonal[i] - reference[i]);
            return change == 0 ? 0 : change < least ? change * change / (least * least) : 1;
        });
        return sum <= n * slack * slack;
    }

    template <class Team>
    void begin(const double* b) {
        Team::each(n, [&](int i) {
            r[i] = b[i];
            x[i] = p[i] = w[i] = 0;
        });
    }

    template <class Team>
    void finish(const double* values, double factor) {
        Team::each(n, [&](int i) { x[i] = values[i] * factor; });
        state.done = true;
    }

    template <class Team>
    void iterate() {
        auto& [first, latest, iterations, done] = state;
        if (iterations == 0 && is_near<Team>()) return finish<Team>(z, 1);
        const double rz = Team::sum(n, [&](int i) { return r[i] * z[i]; });
        if (iterations++ == 0) first = rz;
        const double tolerance = slack > 0 ? 1e-9 : 1e-13;
        done = rz <= tolerance * tolerance * first;
        if (done) return;
        const double beta = iterations == 1 ? 0 : rz / latest;
        latest = rz;
        Team::each(n, [&](int i) {
            p[i] = z[i] + beta * p[i];
            w[i] = r[i] + beta * w[i];
        });
        const auto q = [&](int i) { return w[i] + (diagonal[i] - reference[i]) * p[i]; };
        const double curvature = Team::sum(n, [&](int i) { return p[i] * q(i); });
        if (!(curvature > 0) || iterations > 10 * n + 100)
            return finish<Team>(x, ::sqrt(-1 - fabs(curvature)));
        Team::each(n, [&](int i) {
            x[i] += rz / curvature * p[i];
            r[i] -= rz / curvature * q(i);
        });
    }
};

}  // namespace gna::cg
