#pragma once

// From avalanches to the charges on pads.

#include "transformations/digitization/electrons.device.hpp"
#include "transformations/digitization/tiles.device.hpp"

namespace gna::tpc {

struct PadPlane {
    Span<const Response> response;
    Span<const PadRow> rows;
    Span<const int> guide;
    Span<const Turn> sectors;
    int bins;
};

/// Some electrons of one particle at the pad plane. They go through their rows side by side, and
/// along a row four pads at a time.
template <class Sums>
class Sharing {
   public:
    int outside = 0, attached = 0, late = 0;
    Wide missed = 0;

    Sharing(const PadPlane& plane, Sums& sums)
        : plane_(plane), response_(plane.response[0]), sums_(sums) {}

    void add(const Electrons& e) {
        Avalanches at;
        locate(e, at);
        for (Strips strips; next_rows(e, at, strips);) {
            while (next_pads(e, at, strips)) {
            }
        }
    }

   private:
    struct Avalanches {
        float x[lanes], y[lanes];  ///< in the sector
        int sector[lanes], bin[lanes], row[lanes];
        int charge[lanes], left[lanes];  ///< all of it, and what lies beyond the rows so far
    };

    /// What falls on one row.
    struct Strips {
        int row[lanes], charge[lanes];
        float width[lanes], half[lanes];  ///< of a pad, and of the number of pads
        float from[lanes], to[lanes];     ///< the pads still to come, from the row's middle
        int reached[lanes];               ///< the charge below `from`
    };

    /// The part of a charge that lies below an edge. Shares are differences of these whole numbers,
    /// and so add up exactly.
    int below(int charge, float distance) const {
        const float part = cut_normal(distance * response_.inverse_width) + 0.5F;
        const int rounded = static_cast<int>(fma(static_cast<float>(charge), part, 0.5F));
        return part < 1 ? min(rounded, charge) : charge;
    }

    int below_pad(const Avalanches& at, const Strips& strips, int i, float pad) const {
        return below(strips.charge[i], fma(min(pad, strips.half[i]), strips.width[i], -at.y[i]));
    }

    void locate(const Electrons& e, Avalanches& at) {
        const auto sectors = static_cast<float>(plane_.sectors.size);
        for (int i = 0; i < e.padded(); ++i) {
            const float nearest =
                floor(fma(turns(e.x[i], e.y[i]) - response_.first_turn, sectors, 0.5F));
            const float wrapped = nearest < 0 ? nearest + sectors : nearest;
            at.sector[i] = static_cast<int>(wrapped >= sectors ? wrapped - sectors : wrapped);
            at.bin[i] =
                static_cast<int>(floor(clamp(e.time[i] / response_.bin_width, -1, max_bins)));
            at.charge[i] = static_cast<int>(fma(e.gain[i], float{charge_unit}, 0.5F));
        }
        for (int i = 0; i < e.padded(); ++i) {
            const int fate = i < e.count() ? e.fate[i] : -1;
            const int arrives = fate == Electrons::arrives;
            const int in_time =
                static_cast<unsigned>(at.bin[i]) < static_cast<unsigned>(plane_.bins);
            outside += fate == Electrons::outside;
            attached += fate == Electrons::attached;
            late += arrives & (1 - in_time);
            at.left[i] = at.charge[i] *= arrives & in_time;
            missed += static_cast<unsigned>(at.charge[i]);
        }
        for (int i = 0; i < e.padded(); ++i) {
            const Turn turn = plane_.sectors[at.sector[i]];
            at.x[i] = fma(e.x[i], turn.cos, e.y[i] * turn.sin);
            at.y[i] = fma(e.y[i], turn.cos, -e.x[i] * turn.sin);
            at.sector[i] += plane_.sectors.size * (e.z[i] < 0);
            const float place =
                (at.x[i] - response_.reach - response_.lower) * response_.guide_scale;
            at.row[i] =
                static_cast<int>(clamp(place, 0, static_cast<float>(plane_.guide.size - 1)));
        }
        for (int i = 0; i < e.padded(); ++i) at.row[i] = plane_.guide[at.row[i]];
    }

    /// False if no electron has charge left for a further row.
    bool next_rows(const Electrons& e, Avalanches& at, Strips& strips) const {
        int any = 0;
        for (int i = 0; i < e.padded(); ++i) any |= at.left[i];
        if (!any) return false;
        const int last = plane_.rows.size - 1;
        float lower[lanes];
        float upper[lanes];
        for (int i = 0; i < e.padded(); ++i) {
            const PadRow row = plane_.rows[min(at.row[i], last)];
            lower[i] = row.lower;
            upper[i] = row.upper;
            strips.width[i] = row.width;
            strips.half[i] = row.pads / 2;
        }
        for (int i = 0; i < e.padded(); ++i) {
            const int under = below(at.charge[i], upper[i] - at.x[i]);
            const int within = under - below(at.charge[i], lower[i] - at.x[i]);
            strips.charge[i] = at.left[i] ? max(within, 0) : 0;
            strips.row[i] = at.row[i]++;
            at.left[i] = strips.row[i] < last ? min(at.left[i], at.charge[i] - under) : 0;
        }
        for (int i = 0; i < e.padded(); ++i) {
            // A little further, so that rounding cannot leave out a pad.
            const float reach = response_.reach + 1e-4F;
            const float half = strips.half[i];
            strips.from[i] = clamp(floor((at.y[i] - reach) / strips.width[i]), -half, half);
            strips.to[i] = min(floor((at.y[i] + reach) / strips.width[i]), half - 1);
            strips.reached[i] = below_pad(at, strips, i, strips.from[i]);
        }
        return true;
    }

    /// False if no electron has further pads in its row.
    bool next_pads(const Electrons& e, const Avalanches& at, Strips& strips) {
        int parts[4][lanes];
        int pad[lanes];
        int taken[lanes];
        int more = 0;
        for (int i = 0; i < e.padded(); ++i) {
            const auto upto = [&](float pads, int before) {
                return max(below_pad(at, strips, i, strips.from[i] + pads), before);
            };
            const int start = strips.reached[i];
            const int one = upto(1, start);
            const int two = upto(2, one);
            const int three = upto(3, two);
            const int four = upto(4, three);
            parts[0][i] = one - start;
            parts[1][i] = two - one;
            parts[2][i] = three - two;
            parts[3][i] = four - three;
            pad[i] = static_cast<int>(strips.from[i] + strips.half[i]);
            taken[i] = four - start;
            strips.reached[i] = four;
            strips.from[i] += 4;
            more |= strips.charge[i] & -static_cast<int>(strips.from[i] <= strips.to[i]);
        }
        int listed[lanes];
        int count = 0;
        for (int i = 0; i < e.count(); ++i) {
            listed[lanes == 1 ? 0 : count] = i;
            count += taken[i] != 0;
            missed -= static_cast<Wide>(taken[i]);
        }
        for (int n = 0; n < min(count, lanes); ++n) {
            const int i = lanes == 1 ? 0 : listed[n];
            sums_.add({at.sector[i],
                       strips.row[i],
                       pad[i],
                       at.bin[i],
                       {parts[0][i], parts[1][i], parts[2][i], parts[3][i]}});
        }
        return more != 0;
    }

    PadPlane plane_;
    Response response_;
    Sums& sums_;
};

}  // namespace gna::tpc
