#pragma once

// The fit of a list of clusters: outward from a seed, and inward again. Lanes take tracks from a
// queue, as in the construction of tracklets.

#include "transformations/tracking/tpc/chamber.device.hpp"

namespace gna::tpc_tracking {

struct Fits {
    Span<State<float>> inner, outer;
    Span<float> chi2;
    Span<Extent> extents;  ///< with a count of 0 where the fit failed
    Span<unsigned char> dropped;
};

template <class Real>
struct Fit {
    static constexpr int grain = 1;
    static constexpr int block_size = 64;
    static constexpr int width = lanes::count<Real>;
    /// With fewer clusters a pass cannot tell an outlier, and trusts the pass before.
    static constexpr int settled = 8;
    using V = lanes::Pack<Real>;

    struct Lane {
        bool busy, missed, outward;
        int track, member, end;
        int first_place;  ///< of the sector whose frame the state is in
        int count, first_kept, last_kept;
        Real chi2;

        int step() const { return outward ? 1 : -1; }
    };
    struct Packs {
        State<V> state;
        Guide<V> guide;
        Frame<V> frame;
    };

    Chamber chamber;
    Medium medium;
    Clusters clusters;
    Cuts cuts;
    Span<const int> offsets, members;
    Span<const State<float>> seeds;
    Span<const int> seed_sectors;
    Fits fits;
    Span<int> queue;

    void operator()(int /*worker*/, Atomics atomics) const {
        Packs packs{};
        Lane all[width] = {};
        V x{};
        Measurement<V> m{V{}, V{}, V{} + 1.F, V{} + 1.F};
        for (bool more = true;;) {
            bool any = false;
            V limit = V{} - 1.F;
            for (int k = 0; k < width; ++k) {
                Lane& lane = all[k];
                while (!lane.busy && more) more = begin(lane, packs, k, atomics);
                if (!lane.busy) continue;
                any = true;
                const int cluster = members[lane.member];
                const int later =
                    members[min(max(lane.member + 2 * lane.step(), 0), members.size - 1)];
                lanes::prefetch(&clusters.places[later]);
                lanes::prefetch(&clusters.points[later]);
                const int place = clusters.places[cluster];
                if (unsigned(place - lane.first_place) >= unsigned(chamber.row_x.size) &&
                    !change_sector(lane, packs, k, place)) {
                    lanes::set(x, k, lanes::get(packs.state.x, k));
                    continue;
                }
                lanes::set(x, k, chamber.row_x[place - lane.first_place]);
                lanes::set(limit, k, is_astray(lane) ? 1e30F : cuts.outlier_chi2);
                lanes::set(m.y, k, clusters.points[cluster].y);
                lanes::set(m.z, k, clusters.points[cluster].z);
                if (!clusters.variances.size) continue;
                lanes::set(m.vy, k, clusters.variances[cluster].y);
                lanes::set(m.vz, k, clusters.variances[cluster].z);
            }
            if (!any) return;

            State<V>& state = packs.state;
            Guide<V>& guide = packs.guide;
            limit = propagate(state, guide, x, packs.frame, medium) > 0.F ? limit : V{} - 1.F;
            if (!clusters.variances.size)
                expect_errors(m, x, m.y, guide, cuts, chamber.sectors[0].edge);
            const V chi2 = update(state, m, limit);
            // The result of the pass before guides this one, until this one knows the curvature.
            const auto known = state.c[at(Q, Q)] < 0.01F + 0.001F * guide.q * guide.q &&
                               state.p[SIN] * state.p[SIN] < steepest * steepest;
            guide = {known ? state.p[SIN] : guide.sin, known ? state.p[TAN] : guide.tan,
                     known ? state.p[Q] : guide.q};
            for (int k = 0; k < width; ++k) {
                if (all[k].busy)
                    advance(all[k], packs, k, lanes::get(chi2, k), lanes::get(limit, k));
            }
        }
    }

    /// The first clusters of a pass, or the crowded inner ones, may lead it off its track. So after
    /// an outlier there it trusts the pass before, until a cluster fits again.
    bool is_astray(const Lane& lane) const {
        const bool unsure = lane.outward || lane.count < settled;
        return unsure && lane.missed && !fits.dropped[lane.member];
    }

    int place_of(int member) const { return clusters.places[members[member]]; }
    Frame<Real> frame_of(int place) const { return chamber.frame<Real>(chamber.sector(place)); }

    void load(Lane& lane, Packs& packs, int k, const State<Real>& state, const Guide<Real>& guide,
              int place) const {
        put(packs.state, k, state);
        lanes::set(packs.guide.sin, k, guide.sin);
        lanes::set(packs.guide.tan, k, guide.tan);
        lanes::set(packs.guide.q, k, guide.q);
        lanes::set(packs.frame.cos, k, frame_of(place).cos);
        lanes::set(packs.frame.sin, k, frame_of(place).sin);
        lane.first_place = place - chamber.row(place);
    }

    bool change_sector(Lane& lane, Packs& packs, int k, int place) const {
        State<Real> state = state_in<Real>(packs.state, k);
        Guide<Real> guide{lanes::get(packs.guide.sin, k), lanes::get(packs.guide.tan, k),
                          lanes::get(packs.guide.q, k)};
        if (!rotate<Real>(state, guide, frame_of(lane.first_place), frame_of(place),
                          medium.field[0]))
            return false;
        load(lane, packs, k, state, guide, place);
        return true;
    }

    bool bring(State<Real>& state, int sector, int place) const {
        Guide<Real> guide = guide_of(state);
        const Frame<Real> from = chamber.frame<Real>(sector);
        const Frame<Real> to = frame_of(place);
        if (sector != chamber.sector(place) &&
            !rotate<Real>(state, guide, from, to, medium.field[0]))
            return false;
        return propagate<Real>(state, guide, chamber.row_x[chamber.row(place)], to, medium) > 0;
    }

    bool begin(Lane& lane, Packs& packs, int k, Atomics atomics) const {
        lane.track = atomics.add(queue[0], 1);
        if (lane.track >= seeds.size) return false;
        const bool empty = offsets[lane.track] == offsets[lane.track + 1];
        const int place = empty ? 0 : place_of(offsets[lane.track]);
        fits.extents[lane.track] = {place, place, place, 0};
        fits.inner[lane.track] = fits.outer[lane.track] = seeds[lane.track];
        fits.chi2[lane.track] = 0;
        lane.outward = true;
        start_pass(lane, packs, k, state_in<Real>(seeds[lane.track], 0), seed_sectors[lane.track]);
        return true;
    }

    /// From the first cluster that the state reaches. The lane is idle if there is none.
    void start_pass(Lane& lane, Packs& packs, int k, const State<Real>& before, int sector) const {
        const Range all = tracking::range_of(offsets, lane.track);
        lane.member = lane.outward ? all.from : all.to - 1;
        lane.end = lane.outward ? all.to : all.from - 1;
        lane.count = 0;
        lane.chi2 = 0;
        lane.busy = lane.missed = false;
        for (; lane.member != lane.end; lane.member += lane.step()) {
            if (fits.dropped[lane.member]) continue;
            State<Real> state = before;
            const int place = place_of(lane.member);
            fits.dropped[lane.member] = !bring(state, sector, place);
            if (fits.dropped[lane.member]) continue;
            state.forget(100, 1, 10, 100);
            load(lane, packs, k, state, guide_of(state), place);
            lane.busy = true;
            return;
        }
    }

    void advance(Lane& lane, Packs& packs, int k, Real chi2, Real limit) const {
        const bool kept = chi2 <= limit;
        fits.dropped[lane.member] = !kept;
        lane.missed = !(chi2 <= cuts.outlier_chi2);
        if (kept) {
            if (!lane.count++) lane.first_kept = lane.member;
            lane.last_kept = lane.member;
            lane.chi2 += chi2;
        }
        do lane.member += lane.step();
        while (lane.member != lane.end && lane.count < settled && fits.dropped[lane.member]);
        if (lane.member != lane.end) return;

        lane.busy = false;
        if (lane.count < 3) return;
        State<Real> state = state_in<Real>(packs.state, k);
        const int place = place_of(lane.last_kept);
        if (!bring(state, chamber.sector(lane.first_place), place)) return;
        Extent& extent = fits.extents[lane.track];
        if (lane.outward) {
            fits.outer[lane.track] = state_in<float>(state, 0);
            extent.turn = place;
            lane.outward = false;
            return start_pass(lane, packs, k, state, chamber.sector(place));
        }
        fits.inner[lane.track] = state_in<float>(state, 0);
        fits.chi2[lane.track] = float(lane.chi2);
        extent = {place, place_of(lane.first_kept), extent.turn, lane.count};
    }
};

}  // namespace gna::tpc_tracking
