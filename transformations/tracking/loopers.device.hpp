#pragma once

// The start of each track that curls inside the detector, and the hits on its way.

#include "transformations/tracking/joining.device.hpp"
#include "transformations/tracking/spiral_race.device.hpp"

namespace gna::stt {

/// The axial hits of a path, as a flight for `Tracer`.
struct AxialFlight {
    Readings readings;
    Passage hits[Spiral::fitted];
    int count = 0;

    int size() const { return count; }
    const Reading& operator[](int k) const { return readings[hits[k].reading()]; }
    int side(int k) const { return hits[k].side(); }
};

struct FollowLoopers {
    static constexpr int grain = 4;
    static constexpr int block_size = 32;

    /// Within this difference of the scores, the other charge is too likely to be ruled out.
    static constexpr float doubtful = 8;

    Cells cells;
    Readings readings;
    Span<const Wire> wires;
    Pieces pieces;
    Span<const int> leader;
    Span<const Fit> fits;
    Span<const float> field;
    Tubes tubes;
    Span<Start> starts;
    Span<Key> bids;
    Span<const int> chosen = {};
    Span<Runner> runners = {};

    int own_hits(int piece, const SpiralWalk& walk, const Passage* path) const {
        int count = 0;
        for (int k = 0; k < walk.count; ++k) {
            const int owner = pieces.owner[path[k].reading()];
            count += owner >= 0 && leader[owner] == piece;
        }
        return count;
    }

    /// The vertex has no part in this fit, since a particle may have met matter on its way from
    /// there.
    Start start_of(const Spiral& spiral, const SpiralWalk& walk, const Passage* path) const {
        AxialFlight flight{readings, {}};
        for (int k = 0; k < walk.pivot_count; ++k) {
            if (readings.is_axial(path[k].reading())) flight.hits[flight.count++] = path[k];
        }
        const Tracer tracer{spiral.medium, tubes.scales.radius, walk.dip(),
                            walk.pivot_count - flight.count};
        const Traced traced = tracer.trace(flight, walk.pivot.reversed(), {});
        if (flight.count < 4 || !traced.is_sound(tubes.scales.radius)) return {};
        if (traced.filter.circle.curvature * walk.pivot.curvature >
            -0.25F * square(walk.pivot.curvature))
            return {};
        const Circle nearest = traced.filter.circle.reversed().moved_to(0, 0);
        const float across = 2 / nearest.curvature, half_turn = pi / 2 * abs(across);
        const Circle apex{nearest.x - across * nearest.ty, nearest.y + across * nearest.tx,
                          -nearest.tx, -nearest.ty, nearest.curvature};
        Slope line = walk.line.solve();
        line.z0 += line.tan_lambda * half_turn;
        const float first = apex.arc(apex.local(flight[0].x, flight[0].y));
        return {{apex, traced.filter.covariance, -abs(first), abs(first), traced.chi2,
                 float(flight.count)},
                line,
                -walk.score};
    }

    Spiral spiral_of(int piece) const {
        return {cells,
                readings,
                wires,
                tubes.scales,
                {field[0], tubes.material},
                cells.in_event(pieces.event[piece])};
    }

    /// Whether it leads a track that curls, may come from the vertex, and returns to the first
    /// layer.
    bool is_looper(int piece) const {
        const Fit& fit = fits[piece];
        if (leader[piece] != piece || !fit.is_valid() || field[0] == 0 || !tubes.turn_back(fit) ||
            abs(fit.circle.distance(fit.circle.local(0, 0)) * fit.circle.curvature) > 1)
            return false;
        const Spiral spiral = spiral_of(piece);
        bool returns = false;
        SpiralRace{spiral, tubes.inner, nullptr}.each_entry(fit.circle.reversed(),
                                                            [&](int) { returns = true; });
        return returns;
    }

    void operator()(int looper, Atomics atomics) const {
        const int piece = chosen[looper];
        const Fit& fit = fits[piece];
        const Spiral spiral = spiral_of(piece);
        SpiralRace race{spiral, tubes.inner, &runners[2 * SpiralRace::max_entries * looper]};
        for (int way = 0; way < 2; ++way)
            race.add_entries(way ? fit.circle.reversed() : fit.circle);
        const Runner* winner =
            race.run([&](const Runner& one) { return own_hits(piece, one.walk, one.path) >= 4; });
        if (!winner) return;
        Fit& start = (starts[piece] = start_of(spiral, winner->walk, winner->path)).fit;
        if (!start.is_valid()) return;
        // An error that covers the other sign tells that the charge is in doubt.
        if (race.margin < doubtful) start.covariance.bb = square(start.circle.curvature);
        const Key key = ranking(int(score_unit * winner->walk.score), piece);
        for (int k = 0; k < winner->walk.count; ++k)
            atomics.max(bids[winner->path[k].reading()], key);
    }
};

struct ChooseLoopers {
    FollowLoopers follow;
    Span<int> keep;

    void operator()(int piece) const { keep[piece] = follow.is_looper(piece); }
};

/// A looper gets the hits on its way that no followed piece has.
struct AwardToLoopers {
    Pieces pieces;
    Span<const Key> bids;
    Span<int> owner;

    void operator()(int i) const {
        const int before = pieces.owner[i];
        owner[i] = bids[i] && (before < 0 || !pieces.score[before]) ? index_of(bids[i]) : before;
    }
};

}  // namespace gna::stt
