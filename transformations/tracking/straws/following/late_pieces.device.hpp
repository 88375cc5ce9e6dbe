#pragma once

// Numbers the pieces anew. One with a kink becomes two, and an event's scraps follow its others.

#include "transformations/tracking/straws/fitting/drift_fit.device.hpp"
#include "transformations/tracking/straws/fitting/kinks.device.hpp"
#include "transformations/tracking/straws/following/scraps.device.hpp"

namespace gna::stt {

struct Renumbering {
    Cells cells;
    Pieces pieces;
    Span<const int> parts_before;   ///< each piece
    Span<const int> scraps_before;  ///< each cell

    int of_piece(int piece) const {
        return parts_before[piece] + scraps_before[cells.offsets[pieces.event[piece]]];
    }
    int of_scrap(int root) const {
        return parts_before[pieces.offsets[cells.event[root] + 1]] + scraps_before[root];
    }
};

struct PieceColumns {
    Span<int> offsets, event, score, leader, member_offsets, owner;
    Span<Fit> fits;
    Span<Slope> lines;
};

struct RenumberEvents {
    Renumbering number;
    int members;
    PieceColumns out;

    void operator()(int event) const {
        out.offsets[event] = number.parts_before[number.pieces.offsets[event]] +
                             number.scraps_before[number.cells.offsets[event]];
        if (!event) out.member_offsets[out.event.size] = members;
    }
};

/// The parts of a kink get circles of their own, and no z.
struct RenumberPieces {
    static constexpr int grain = 256;
    static constexpr int block_size = 64;

    Renumbering number;
    FitDrift drift;
    Span<const Kink> kinks;
    Span<const int> leader;
    Span<const Fit> fits;
    Span<const Slope> lines;
    PieceColumns out;

    void operator()(int piece) const {
        const int first = number.of_piece(piece), cut = kinks[piece].member;
        const Range own = range_of(drift.offsets, piece);
        for (int part = 0; part < (cut ? 2 : 1); ++part) {
            const int k = first + part;
            const Range hits{part ? own.from + cut : own.from,
                             cut && !part ? own.from + cut : own.to};
            out.event[k] = number.pieces.event[piece];
            out.score[k] = number.pieces.score[piece];
            out.leader[k] = part ? k : number.of_piece(leader[piece]);
            out.member_offsets[k] = hits.from;
            out.fits[k] = cut ? drift.fit(drift.members.part(hits.from, hits.to)) : fits[piece];
            out.lines[k] = cut ? Slope{} : lines[piece];
        }
    }
};

struct RenumberOwners {
    Renumbering number;
    Readings readings;
    Span<const Wire> wires;
    Span<const Kink> kinks;
    Span<const int> offsets, members;
    Span<const Fit> fits;
    Span<int> owner;

    /// Whether a hit is on the same side of the kink as the last axial one.
    bool is_beyond(int i, int piece) const {
        const Circle& circle = fits[piece].circle;
        const Wire& wire = wires[number.cells.tube[readings.cell[i]]];
        const Local p =
            wire.is_skewed() ? Crossing(circle, wire).nearest(wire) : circle.local(wire.x, wire.y);
        const Reading& beyond = readings[members[offsets[piece] + kinks[piece].member]];
        return (circle.arc(p) > kinks[piece].arc) ==
               (circle.arc(circle.local(beyond.x, beyond.y)) > kinks[piece].arc);
    }

    void operator()(int i) const {
        const int piece = number.pieces.owner[i];
        owner[i] =
            piece < 0 ? -1 : number.of_piece(piece) + (kinks[piece].member && is_beyond(i, piece));
    }
};

/// For each free cell.
struct AddScraps {
    Renumbering number;
    Readings readings;
    Span<const int> chosen, root, member_offsets;
    PieceColumns out;

    void operator()(int i) const {
        if (!range_of(number.scraps_before, root[i]).size()) return;
        const int k = out.owner[readings.of(chosen[i]).from] = number.of_scrap(root[i]);
        if (chosen[i] != root[i]) return;
        const int event = out.event[k] = number.cells.event[root[i]];
        out.score[k] = 0;
        out.leader[k] = k;
        out.member_offsets[k] = member_offsets[number.pieces.offsets[event + 1]];
        out.fits[k] = Fit::none();
        out.lines[k] = {};
    }
};

}  // namespace gna::stt
