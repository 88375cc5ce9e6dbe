#pragma once

// Numbers the pieces that have claims, and lists the axial hits of each in order.

#include "transformations/tracking/straws.device.hpp"

namespace gna::stt {

struct MarkPieces {
    Span<const Claim> claims;
    Span<unsigned> passes;

    void operator()(int i, Atomics atomics) const {
        const int name = claims[i].piece;
        if (name >= 0) atomics.set_bits(passes[name / max_passes], 1U << name % max_passes);
    }
};

struct CountPieces {
    Span<const unsigned> passes;
    Span<int> counts;

    void operator()(int cell) const { counts[cell] = count_bits(passes[cell]); }
};

/// The readings of one piece all write the same.
struct NumberPieces {
    Cells cells;
    Readings readings;
    Span<const Claim> claims;
    Span<const unsigned> passes;
    Span<const int> before;
    Span<int> owner, event, score, counts;

    void operator()(int i, Atomics atomics) const {
        const Claim claim = claims[i];
        owner[i] = -1;
        if (claim.is_free()) return;
        const int cell = claim.piece / max_passes;
        const unsigned earlier = passes[cell] & ((1U << claim.piece % max_passes) - 1);
        const int piece = owner[i] = before[cell] + count_bits(earlier);
        intrinsic::store(event[piece], cells.event[cell]);
        intrinsic::store(score[piece], claim.score);
        if (readings.is_axial(i)) atomics.add(counts[piece], 1);
    }
};

/// In any order.
struct ListMembers {
    Readings readings;
    Span<const int> owner, offsets;
    Span<int> filled, members;

    void operator()(int i, Atomics atomics) const {
        if (owner[i] < 0 || !readings.is_axial(i)) return;
        members[offsets[owner[i]] + atomics.add(filled[owner[i]], 1)] = i;
    }
};

struct RankMembers {
    Span<const Claim> claims;
    Span<const int> owner, offsets, unordered;
    Span<int> members;

    void operator()(int k) const {
        const int own = unordered[k];
        int rank = offsets[owner[own]];
        for (const int other : unordered.group(offsets, owner[own]))
            rank += claims[other].place < claims[own].place;
        members[rank] = own;
    }
};

}  // namespace gna::stt
