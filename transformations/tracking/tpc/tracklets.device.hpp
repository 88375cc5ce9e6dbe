#pragma once

// A chain becomes a tracklet: the filter runs along it, on outward, and then inward through every
// row. Each lane advances one tracklet by one row at a time, and takes the next from a queue as
// soon as its own has ended. A tracklet's result does not depend on its lane.

#include "transformations/tracking/tpc/chamber.device.hpp"

namespace gna::tpc_tracking {

struct Chains {
    Span<const int> starts, lengths, next;
};

/// What no tracklet holds yet.
struct Unheld {
    Span<int> chain;   ///< by cluster: 1 more than its chain, or 0
    Span<int> counts;  ///< by chain
};

struct MarkChains {
    static constexpr int grain = 256;

    Chains chains;
    Unheld unheld;

    void operator()(int chain) const {
        for (int i = chains.starts[chain]; i >= 0; i = chains.next[i]) unheld.chain[i] = chain + 1;
        unheld.counts[chain] = chains.lengths[chain];
    }
};

/// A particle leaves several chains where they break. So chains go in waves, and one whose
/// clusters earlier tracklets hold is left out.
struct ChooseWave {
    static constexpr int grain = 256;

    Span<const int> lengths, unheld;
    int shortest;
    Span<int> done, chosen;

    void operator()(int chain) const {
        const int length = lengths[chain];
        chosen[chain] = !done[chain] && length >= shortest && unheld[chain] >= max(2, length / 4);
        done[chain] |= chosen[chain];
    }
};

/// Where two particles cross, a chain may pass from one to the other, and the filter then leaves
/// it. The longest stretch that no tracklet holds is a chain of its own.
struct FindRemainders {
    static constexpr int grain = 256;

    Chains chains;
    Unheld unheld;
    int shortest;
    Span<int> starts, lengths, counts;

    void operator()(int chain) const {
        if (unheld.counts[chain] < shortest) return;
        int best = chains.starts[chain];
        int most = 0;
        for (int i = best, from = i, count = 0; i >= 0; i = chains.next[i]) {
            from = count ? from : i;
            count = unheld.chain[i] ? count + 1 : 0;
            best = count > most ? from : best;
            most = max(most, count);
        }
        starts[chain] = best;
        lengths[chain] = counts[chain] =
            most >= shortest && best != chains.starts[chain] ? most : 0;
    }
};

/// What a wave's tracklets found.
struct Wave {
    Span<const int> chains;
    Span<int> clusters;  ///< of each, one for each row from `rows.from` up to `rows.to`, or -1
    Span<Range> rows;
    Span<State<float>> states;  ///< near the inner end
    Span<float> chi2;
};

/// Rows that a worker's lanes advanced, and the rounds that it took.
struct Effort {
    int steps, rounds;
};

template <class Real>
struct Follow {
    static constexpr int grain = 1;
    static constexpr int block_size = 64;
    static constexpr int width = lanes::count<Real>;
    using V = lanes::Pack<Real>;

    enum Leg { idle, along_chain, outward, inward };
    struct Lane {
        Leg leg;
        int tracklet, first_place, row, link;
        int inner_row, outer_row, count;
        int ahead;  ///< the cell that its next search is likely to read
        float chi2;
    };

    Chamber chamber;
    Medium medium;
    Clusters clusters;
    RowIndex index;
    Chains chains;
    Cuts cuts;
    Wave wave;
    Span<int> counts;  ///< by chain
    Span<int> queue;
    Span<Effort> efforts;

    void operator()(int worker, Atomics atomics) const {
        State<V> state{};
        Frame<V> frame{};
        V x{};
        Lane all[width] = {};
        Effort effort{};
        for (bool more = true;; ++effort.rounds) {
            int busy = 0;
            for (int k = 0; k < width; ++k) {
                if (all[k].leg == idle && more) more = begin(all[k], state, frame, k, atomics);
                if (all[k].leg == idle) continue;
                lanes::set(x, k, chamber.row_x[all[k].row]);
                ++busy;
            }
            if (!busy) break;
            effort.steps += busy;

            Guide<V> guide = guide_of(state);
            const V moved = propagate(state, guide, x, frame, medium);
            Measurement<V> m{state.p[Y], state.p[Z], V{}, V{}};
            expect_errors(m, x, state.p[Y], guide, cuts, chamber.sectors[0].edge);
            const V sy = state.c[at(Y, Y)] + m.vy;
            const V sz = state.c[at(Z, Z)] + m.vz;
            const Window window{reach(sy), reach(sz), 1.F / sy, 1.F / sz};
            V limit = V{} - 1.F;
            if constexpr (width > 1) look_ahead(all, state);
            int found[width];
            for (int k = 0; k < width; ++k) {
                found[k] = -1;
                if (all[k].leg == idle || lanes::get(moved, k) == 0) continue;
                found[k] = nearest(all[k], state, window, k);
                if (found[k] < 0) continue;
                lanes::set(m.y, k, clusters.points[found[k]].y);
                lanes::set(m.z, k, clusters.points[found[k]].z);
                lanes::set(limit, k, 1e30F);
                if (!clusters.variances.size) continue;
                lanes::set(m.vy, k, clusters.variances[found[k]].y);
                lanes::set(m.vz, k, clusters.variances[found[k]].z);
            }
            const V chi2 = update(state, m, limit);
            for (int k = 0; k < width; ++k) {
                if (all[k].leg == idle) continue;
                if (found[k] >= 0) all[k].chi2 += float(lanes::get(chi2, k));
                advance(all[k], found[k], lanes::get(moved, k) != 0, state, k);
            }
        }
        efforts[worker] = effort;
    }

    /// Asks for what the next two rows' searches will read, which would otherwise wait for memory.
    void look_ahead(Lane (&all)[width], const State<V>& state) const {
        const V secant = 1.F / square_root(1.F - state.p[SIN] * state.p[SIN]);
        const V slope_y = state.p[SIN] * secant;
        const V slope_z = state.p[TAN] * secant;
        for (int k = 0; k < width; ++k) {
            Lane& lane = all[k];
            if (lane.leg == idle) continue;
            if (lane.leg == along_chain) {
                const int next = max(chains.next[lane.link], 0);
                lanes::prefetch(&clusters.points[next]);
                lanes::prefetch(&chains.next[next]);
                continue;
            }
            const int row = lane.leg == outward ? min(lane.row + 2, chamber.row_x.size - 1)
                                                : max(lane.row - 2, 0);
            const Real dx = chamber.row_x[row] - lanes::get(state.x, k);
            const Point centre{float(lanes::get(state.p[Y], k) + dx * lanes::get(slope_y, k)),
                               float(lanes::get(state.p[Z], k) + dx * lanes::get(slope_z, k))};
            lanes::prefetch(clusters.points.data + index.cell_offsets[lane.ahead]);
            lane.ahead = index.grids[lane.first_place + row].cell(centre);
            lanes::prefetch(&index.cell_offsets[lane.ahead]);
        }
    }

    struct Window {
        V y, z, weight_y, weight_z;
    };

    V reach(V variance) const {
        const V widest = V{} + cuts.widest_window;
        const V wanted = cuts.window * square_root(variance);
        if (clusters.variances.size) return widest;
        return wanted < widest ? wanted : widest;
    }

    bool begin(Lane& lane, State<V>& state, Frame<V>& frame, int k, Atomics atomics) const {
        const int tracklet = atomics.add(queue[0], 1);
        if (tracklet >= wave.chains.size) return false;
        const int first = chains.starts[wave.chains[tracklet]];
        const int place = clusters.places[first];
        const int row = chamber.row(place);
        const Point a = clusters.points[first];
        const Point b = clusters.points[chains.next[chains.next[first]]];
        const Real dx = chamber.row_x[row + 4] - chamber.row_x[row];
        const Real dy = b.y - a.y;
        const Real chord = sqrt(dx * dx + dy * dy);
        State<Real> start{chamber.row_x[row], {a.y, a.z, dy / chord, (b.z - a.z) / chord, 0}, {}};
        start.forget(1, 0.01F, 0.1F, 25);
        put(state, k, start);
        const Frame<Real> own = chamber.frame<Real>(chamber.sector(place));
        lanes::set(frame.cos, k, own.cos);
        lanes::set(frame.sin, k, own.sin);
        lane = {along_chain, tracklet, place - row, row, first, row, row, 0, 0, 0};
        return true;
    }

    /// In units of sigma, within the window; on a chain only its own cluster counts.
    int nearest(const Lane& lane, const State<V>& state, const Window& window, int k) const {
        const auto of = [k](const V& pack) { return float(lanes::get(pack, k)); };
        const Point centre{of(state.p[Y]), of(state.p[Z])};
        const Point weight{of(window.weight_y), of(window.weight_z)};
        const Point spread{of(state.c[at(Y, Y)]), of(state.c[at(Z, Z)])};
        const float most = cuts.window * cuts.window;
        const float widest = lane.leg == along_chain ? 1e30F : cuts.widest_window;
        Key best = ~Key(0);
        const auto weigh = [&](int i) {
            const Point off{clusters.points[i].y - centre.y, clusters.points[i].z - centre.z};
            Point pull{off.y * off.y * weight.y, off.z * off.z * weight.z};
            if (clusters.variances.size) {
                pull = {off.y * off.y / (spread.y + clusters.variances[i].y),
                        off.z * off.z / (spread.z + clusters.variances[i].z)};
            }
            const bool inside = int(pull.y <= most) & int(pull.z <= most) &
                                int(max(abs(off.y), abs(off.z)) <= widest);
            best = min(best, Key(bits_of(pull.y + pull.z)) << 32 | unsigned(i) | (Key(inside) - 1));
        };
        if (lane.leg == along_chain)
            weigh(lane.link);
        else
            index.around(lane.first_place + lane.row, centre, {of(window.y), of(window.z)}, weigh);
        return int(unsigned(best));
    }

    void advance(Lane& lane, int found, bool moved, State<V>& state, int k) const {
        const int rows = chamber.row_x.size;
        lane.count += found >= 0;
        if (lane.leg == inward) {
            wave.clusters[lane.tracklet * rows + lane.row] = found;
            lane.inner_row = found >= 0 ? lane.row : lane.inner_row;
            if (!moved || !lane.row || lane.inner_row - lane.row > cuts.empty_rows)
                return end(lane, state, k);
            --lane.row;
            return;
        }
        lane.outer_row = found >= 0 ? lane.row : lane.outer_row;
        if (lane.leg == along_chain) {
            lane.link = found >= 0 ? chains.next[found] : -1;
            lane.row = lane.outer_row + (lane.link >= 0 ? 2 : 1);
            if (lane.link >= 0) return;
            lane.leg = outward;
            if (lane.count >= 3) return;
            lane.count = 0;
            return end(lane, state, k);
        }
        if (moved && lane.row - lane.outer_row <= cuts.empty_rows && ++lane.row < rows) return;
        for (V& element : state.c) lanes::set(element, k, 4 * lanes::get(element, k));
        lane.leg = inward;
        lane.row = lane.outer_row;
        lane.inner_row = lane.outer_row + 1;
        lane.count = 0;
        lane.chi2 = 0;
    }

    void end(Lane& lane, const State<V>& state, int k) const {
        const bool enough = lane.count >= cuts.segment_clusters;
        counts[wave.chains[lane.tracklet]] = enough ? lane.count : 0;
        wave.rows[lane.tracklet] = {lane.inner_row, enough ? lane.outer_row + 1 : lane.inner_row};
        wave.states[lane.tracklet] = state_in<float>(state, k);
        wave.chi2[lane.tracklet] = lane.chi2;
        lane.leg = idle;
    }
};

struct Hold {
    static constexpr int grain = 64;

    Wave wave;
    int rows;
    Unheld unheld;

    void operator()(int tracklet, Atomics atomics) const {
        for (int row = wave.rows[tracklet].from; row < wave.rows[tracklet].to; ++row) {
            const int cluster = wave.clusters[tracklet * rows + row];
            const int chain = cluster >= 0 ? atomics.min(unheld.chain[cluster], 0) : 0;
            if (chain) atomics.add(unheld.counts[chain - 1], -1);
        }
    }
};

/// The steps that lanes made, and those that they could have made in the same time. Lanes run in
/// step within a vector register, or within a warp.
struct SumEfforts {
    Span<const Effort> efforts;
    int together, lanes_in_all;
    Span<Key> totals;

    void operator()(int group, Atomics atomics) const {
        Key steps = 0;
        int rounds = 0;
        for (const Effort& effort : efforts.part(group * together, (group + 1) * together)) {
            steps += Key(effort.steps);
            rounds = max(rounds, effort.rounds);
        }
        atomics.add(totals[0], steps);
        atomics.add(totals[1], Key(rounds) * Key(lanes_in_all));
    }
};

struct CountEarlier {
    Span<const int> offsets;
    Span<int> counts;

    void operator()(int tracklet) const {
        counts[tracklet] = offsets[tracklet + 1] - offsets[tracklet];
    }
};

struct NumberTracklets {
    Span<const int> kept, counts;
    int first;
    Span<int> numbers, offsets;

    void operator()(int k) const {
        numbers[kept[k]] = first + k;
        offsets[first + k] = counts[kept[k]];
    }
};

struct CollectWave {
    static constexpr int grain = 64;

    Wave wave;
    int rows;
    Span<const int> counts, numbers, offsets;
    Span<int> clusters;
    Span<State<float>> states;
    Span<float> chi2;

    void operator()(int k) const {
        if (!counts[wave.chains[k]]) return;
        const int tracklet = numbers[wave.chains[k]];
        states[tracklet] = wave.states[k];
        chi2[tracklet] = wave.chi2[k];
        int to = offsets[tracklet];
        for (int row = wave.rows[k].from; row < wave.rows[k].to; ++row) {
            const int cluster = wave.clusters[k * rows + row];
            if (cluster >= 0) clusters[to++] = cluster;
        }
    }
};

}  // namespace gna::tpc_tracking
