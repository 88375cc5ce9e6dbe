#pragma once

// The start of each track that curls inside the detector, and the hits on its way.

#include "transformations/tracking/straws/following/joining.device.hpp"
#include "transformations/tracking/straws/following/spiral_search.device.hpp"

namespace gna::stt {

struct FollowLoopers {
    static constexpr int grain = 1;
    static constexpr int block_size = 32;

    /// Within this difference of the scores, the other charge is too likely to be ruled out.
    static constexpr float doubtful = 4;
    /// For each hit of a path without a flaw.
    static constexpr float clean_score = 2.9F;

    Cells cells;
    Readings readings;
    Span<const Wire> wires;
    Pieces pieces;
    Span<const int> leader;
    Span<const Fit> fits;
    Span<const Slope> lines;
    Span<const float> field;
    Tubes tubes;
    Span<Start> starts;
    Span<Key> bids;
    Span<int> leaves;  ///< of `Belonging`
    Span<const int> chosen = {};
    Span<Beam> beams = {};
    int spacing = 1;  ///< of the items that work
    Span<int> queue = {};

    /// The filter runs back over the first turn. The vertex has no part in that, since a particle
    /// may have met matter on its way from there.
    Start start_of(const Spiral& spiral, const Beam::Mark& end, const Passage* path) const {
        SpiralWalk walk = spiral.aim(path[0], end.aimed);
        while (walk.count < min(end.count, SpiralSearch::enough) && walk.turned < 1.8F * pi)
            spiral.take(walk, path[walk.count]);
        const int count = walk.count;
        const float curvature = walk.helix.circle.curvature;
        walk.helix.turn_round();
        walk.sense = -1, walk.count = 0;
        Fit fit = Fit::none();
        Slope line{};
        for (int k = count - 1; k >= 0; --k) {
            const float chi2 = spiral.take(walk, path[k].flipped()).chi2();
            if (readings.is_axial(path[k].reading())) {
                fit.chi2 += chi2, ++fit.count;
            } else {
                line.chi2 += chi2, ++line.count;
            }
        }
        const HelixFilter& helix = walk.helix;
        if (count < 6 || !Traced{helix, fit.chi2 + line.chi2}.is_sound(tubes.scales.radius) ||
            helix.circle.curvature * curvature > -0.16F * square(curvature))
            return {};
        const Circle nearest = helix.circle.reversed().moved_to(0, 0);
        const float across = 2 / nearest.curvature;
        fit.circle = {nearest.x - across * nearest.ty, nearest.y + across * nearest.tx, -nearest.tx,
                      -nearest.ty, nearest.curvature};
        fit.covariance = helix.covariance;
        fit.last = abs(fit.circle.arc(fit.circle.local(helix.circle.x, helix.circle.y)));
        fit.first = -fit.last;
        line.tan_lambda = -helix.tan_lambda;
        line.z0 = fma(line.tan_lambda, fit.last, helix.z);
        // Searches end at different lengths, so hits beyond the usual end count for little.
        return {fit, line, 2.5F * float(max(0, end.count - SpiralSearch::enough)) - end.score};
    }

    Spiral spiral_of(int piece) const {
        return {cells,
                readings,
                wires,
                tubes.scales,
                {field[0], tubes.material},
                cells.in_event(pieces.event[piece])};
    }

    /// A looper loses energy far from the beam axis. So its later turns are smaller, and all reach
    /// about equally far out. This is the circle that does so from the vertex.
    static Circle first_turn(const Circle& later) {
        const Circle nearest = later.moved_to(0, 0);
        const float outside = -later.distance(later.local(0, 0)) * later.curvature;
        if (outside < 0) return later;
        return {0, 0, nearest.tx, nearest.ty, later.curvature / (1 + 0.5F * outside)};
    }

    /// Whether it leads a track that curls, may come from the vertex, and returns to the first
    /// layer.
    bool is_looper(int piece) const {
        const Fit& fit = fits[piece];
        if (leader[piece] != piece || !fit.is_valid() || field[0] == 0 || !tubes.turn_back(fit) ||
            abs(fit.circle.distance(fit.circle.local(0, 0)) * fit.circle.curvature) > 1.5F)
            return false;
        const Spiral spiral = spiral_of(piece);
        bool returns = false;
        spiral.each_entry(first_turn(fit.circle).reversed(), tubes.inner,
                          [&](int, float) { returns = true; });
        return returns;
    }

    /// The sense of a piece's circle in which its z line comes from the vertex, or -1 if that is
    /// not clear.
    int way_by_z(int piece) const {
        const Fit& fit = fits[piece];
        const Slope& line = lines[piece];
        const float turn = 2 * pi / abs(fit.circle.curvature);
        const float back = fit.circle.arc(fit.circle.local(0, 0));
        const float before = abs(fma(line.tan_lambda, back, line.z0));
        const float after = abs(fma(line.tan_lambda, back + turn, line.z0));
        if (line.count < 4 || back > 0 || !(min(before, after) < 0.2F * max(before, after)))
            return -1;
        return after < before;
    }

    /// The narrowest search comes first. A wider one follows if that has found no long path without
    /// a flaw, or two that are about as good.
    void search(const Spiral& spiral, int piece, Beam& beam) const {
        const int way = way_by_z(piece);
        const Effort efforts[] = {
            {{way ? 0 : 2, way ? 2 : 0}, 2, 4, 8}, {{3, 3}, 3, 4, 13}, {{8, 8}, 8, 7, 20}};
        const Belonging belonging{pieces.owner, leader, leaves, piece};
        for (int attempt = way < 0; attempt < 3; ++attempt) {
            SpiralSearch{spiral, belonging, beam, efforts[attempt], tubes.inner}.run(
                first_turn(fits[piece].circle));
            const Beam::Mark& best = beam.winner();
            const bool is_clean = best.count >= 20 && best.score > clean_score * float(best.count);
            if (is_clean && beam.margin() > 3 * doubtful) return;
            // One that only grazes the first layers has too few hits for a wider search to help.
            if (attempt && (!best.count || abs(best.aimed) * tubes.inner > 2.05F)) return;
        }
    }

    void follow(int piece, Beam& beam, Atomics atomics) const {
        const Spiral spiral = spiral_of(piece);
        search(spiral, piece, beam);
        const Beam::Mark& winner = beam.winner();
        if (!winner.count) return;
        Passage path[Beam::longest];
        beam.list(winner, path);
        Fit& start = (starts[piece] = start_of(spiral, winner, path)).fit;
        if (!start.is_valid()) return;
        // An error that covers the other sign tells that the charge is in doubt.
        if (beam.margin() < doubtful) start.covariance.bb = square(start.circle.curvature);
        const Key key = ranking(int(score_unit * winner.score), piece);
        for (int k = 0; k < winner.count; ++k) atomics.max(bids[path[k].reading()], key);
    }

    /// Each beam takes the next looper as soon as it is free.
    void operator()(int item, Atomics atomics) const {
        if (item % spacing) return;
        for (int i = atomics.add(queue[0], 1); i < chosen.size; i = atomics.add(queue[0], 1))
            follow(chosen[i], beams[item / spacing], atomics);
    }
};

struct ChooseLoopers {
    static constexpr int good_score = 30;

    FollowLoopers follow;
    Span<int> keep;

    void operator()(int piece) const {
        const Fit& fit = follow.fits[piece];
        keep[piece] = follow.is_looper(piece);
        follow.leaves[piece] = fit.is_valid() && !follow.tubes.turn_back(fit) &&
                               follow.pieces.score[piece] > good_score * score_unit;
    }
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
