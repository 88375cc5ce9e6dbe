#pragma once

// The outer end of one segment joins the inner end of another, in its own sector or the next one,
// on either side of the cathode, if each is the other's best match.

#include "transformations/tracking/tpc/chamber.device.hpp"

namespace gna::tpc_tracking {

struct Segments {
    Span<const State<float>> inner, outer;
    Span<const Extent> extents;
};

/// Both sides of the cathode share a wedge. Its rows are numbered like places.
inline int wedge_row(const Chamber& chamber, int place, int turn, int row) {
    const int wedges = chamber.sectors.size / 2;
    const int wedge = (chamber.sector(place) + wedges + turn) % wedges;
    return (chamber.event(place) * wedges + wedge) * chamber.row_x.size + row;
}

struct KeyInnerEnds {
    Chamber chamber;
    Span<const Extent> extents;
    Span<Key> keys;
    Span<int> order, counts;

    void operator()(int segment, Atomics atomics) const {
        const int place = extents[segment].inner;
        const int key = wedge_row(chamber, place, 0, chamber.row(place));
        keys[segment] = Key(key);
        order[segment] = segment;
        atomics.add(counts[key], 1);
    }
};

/// The frame that points along a track.
inline Frame<float> heading(const State<float>& state, Frame<float> frame) {
    const float sin = state.p[SIN];
    const float cos = sqrt(1 - sin * sin);
    return {frame.cos * cos - frame.sin * sin, frame.sin * cos + frame.cos * sin};
}

/// Of the inner ends in their order, field by field for vector loops.
struct Glances {
    /// So many are looked at together, and so many unused ones come last.
    static constexpr int batch = 16;

    Span<float> x, y, z, tan, tan_variance;
};

struct GlanceAtInnerEnds {
    Chamber chamber;
    Segments segments;
    Span<const int> order;
    Glances glances;

    void operator()(int k) const {
        const int sector = chamber.sector(segments.extents[order[k]].inner);
        const Glance own = glance_at(segments.inner[order[k]], chamber.frame<float>(sector));
        glances.x[k] = own.x;
        glances.y[k] = own.y;
        glances.z[k] = own.z;
        glances.tan[k] = own.tan;
        glances.tan_variance[k] = own.tan_variance;
    }
};

struct Joints {
    Span<int> outward, inward;  ///< 1 more than the partner, or 0
};

struct ProposeJoints {
    static constexpr int grain = 64;
    static constexpr int block_size = 64;

    Chamber chamber;
    Medium medium;
    Cuts cuts;
    Segments segments;
    Span<const int> order, offsets;
    Glances glances;
    Joints joints;
    Span<int> hopeless;  ///< the outer ends that found nothing in an earlier round
    Span<Key> best_outward, best_inward;

    void operator()(int a, Atomics atomics) const {
        const Extent own = segments.extents[a];
        if (!own.count || joints.outward[a] || hopeless[a]) return;
        const int rows = chamber.row_x.size;
        const int last = chamber.row(own.outer);
        const int from = max(last + 1 - cuts.merge_rows, chamber.row(own.inner) + 1);
        const int to = min(last + 1 + rows / 2, rows);
        const Frame<float> frame = chamber.frame<float>(chamber.sector(own.turn));
        const Glance end = glance_at(segments.outer[a], frame);
        const Frame<float> ahead = heading(segments.outer[a], frame);
        const float curvature = -bending * medium.field[0] * segments.outer[a].p[Q];
        const float window2 = cuts.merge_window * cuts.merge_window;
        const float loosest = 1.5F * end.tan_variance + slack(segments.outer[a], TAN);
        const auto is_near = [&](int k) {
            const float dip = glances.tan[k] - end.tan;
            const float dx = glances.x[k] - end.x;
            const float dy = glances.y[k] - end.y;
            const float chord = sqrt(dx * dx + dy * dy);
            const float aside = dy * ahead.cos - dx * ahead.sin - curvature * chord * chord / 2;
            const float above = abs(glances.z[k] - end.z) - chord * abs(end.tan);
            // Far wider than any pair that agrees.
            const float room = (1 + 0.06F * chord) * cuts.merge_window;
            return int(dip * dip <= window2 * (loosest + 1.5F * glances.tan_variance[k] + 1e-4F)) &
                   int(abs(aside) <= room) & int(abs(above) <= room * (1 + abs(end.tan)));
        };
        Key best = 0;
        const auto propose = [&](int b) {
            const Extent next = segments.extents[b];
            if (!next.count || joints.inward[b] || chamber.row(next.outer) <= last) return;
            const float misfit = compare(a, b);
            if (!(misfit >= 0)) return;
            // A nearer segment comes first, so that none is jumped over.
            const float gap = float(abs(chamber.row(next.inner) - last)) / float(rows);
            const int score = 0x7fffffff - int(bits_of(misfit + 40 * gap));
            best = max(best, tracking::ranking(score, b));
            atomics.max(best_inward[b], tracking::ranking(score, a));
        };
        for (int side = 0; side < min(chamber.sectors.size / 2, 3) && from < to; ++side) {
            const int base = wedge_row(chamber, own.outer, side == 2 ? -1 : side, 0);
            const int stop = offsets[base + to];
            for (int k = offsets[base + from]; k < stop; k += Glances::batch) {
                int near = 0;
#pragma omp simd reduction(| : near)
                for (int n = 0; n < Glances::batch; ++n)
                    near |= (is_near(k + n) & int(k + n < stop)) << n;
                for (; near; near &= near - 1) propose(order[k + lowest_bit(unsigned(near))]);
            }
        }
        best_outward[a] = best;
        hopeless[a] = !best;
    }

    /// A variance for what the fit does not know of: biased clusters, energy loss, heavy particles.
    float slack(const State<float>& state, int parameter) const {
        const float dip = 1 + abs(state.p[TAN]);
        const float sigma = parameter == Y     ? 0.2F
                            : parameter == Z   ? 0.2F * dip
                            : parameter == SIN ? 0.01F
                            : parameter == TAN ? 0.01F * dip
                                               : 0.05F * state.p[Q];
        return sigma * sigma * cuts.merge_slack * cuts.merge_slack;
    }

    /// The sum of the squared pulls, half-way between the ends; -1 if they do not agree.
    float compare(int a, int b) const {
        State<float> ends[2] = {segments.outer[a], segments.inner[b]};
        const Frame<float> frames[2] = {
            chamber.frame<float>(chamber.sector(segments.extents[a].turn)),
            chamber.frame<float>(chamber.sector(segments.extents[b].inner))};
        // In the frame that points along the track, no step is steep.
        const Frame<float> common = heading(ends[0], frames[0]);
        Guide<float> guides[2] = {guide_of(ends[0]), guide_of(ends[1])};
        for (int n = 0; n < 2; ++n) {
            if (!rotate(ends[n], guides[n], frames[n], common, medium.field[0])) return -1;
        }
        // The segment that knows its curvature better goes further.
        const float first = ends[0].c[at(Q, Q)];
        const float x =
            ends[0].x + (ends[1].x - ends[0].x) * (1 - first / (first + ends[1].c[at(Q, Q)]));
        for (int n = 0; n < 2; ++n) {
            if (propagate(ends[n], guides[n], x, common, medium) == 0) return -1;
        }
        const State<float>& surer = ends[first < ends[1].c[at(Q, Q)] ? 0 : 1];
        float sum = 0;
        for (int i = 0; i < 5; ++i) {
            const float off = ends[0].p[i] - ends[1].p[i];
            const float pull2 =
                off * off / (ends[0].c[at(i, i)] + ends[1].c[at(i, i)] + slack(surer, i));
            if (!(pull2 <= cuts.merge_window * cuts.merge_window)) return -1;
            sum += pull2;
        }
        return sum;
    }
};

struct JoinMutual {
    Span<const Key> best_outward, best_inward;
    Joints joints;
    Span<int> joined;

    void operator()(int a, Atomics atomics) const {
        const int b = tracking::index_of(best_outward[a]);
        if (b < 0 || !tracking::names(best_inward[b], a)) return;
        joints.outward[a] = b + 1;
        joints.inward[b] = a + 1;
        atomics.max(joined[0], 1);
    }
};

/// For the innermost segment of each track, the clusters of all; otherwise 0.
struct CountJoined {
    Span<const Extent> extents;
    Span<const int> offsets;
    Joints joints;
    Span<int> counts;

    void operator()(int first) const {
        counts[first] = 0;
        if (joints.inward[first] || !extents[first].count) return;
        for (int s = first; s >= 0; s = joints.outward[s] - 1)
            counts[first] += offsets[s + 1] - offsets[s];
    }
};

struct WriteJoined {
    static constexpr int grain = 64;

    Chamber chamber;
    Segments segments;
    Span<const int> segment_offsets, segment_members;
    Joints joints;
    Span<const int> firsts, offsets;
    Span<int> members;
    Span<State<float>> seeds;
    Span<int> seed_sectors, track_of;

    void operator()(int track) const {
        int to = offsets[track];
        int longest = firsts[track];
        for (int s = firsts[track]; s >= 0; s = joints.outward[s] - 1) {
            for (const int cluster : segment_members.group(segment_offsets, s))
                members[to++] = cluster;
            track_of[s] = track;
            if (segments.extents[s].count >= segments.extents[longest].count) longest = s;
        }
        seeds[track] = segments.inner[longest];
        seed_sectors[track] = chamber.sector(segments.extents[longest].inner);
    }
};

}  // namespace gna::tpc_tracking
