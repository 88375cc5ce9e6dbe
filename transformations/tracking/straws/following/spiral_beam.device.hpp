#pragma once

// What a beam search keeps: its branches, the tree of their hits, and the best ways to go on.

#include "transformations/tracking/straws/following/spiral.device.hpp"

namespace gna::stt {

/// The best few ways to go on, best first.
struct Shortlist {
    static constexpr int capacity = 8;

    struct Entry {
        float score;
        Passage passage;
        int parent;
        unsigned history;  ///< of those with the same passage and history, only the best is kept
    };

    int room;      ///< at most `capacity`
    float window;  ///< the most that a score may be behind the best
    int count = 0;
    Entry all[capacity];

    Shortlist(int places, float most_behind) : room(places), window(most_behind) {}

    bool admits(float score) const {
        return score > (!count          ? -1e30F
                        : count == room ? all[count - 1].score
                                        : all[0].score - window);
    }

    void add(const Entry& entry) {
        if (!admits(entry.score)) return;
        int k = 0;
        while (k < count &&
               (all[k].passage.code != entry.passage.code || all[k].history != entry.history))
            ++k;
        if (k < count && all[k].score >= entry.score) return;
        if (k == count) count = min(count + 1, room), k = count - 1;
        for (; k > 0 && all[k - 1].score < entry.score; --k) all[k] = all[k - 1];
        all[k] = entry;
        while (all[count - 1].score < all[0].score - window) --count;
    }
};

/// A branch that is yet to take its latest hit. Those with the same first hit are a family.
struct Bud {
    /// From so many hits on, the latest two tell nearly all about a branch's further way.
    static constexpr int settled = 6;

    float score;
    int family;     ///< twice its first reading, plus 1 if it flies against the piece's circle
    int recent[4];  ///< the codes of its passages, the latest first
    int parent;     ///< its place among the branches, or -1

    int way() const { return family & 1; }

    /// Of two that have come through the same two hits, only the better can win. One that came
    /// there earlier has passed hits over, or has begun late.
    bool repeats(const Bud& other, int count) const {
        if (recent[0] == other.recent[0] && recent[1] == other.recent[1])
            return count >= settled && other.score > score;
        for (int lag = 1; lag < 3; ++lag) {
            if (recent[lag] == other.recent[0] && recent[lag + 1] == other.recent[1])
                return other.score + (count <= settled ? 1.0F : -2.0F) * float(lag) > score;
        }
        return false;
    }
};

struct Branch : Bud {
    SpiralWalk walk;
    int own;   ///< how many of its hits the track had before
    int node;  ///< of its latest hit
};

/// The branches of a family stand together, best first.
struct Beam {
    /// The nodes bound the time that a search takes.
    static constexpr int width = 64, max_nodes = 2048, longest = 128;

    /// A branch, after the search has moved on.
    struct Mark {
        float score;
        float aimed;  ///< as in its walk
        int count, node;
    };

    int size, nodes;
    float curvature[2];         ///< that each way starts with
    Mark best[2];               ///< of each way so far
    Branch branches[2][width];  ///< with even and odd numbers of hits
    Passage passages[max_nodes];
    short parents[max_nodes];

    const Mark& winner() const { return best[best[1].score > best[0].score]; }
    float margin() const { return abs(best[0].score - best[1].score); }

    bool has_passed(int node, int reading) const {
        while (node >= 0 && passages[node].reading() != reading) node = parents[node];
        return node >= 0;
    }

    void list(const Mark& end, Passage* path) const {
        for (int k = end.count - 1, node = end.node; k >= 0; --k, node = parents[node])
            path[k] = passages[node];
    }
};

}  // namespace gna::stt
