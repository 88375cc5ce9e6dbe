#pragma once

// A particle that curls inside the detector leaves arms that lead out and arms that lead in, and
// each looks like the other with the opposite charge. So it is followed from the vertex through
// each way into the tubes. The true way explains the most: only along it do z and the curvature
// grow as they should.

#include "transformations/tracking/spiral.device.hpp"

namespace gna::stt {

struct Runner {
    SpiralWalk walk;
    Passage path[Spiral::capacity];
    float curvature;  ///< that it was entered with
    bool is_stuck;

    bool is_running() const { return walk.score > 0 && walk.score < 1e6F; }
    bool passes(int reading) const { return place_in(path, walk.count, reading) > 0; }
};

struct SpiralRace {
    /// A way in is judged by so many hits. They score at least, and on a true track, about so much.
    static constexpr int entry_hits = 8;
    static constexpr float least_entry = 6, fair_entry = 12, good_entry = 19;
    /// For each charge.
    static constexpr int max_entries = 6;
    /// The hits after which runners are first compared. That doubles from stage to stage.
    static constexpr int first_stage = 16;

    const Spiral& spiral;
    float inner;      ///< of `Tubes`
    Runner* runners;  ///< room for 2 * max_entries
    int count = 0;
    float margin = 0;  ///< of the winner's score over the best with the other charge

    /// Whether no neighbouring hit comes before this one, on the way out along `circle`. Those
    /// inside the circle may be of later turns.
    bool is_first(int i, const Circle& circle) const {
        const Readings& readings = spiral.readings;
        const Reading& at = readings[i];
        const Circle there = circle.moved_to(at.x, at.y);
        if (there.local(0, 0).u > 0) return false;
        for (const int cell : spiral.cells.linked_to(readings.cell[i])) {
            const Range axial = readings.axial(cell);
            if (!axial.size()) continue;
            const Local p =
                there.turned(readings[axial.from].x - at.x, readings[axial.from].y - at.y);
            if (p.u < -spiral.scales.radius &&
                (circle.curvature < 0 ? -p.v : p.v) < spiral.scales.radius)
                return false;
        }
        return true;
    }

    /// Visits the hits that may be the first of a particle on about this circle.
    template <class Visit>
    void each_entry(const Circle& circle, Visit visit) const {
        const float width = 4 * spiral.scales.radius + 0.5F / abs(circle.curvature);
        const float rim = square(inner + 14 * spiral.scales.radius);
        const auto is_near = [&](float x, float y) {
            return int(abs(circle.power(circle.local(x, y))) < width) & (fma(x, x, y * y) < rim);
        };
        spiral.readings.each(spiral.readings.axial(spiral.event), is_near, [&](int i) {
            if (is_first(i, circle)) visit(i);
        });
    }

    /// The best few hits from the vertex through this one.
    void enter(int first, Runner& best) const {
        best.walk = {};
        Passage path[entry_hits];
        for (int left = 0; left < 2; ++left) {
            const SpiralWalk walk = spiral.enter(Passage::of(first, left), best.curvature, path);
            const Options next = spiral.near(walk, path);
            for (int k = 0; k < next.count; ++k) {
                SpiralWalk trial = walk;
                spiral.take(trial, path, next.all[k].passage);
                advance_greedily(spiral, trial, path, entry_hits - 2);
                if (!(trial.score > best.walk.score)) continue;
                best.walk = trial;
                for (int i = 0; i < trial.count; ++i) best.path[i] = path[i];
                if (trial.score > good_entry) return;
            }
        }
    }

    /// One runner for each way in near the circle and in its sense, but none on another's path.
    void add_entries(const Circle& circle) {
        const int from = count;
        each_entry(circle, [&](int i) {
            if (count - from == max_entries) return;
            for (int k = from; k < count; ++k) {
                if (runners[k].passes(i) && runners[k].walk.score > fair_entry) return;
            }
            Runner& next = runners[count];
            // The circle is of a later part of the track, which has lost momentum.
            next.curvature = 0.9F * circle.curvature;
            next.is_stuck = false;
            enter(i, next);
            if (!(next.walk.score > least_entry)) return;
            for (int k = from; k < count; ++k) {
                Runner& later = runners[k];
                if (next.passes(later.path[0].reading()) && next.walk.score > later.walk.score - 5)
                    later.walk.score = 0;
            }
            ++count;
        });
    }

    /// Without skewed hits the dip is unknown, and with it the energy loss. The best of three
    /// counts.
    void try_dips(Runner& one) const {
        for (int k = 0; k < 2; ++k) {
            SpiralWalk other = spiral.enter(one.path[0], one.curvature, one.path, k ? 1.4F : 0.2F);
            while (other.count < one.walk.count)
                spiral.take(other, one.path, one.path[other.count]);
            if (other.score > one.walk.score) one.walk = other;
        }
    }

    /// Only where one turn has left a doubt does a runner go on to the next.
    void run_to(Runner& one, int limit) const {
        while (one.walk.count < limit) {
            if (one.is_stuck) {
                if (one.walk.turns_again || limit <= 2 * first_stage) return;
                if (!one.walk.knows_dip()) try_dips(one);
                one.walk.turns_again = true;
            }
            advance(spiral, one.walk, one.path, spiral.scales.radius, limit);
            one.is_stuck = one.walk.count < limit;
        }
    }

    /// In stages, until all that keep up have one charge. Null if `counts` accepts no runner.
    template <class Counts>
    const Runner* run(Counts counts) {
        const Span<Runner> all{runners, count};
        const Runner* winner = nullptr;
        for (int limit = first_stage; limit <= Spiral::capacity; limit *= 2) {
            float most = 0;
            for (Runner& one : all) {
                if (!one.is_running()) continue;
                run_to(one, limit);
                if (one.walk.score > most && counts(one)) most = one.walk.score, winner = &one;
            }
            if (most == 0) return nullptr;
            bool doubt = false;
            margin = most;
            for (Runner& one : all) {
                const bool rival = one.curvature != winner->curvature;
                if (rival) margin = min(margin, most - one.walk.score);
                if (one.walk.score < 0.9F * most - 20) one.walk.score = 0;
                doubt |= rival && one.is_running();
            }
            if (!doubt && limit > first_stage) break;
        }
        return winner;
    }
};

}  // namespace gna::stt
