#pragma once

// Numbers the pieces that have claims, and lists the axial hits of each in order.

#include "transformations/tracking/straws/straws.device.hpp"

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
    Span<int> owner, event, score, tube, counts;

    void operator()(int i, Atomics atomics) const {
        const Claim claim = claims[i];
        owner[i] = -1;
        if (claim.is_free()) return;
        const int cell = claim.piece / max_passes;
        const unsigned earlier = passes[cell] & ((1U << claim.piece % max_passes) - 1);
        const int piece = owner[i] = before[cell] + count_bits(earlier);
        intrinsic::store(event[piece], cells.event[cell]);
        intrinsic::store(score[piece], claim.score);
        intrinsic::store(tube[piece], cells.tube[cell]);
        if (readings.is_axial(i)) atomics.add(counts[piece], 1);
    }
};

/// In any order, and with keys that sort them by place.
struct ListMembers {
    Readings readings;
    Span<const Claim> claims;
    Span<const int> owner, offsets;
    Span<int> filled;
    Span<Key> keys;

    void operator()(int i, Atomics atomics) const {
        if (!readings.is_axial(i) || owner[i] < 0) return;
        keys[offsets[owner[i]] + atomics.add(filled[owner[i]], 1)] =
            Key(claims[i].place) << 32 | unsigned(i);
    }
};

struct SortMembers {
    static constexpr int grain = 256;

    Span<const int> offsets;
    Span<Key> keys;
    Span<int> members;

    void operator()(int piece) const {
        sort_few(keys.group(offsets, piece));
        for (int k = offsets[piece]; k < offsets[piece + 1]; ++k)
            members[k] = int(keys[k] & 0x7fffffff);
    }
};

}  // namespace gna::stt
