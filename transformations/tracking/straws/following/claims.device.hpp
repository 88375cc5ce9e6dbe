#pragma once

// Gives each reading to the best piece that has it, and drops the pieces that are left with little.

#include "transformations/tracking/straws/fitting/drift_filter.device.hpp"

namespace gna::stt {

struct Candidates {
    Span<const int> counts, scores;
    Span<const Passage> passages;
    int capacity;

    Span<const Passage> path(int k) const {
        return passages.part(2 * k * capacity, 2 * k * capacity + counts[k]);
    }
    Key key(int k) const { return ranking(scores[k], k + 1); }
};

/// A piece from an earlier pass gives way only to one that is clearly better.
struct StandingBids {
    Span<const Claim> earlier;
    Span<Key> first, second;
    Span<Claim> claims;

    void operator()(int i) const {
        const Claim claim = claims[i] = earlier.size ? earlier[i] : Claim{-1, 0, 0, 0};
        first[i] = second[i] = claim.is_free() ? 0 : ranking(claim.score + score_unit, 0);
    }
};

struct Bid {
    static constexpr int grain = 256;

    Candidates candidates;
    Span<Key> bids;

    void operator()(int k, Atomics atomics) const {
        for (const Passage at : candidates.path(k))
            atomics.max(bids[at.reading()], candidates.key(k));
    }
};

/// Those that stay bid again, for what the others had won.
struct KeepWinners {
    static constexpr int grain = 256;

    Candidates candidates;
    Span<const Key> first;
    Span<Key> second;
    int least, least_score;  ///< for the share of a candidate that it has won

    void operator()(int k, Atomics atomics) const {
        const Span<const Passage> path = candidates.path(k);
        const Key key = candidates.key(k);
        int won = 0;
        for (const Passage at : path) won += first[at.reading()] == key;
        if (won < least || 2 * won <= path.size ||
            candidates.scores[k] * won < least_score * path.size)
            return;
        for (const Passage at : path) atomics.max(second[at.reading()], key);
    }
};

struct WriteClaims {
    static constexpr int grain = 256;

    Candidates candidates;
    Span<const int> seed_cell;
    int pass;
    Span<const Key> bids;
    Span<Claim> claims;

    void operator()(int k) const {
        const Span<const Passage> path = candidates.path(k);
        const int piece = seed_cell[k] * max_passes + pass;
        for (int place = 0; place < path.size; ++place) {
            if (bids[path[place].reading()] != candidates.key(k)) continue;
            claims[path[place].reading()] = {piece, candidates.scores[k], place,
                                             path[place].side()};
        }
    }
};

}  // namespace gna::stt
