#pragma once

// A particle that curls inside the detector leaves arms that lead out and arms that lead in, and
// each looks like the other with the opposite charge. So it is followed from the vertex both ways
// round by a beam search: a combinatorial Kalman filter that keeps its best few branches from hit
// to hit. A score is the log of a likelihood ratio against hits by chance; a hit adds about 3.3.

#include "transformations/tracking/straws/following/spiral_beam.device.hpp"

namespace gna::stt {

/// Whose the hits are, before the search for one track's start.
struct Belonging {
    Span<const int> owner, leader;
    Span<const int> leaves;  ///< for each piece, whether it is a good one that does not turn back
    int track;

    bool is_own(int i) const { return owner[i] >= 0 && leader[owner[i]] == track; }
    bool is_foreign(int i) const { return owner[i] >= 0 && leaves[owner[i]] && !is_own(i); }
};

/// How wide a search is.
struct Effort {
    int entries[2];  ///< first hits, for each charge
    int siblings;    ///< branches of a family
    float window;    ///< how far a score may be behind the best of its family
    float deficit;   ///< and behind the best of all
};

struct SpiralSearch {
    /// A branch is of the track if it has so many of its hits, and such a score.
    static constexpr int least_own = 4;
    static constexpr float least_score = 6;
    /// Further hits add little to what is known of the start, unless the charge is in doubt.
    static constexpr int enough = 32;

    const Spiral& spiral;
    Belonging belonging;
    Beam& beam;
    Effort effort;
    float inner;  ///< of `Tubes`

    /// Tubes are efficient, so a track neither passes over a hit nor goes far without one.
    void offer(const Options& options, const Branch& branch, int place, Shortlist& list) const {
        const float radius = spiral.scales.radius;
        const bool is_settled = branch.walk.count + 1 >= Bud::settled;
        const unsigned history =
            unsigned(branch.recent[0]) ^ (is_settled ? 0 : unsigned(branch.recent[1]) << 12);
        float score = branch.score, passed = 0;
        for (int k = 0; k < options.count; ++k) {
            const Option& option = options.all[k];
            if (k && option.cell != options.all[k - 1].cell) score -= 1.5F * passed, passed = 0;
            const Reading& at = spiral.readings[option.passage.reading()];
            const float gain =
                Filter::evidence(at, radius, 1 / (option.variance + at.variance), option.chi2);
            const float jump = max(0.0F, min(2.5F, 0.7F * (option.ahead / radius - 3)));
            if (option.cell == Spiral::first_skewed) {
                const float deeper = (option.ahead - options.all[0].ahead) / radius;
                list.add({score + gain - jump - deeper, option.passage, place, ~0U});
            } else {
                list.add({score + gain - jump, option.passage, place, history});
                passed = max(passed, gain);
            }
        }
    }

    void extend(const Branch& branch, int place, bool turns_again, Shortlist& list) const {
        const SpiralWalk& walk = branch.walk;
        if (spiral.has_ended(walk)) return;
        const auto has_passed = [&](int reading) { return beam.has_passed(branch.node, reading); };
        Options options;
        spiral.near(walk, has_passed, options);
        offer(options, branch, place, list);
        for (int k = 0; k < options.count; ++k) {
            if (options.all[k].cell != Spiral::first_skewed) return;
        }
        // Looking across a gap takes long, so only a branch that has done well may.
        if (walk.count < 2 || branch.score < 2 * float(walk.count - 2) ||
            (list.count && branch.score + 1.5F < list.all[0].score))
            return;
        const bool with_skewed = !options.count;
        options.count = 0;
        spiral.far(walk, turns_again, with_skewed, has_passed, options);
        offer(options, branch, place, list);
    }

    /// The vertex is far away for a linear filter, so a branch starts again if its first hits have
    /// changed its curvature much.
    void relinearise(Branch& branch, int count) const {
        const float curvature = branch.walk.helix.circle.curvature;
        const float ratio = curvature / branch.walk.aimed;
        if (!(abs(ratio - 1) > 0.06F && ratio > 0.4F)) return;
        branch.walk = spiral.aim({branch.recent[count - 1]}, curvature);
        for (int k = count - 1; k >= 0; --k) spiral.take(branch.walk, {branch.recent[k]});
    }

    static bool is_repeat(const Bud& bud, Span<const Bud> buds, int count) {
        for (const Bud& other : buds) {
            const int latest = other.recent[0];
            if (((latest == bud.recent[0]) | (latest == bud.recent[1]) |
                 (latest == bud.recent[2])) &&
                other.way() == bud.way() && bud.repeats(other, count))
                return true;
        }
        return false;
    }

    /// The buds become the branches with this number of hits.
    void grow(Span<const Bud> buds, int count) const {
        beam.size = 0;
        for (const Bud& bud : buds) {
            if (beam.nodes == Beam::max_nodes || (count > 3 && is_repeat(bud, buds, count)))
                continue;
            const Passage next{bud.recent[0]};
            Branch& branch = beam.branches[count % 2][beam.size++];
            if (bud.parent < 0) {
                branch = {bud, spiral.aim(next, beam.curvature[bud.way()]), 0, -1};
            } else {
                branch = beam.branches[1 - count % 2][bud.parent];
                static_cast<Bud&>(branch) = bud;
            }
            spiral.take(branch.walk, next);
            if (count == 2 || count == 3) relinearise(branch, count);
            branch.own += belonging.is_own(next.reading());
            beam.passages[beam.nodes] = next;
            beam.parents[beam.nodes] = short(branch.node);
            branch.node = beam.nodes++;
            Beam::Mark& best = beam.best[bud.way()];
            if (branch.own >= least_own && bud.score > best.score)
                best = {bud.score, branch.walk.aimed, count, branch.node};
        }
    }

    /// Each family has a shortlist of its own: a later turn looks as good as the first, until its z
    /// tells.
    void advance(int count) const {
        const Branch* branches = beam.branches[count % 2];
        const float hopeless = beam.winner().score - effort.deficit;
        bool is_open[2];
        for (int way = 0; way < 2; ++way)
            is_open[way] = beam.best[way].count && beam.best[way].score > hopeless;
        int families = 0;
        for (int k = 0; k < beam.size; ++k) {
            is_open[branches[k].way()] |= branches[k].score > hopeless;
            families += !k || branches[k].family != branches[k - 1].family;
        }
        const bool doubt = (is_open[0] && is_open[1]) || !beam.winner().count;
        const float least = max(hopeless, float(count - 5));
        Bud buds[Beam::width];
        int size = 0;
        for (int k = 0; k < beam.size && (doubt || count < enough); --families) {
            const int family = branches[k].family;
            Shortlist list(min(effort.siblings, (Beam::width - size) / families), effort.window);
            for (; k < beam.size && branches[k].family == family; ++k) {
                if (branches[k].score > least) extend(branches[k], k, doubt, list);
            }
            for (int i = 0; i < list.count; ++i) {
                const Shortlist::Entry& entry = list.all[i];
                const int* before = branches[entry.parent].recent;
                buds[size++] = {entry.score,
                                family,
                                {entry.passage.code, before[0], before[1], before[2]},
                                entry.parent};
            }
        }
        grow({buds, size}, count + 1);
    }

    /// From the first hits near `circle`, in both of its senses.
    void run(const Circle& circle) const {
        Bud buds[4 * Shortlist::capacity];
        int size = 0;
        for (int way = 0; way < 2; ++way) {
            const Circle sense = way ? circle.reversed() : circle;
            Shortlist firsts(effort.entries[way], 1e9F);
            if (firsts.room)
                spiral.each_entry(sense, inner, [&](int i, float cost) {
                    if (!belonging.is_foreign(i)) firsts.add({-cost, Passage::of(i, false), -1, 0});
                });
            for (int k = 0; k < 2 * firsts.count; ++k) {
                const Shortlist::Entry& first = firsts.all[k / 2];
                const int code = first.passage.code;
                buds[size++] = {first.score, code + way, {code + k % 2, -1, -1, -1}, -1};
            }
            // The circle is of a later part of the turn, which has lost momentum.
            beam.curvature[way] = 0.95F * sense.curvature;
            beam.best[way] = {least_score, 0, 0, -1};
        }
        beam.nodes = 0;
        grow({buds, size}, 1);
        for (int count = 1; count < Beam::longest && beam.size; ++count) advance(count);
    }
};

}  // namespace gna::stt
