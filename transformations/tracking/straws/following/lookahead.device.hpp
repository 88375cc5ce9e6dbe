#pragma once

// Following where the next hit is in doubt: each choice is tried for a few hits further, as in a
// combinatorial Kalman filter of small depth (R. Mankel, Nucl. Instrum. Methods A 395 (1997) 169).

#include "transformations/tracking/straws/fitting/drift_filter.device.hpp"

namespace gna::stt {

/// A hit that a track may take next, on one side of its wire.
struct Option {
    Passage passage;
    int cell;
    float ahead, chi2;
    float variance;  ///< of the track's distance from the wire
};

/// The nearest few, nearest first.
struct Options {
    static constexpr int capacity = 12;
    /// The chi2 up to which a hit fits.
    static constexpr float gate = 12;

    Option all[capacity];
    int count = 0;

    /// The sides of a reading that fit a track at this distance from its wire.
    void offer(int reading, int cell, const Reading& at, float ahead, float distance,
               float variance) {
        const float weight = 1 / (variance + at.variance);
        for (int left = 0; left < 2; ++left) {
            const float chi2 = square(distance + (left ? -at.radius : at.radius)) * weight;
            // Close to the wire, the two sides are one choice.
            const bool same = 4 * square(at.radius) < at.variance && (distance > 0) != (left == 1);
            if (chi2 < gate && !same)
                add({Passage::of(reading, left), cell, ahead, chi2, variance});
        }
    }

    void add(const Option& option) {
        if (count == capacity && option.ahead >= all[capacity - 1].ahead) return;
        int k = min(count, capacity - 1);
        for (; k > 0 && all[k - 1].ahead > option.ahead; --k) all[k] = all[k - 1];
        all[k] = option;
        count = min(count + 1, capacity);
    }

    /// How many tubes that fit are passed over by taking this one.
    float skipped(int k) const {
        int tubes = 0;
        for (int i = 0; i < k; ++i) tubes += all[i].cell != all[i + 1].cell;
        return float(tubes);
    }

    int likeliest() const {
        int best = 0;
        float least = all[0].chi2, price = 0;
        for (int k = 1; k < count; ++k) {
            if (all[k].cell != all[k - 1].cell) price += 8;
            if (all[k].chi2 + price < least) least = all[k].chi2 + price, best = k;
        }
        return best;
    }

    /// Whether another hit in the same tube fits too.
    bool has_rival(const Option& one) const {
        for (int k = 0; k < count; ++k) {
            if (all[k].cell == one.cell && all[k].passage.reading() != one.passage.reading())
                return true;
        }
        return false;
    }
};

/// A model has the options `near(walk, path)`, those `far(walk, path)` for when there are none, and
/// `take(walk, path, passage)`. Its walks have a `count`, a `score` and the `depth()` of their
/// trials. A copy of a walk is a trial: it writes only beyond the original's end.
template <class Model, class Walk>
int advance_greedily(const Model& model, Walk& walk, Passage* path, int most) {
    int steps = 0;
    for (; steps < most; ++steps) {
        const Options options = model.near(walk, path);
        if (!options.count) break;
        model.take(walk, path, options.all[options.likeliest()].passage);
    }
    return steps;
}

/// Takes the option that leads on best. False if none is worth it.
template <class Model, class Walk>
bool try_each(const Model& model, Walk& walk, Passage* path, const Options& options) {
    // What a hit adds to a score at best, and what it adds on a true track at least.
    constexpr float perfect = 3.5F, good = 2.6F;
    const int depth = walk.depth();
    float most = walk.score - 1;
    int best = -1;
    for (int k = 0; k < options.count; ++k) {
        const float price = 2 * options.skipped(k);
        if (walk.score + perfect * float(depth) - price < most) break;
        Walk trial = walk;
        model.take(trial, path, options.all[k].passage);
        const int steps = advance_greedily(model, trial, path, depth);
        if (steps == depth && trial.score - walk.score > good * float(depth + 1)) {
            walk = trial;
            return true;
        }
        if (trial.score - price > most) most = trial.score - price, best = k;
    }
    if (best >= 0) model.take(walk, path, options.all[best].passage);
    return best >= 0;
}

/// As far as hits fit, or to about `limit` of them. `radius` is that of a tube.
template <class Model, class Walk>
void advance(const Model& model, Walk& walk, Passage* path, float radius, int limit) {
    while (walk.count < limit) {
        Options options = model.near(walk, path);
        if (!options.count) options = model.far(walk, path);
        if (!options.count) return;
        const Option& best = options.all[options.likeliest()];
        if (best.variance < square(0.2F * radius) && !options.has_rival(best)) {
            model.take(walk, path, best.passage);
        } else if (!try_each(model, walk, path, options)) {
            return;
        }
    }
}

}  // namespace gna::stt
