#pragma once

// The life of an electron, from its cluster to its avalanche. Each effect is a loop over a few
// electrons, which a CPU runs on vectors. On a GPU they are one, in registers.

#include "transformations/digitization/ionisation.device.hpp"

namespace gna::tpc {

/// On a CPU, enough for most steps.
constexpr int lanes = side_by_side == 1 ? 1 : 128;

struct Electrons {
    enum Fate : unsigned char { arrives, outside, attached };

    int first, left;  ///< of the bunch

    float fraction[lanes];  ///< of the step
    unsigned survival[lanes], acceptance[lanes];
    float spare_normal[lanes];

    float x[lanes], y[lanes], z[lanes];  ///< z stays where it was created
    float time[lanes];
    float shift[3][lanes];
    int fate[lanes];
    float gain[lanes];  ///< over its mean

    /// Constants on a GPU, whose compiler could otherwise not keep the arrays in registers.
    int count() const { return lanes == 1 ? 1 : min(lanes, left); }

    /// To whole vectors. Those beyond `count` are harmless.
    int padded() const { return lanes == 1 ? 1 : (count() + 7) / 8 * 8; }
};

struct Transport {
    Span<const Deposit> deposits;
    Span<const Bunch> bunches;
    Span<const ClusterSize> sizes;
    Span<const Drift> drift;
    Span<const Grid> grid;  ///< empty without a distortion
    Span<const Shift> shifts;
    Span<const Avalanche> avalanche;
    Wide seed;

    /// Calls `take(electrons)` until all of a bunch have been through.
    template <class Take>
    void run(const Bunch& bunch, const Deposit& deposit, Take take) const {
        const Drift gas = drift[0];
        const Avalanche polya = avalanche[0];
        const random::Words head = draw(seed, deposit, bunch.head, for_cluster);
        Cluster cluster{bunch.head + cluster_size(sizes, head.a), uniform(head.b)};
        Electrons e;
        for (int done = 0; done < bunch.count; done += lanes) {
            e.first = bunch.first + done;
            e.left = bunch.count - done;
            create(e, deposit, cluster);
            look_up_shifts(e);
            carry(e, deposit, gas);
            amplify(e, deposit, polya);
            take(e);
        }
    }

   private:
    struct Cluster {
        int end;
        float fraction;
    };

    void create(Electrons& e, const Deposit& deposit, Cluster& cluster) const {
        unsigned bits[4][lanes];
        random::philox_many(counter_of(deposit, e.first, for_cluster), seed, e.padded(), bits);
        for (int i = 0; i < e.padded(); ++i) {
            e.fraction[i] = uniform(bits[1][i]);
            e.survival[i] = bits[2][i];
            e.acceptance[i] = bits[3][i];
        }
        // With masks, since a CPU could not guess where the clusters end.
        int end = cluster.end;
        unsigned fraction = bits_of(cluster.fraction);
        for (int i = 0; i < e.count(); ++i) {
            const int is_head = -static_cast<int>(e.first + i == end);
            end += cluster_size(sizes, bits[0][i]) & is_head;
            fraction ^= (fraction ^ bits_of(e.fraction[i])) & static_cast<unsigned>(is_head);
            e.fraction[i] = float_of(fraction);
        }
        cluster = {end, float_of(fraction)};
        for (int i = 0; i < e.padded(); ++i) {
            e.x[i] = fma(e.fraction[i], deposit.change[0], deposit.start[0]);
            e.y[i] = fma(e.fraction[i], deposit.change[1], deposit.start[1]);
            e.z[i] = fma(e.fraction[i], deposit.change[2], deposit.start[2]);
            e.time[i] = fma(e.fraction[i], deposit.change[3], deposit.start[3]);
            e.shift[0][i] = e.shift[1][i] = e.shift[2][i] = 0;
        }
    }

    /// Linear between the grid's points, at the place of creation, and constant beyond them.
    void look_up_shifts(Electrons& e) const {
        if (grid.size == 0) return;
        const Grid map = grid[0];
        const int stride_y = static_cast<int>(map.points[2]);
        const int stride_x = static_cast<int>(map.points[1]) * stride_y;
        int corner[lanes];
        float part[3][lanes];
        for (int i = 0; i < e.padded(); ++i) {
            const auto below = [&](int k, float x) {
                const float place =
                    clamp((x - map.low[k]) * map.inverse_spacing[k], 0, map.points[k] - 1);
                const float whole = min(floor(place), map.points[k] - 2);
                part[k][i] = place - whole;
                return static_cast<int>(whole);
            };
            corner[i] =
                below(0, e.x[i]) * stride_x + below(1, e.y[i]) * stride_y + below(2, e.z[i]);
        }
        // A step is short, so its electrons mostly share one box of the grid.
        for (int done = 0; done < e.count();) {
            int end = done + 1;
            while (end < e.count() && corner[end] == corner[done]) ++end;
            const Shift* at = &shifts[corner[done]];
            const Shift box[8] = {at[0],
                                  at[1],
                                  at[stride_y],
                                  at[stride_y + 1],
                                  at[stride_x],
                                  at[stride_x + 1],
                                  at[stride_x + stride_y],
                                  at[stride_x + stride_y + 1]};
            if (end == e.count()) end = e.padded();
            for (int i = done; i < end; ++i) {
                for (int k = 0; k < 3; ++k) {
                    const auto mix = [](float a, float b, float f) { return fma(f, b - a, a); };
                    const auto edge = [&](int n) {
                        return mix(box[n].along[k], box[n + 1].along[k], part[2][i]);
                    };
                    e.shift[k][i] = mix(mix(edge(0), edge(2), part[1][i]),
                                        mix(edge(4), edge(6), part[1][i]), part[0][i]);
                }
            }
            done = end;
        }
    }

    void carry(Electrons& e, const Deposit& deposit, const Drift& gas) const {
        unsigned bits[4][lanes];
        random::philox_many(counter_of(deposit, e.first, for_drift), seed, e.padded(), bits);
        for (int i = 0; i < e.padded(); ++i) {
            const Normals across = normals(bits[0][i], bits[1][i]);
            const Normals along = normals(bits[2][i], bits[3][i]);
            const float distance = gas.length - abs(e.z[i]);
            const float root = sqrt(max(distance, 0.F));
            e.x[i] = fma(gas.transverse * root, across.first, e.x[i]) + e.shift[0][i];
            e.y[i] = fma(gas.transverse * root, across.second, e.y[i]) + e.shift[1][i];
            const float nearer = e.z[i] < 0 ? -e.shift[2][i] : e.shift[2][i];
            const float path = fma(gas.longitudinal * root, along.first, distance) - nearer;
            e.time[i] = fma(path, gas.slowness, e.time[i]);
            e.spare_normal[i] = along.second;
            e.fate[i] = distance < 0 ? Electrons::outside : Electrons::arrives;
        }
        if (gas.attachment == 0) return;
        for (int i = 0; i < e.padded(); ++i) {
            const float depth = gas.attachment * (gas.length - abs(e.z[i]));
            e.fate[i] =
                -logarithm(uniform(e.survival[i])) < depth ? Electrons::attached : e.fate[i];
        }
    }

    /// Marsaglia and Tsang, ACM Transactions on Mathematical Software 26 (2000) 363. A rejected
    /// attempt gives -1.
    static float attempt_gain(const Avalanche& polya, float normal, unsigned acceptance) {
        const float root = max(fma(polya.c, normal, 1.F), 1e-10F);
        const float v = root * root * root;
        const float bound = fma(polya.d, 1 - v + logarithm(v), 0.5F * normal * normal);
        return logarithm(uniform(acceptance)) < bound ? polya.d * polya.inverse_shape * v : -1;
    }

    void amplify(Electrons& e, const Deposit& deposit, const Avalanche& polya) const {
        if (polya.d == 0) {
            for (int i = 0; i < e.padded(); ++i) e.gain[i] = 1;
            return;
        }
        for (int i = 0; i < e.padded(); ++i)
            e.gain[i] = attempt_gain(polya, e.spare_normal[i], e.acceptance[i]);
        for (int i = 0; i < e.count(); ++i) {
            // At least 95% are accepted, so 64 failures in a row are less likely than 1e-83.
            for (unsigned attempt = 0; e.gain[i] < 0; ++attempt) {
                const random::Words bits = draw(seed, deposit, e.first + i, for_gain + attempt);
                e.gain[i] =
                    attempt < 64 ? attempt_gain(polya, normals(bits.a, bits.b).first, bits.c) : 1;
            }
        }
    }
};

}  // namespace gna::tpc
