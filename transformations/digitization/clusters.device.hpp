#pragma once

// A cluster is a local maximum among a row's digits, and the centroid of the slopes around it.

#include "transformations/digitization/records.device.hpp"

namespace gna::tpc {

struct AddressDigits {
    Span<const int> event, sector, row, pad, bin;
    Span<const float> amplitude;
    Span<const PadRow> rows;
    int sectors;
    Span<long long> cells;
    FirstFault unknown, disordered;

    void operator()(int i, Atomics atomics) const {
        if (!is_known(i)) return unknown.report(i, atomics);
        cells[i] = cell(i);
        if (i > 0 && is_known(i - 1) && cell(i - 1) >= cell(i)) disordered.report(i, atomics);
    }

   private:
    bool is_known(int i) const {
        return sector[i] >= 0 && sector[i] < sectors && row[i] >= 0 && row[i] < rows.size &&
               pad[i] >= 0 && static_cast<float>(pad[i]) < rows[row[i]].pads && bin[i] >= 0 &&
               bin[i] < max_bins && amplitude[i] > 0 && amplitude[i] < 1e30F;
    }
    long long cell(int i) const {
        return Cell::at(event[i], sector[i], row[i], pad[i], bin[i]).bits;
    }
};

struct Digits {
    Span<const long long> cells;
    Span<const float> amplitude;

    /// Calls `take(bins from digit i, position)` for those within `reach` bins, `pads` away.
    template <class Take>
    void near(int i, int pads, int reach, Take take) const {
        const Cell own{cells[i]};
        if (own.pad() + pads < 0 || own.pad() + pads > 1023) return;
        const Cell middle{own.bits + static_cast<long long>(pads) * max_bins};
        const long long last = middle.later(reach);
        for (int k = search(i, middle.bits - min(reach, own.bin()));
             k < cells.size && cells[k] <= last; ++k)
            take(static_cast<int>(cells[k] - middle.bits), k);
    }

   private:
    /// The first cell from `wanted` on, which is near digit i.
    int search(int i, long long wanted) const {
        int low = i;
        int high = i;
        for (int step = 8; low > 0 && cells[low] > wanted; step = min(step, 1 << 28) * 2) {
            high = low;
            low = max(low - step, 0);
        }
        for (int step = 8; high < cells.size && cells[high] < wanted;
             step = min(step, 1 << 28) * 2) {
            low = high;
            high += min(step, cells.size - high);
        }
        return low + first_from(cells.part(low, high), wanted);
    }
};

/// No neighbour in pad and time is higher, and none that comes earlier is as high.
struct MarkPeaks {
    Digits digits;
    Span<const double> least;
    Span<int> counts;

    void operator()(int i) const {
        const float own = digits.amplitude[i];
        bool is_peak = own >= least[0];
        const auto compare = [&](int /*bins*/, int k) {
            is_peak &= k < i ? digits.amplitude[k] < own : digits.amplitude[k] <= own;
        };
        const Cell cell{digits.cells[i]};
        if (i > 0 && cell.bin() > 0 && digits.cells[i - 1] == cell.bits - 1) compare(-1, i - 1);
        if (i + 1 < digits.cells.size && digits.cells[i + 1] == cell.later(1)) compare(1, i + 1);
        if (is_peak) digits.near(i, -1, 1, compare);
        if (is_peak) digits.near(i, 1, 1, compare);
        counts[i] = is_peak;
    }
};

struct PeaksOfEvents {
    Span<const int> digit_offsets, peaks;
    Span<int> offsets;

    void operator()(int event) const { offsets[event] = first_from(peaks, digit_offsets[event]); }
};

struct Centroids {
    static constexpr int grain = 256;
    static constexpr int pads = 3, bins = 4;  ///< to either side

    Digits digits;
    Span<const int> peaks, digit_track;
    Span<const PadRow> rows;
    Span<const double> length, velocity, bin_width;
    int sectors_a_side;
    Span<int> sector, row;
    Span<float> y, z, charge;
    Span<int> track;

    void operator()(int item) const {
        const int peak = peaks[item];
        float window[2 * pads + 1][2 * bins + 1] = {};
        for (int p = -pads; p <= pads; ++p) {
            digits.near(peak, p, bins,
                        [&](int b, int k) { window[pads + p][bins + b] = digits.amplitude[k]; });
        }
        // Outward from the peak, a digit counts while it is no higher than one that counts on the
        // way to it. Beyond that lies another cluster.
        float sum = 0;
        float pad_moment = 0;
        float bin_moment = 0;
        for (int n = 0; n <= 2 * pads; ++n) {
            const int p = n % 2 ? (n + 1) / 2 : -n / 2;
            const int inner_p = pads + p - (p > 0) + (p < 0);
            for (int m = 0; m <= 2 * bins; ++m) {
                const int b = m % 2 ? (m + 1) / 2 : -m / 2;
                const int inner_b = bins + b - (b > 0) + (b < 0);
                const float inner = max(
                    window[inner_p][inner_b],
                    max(p ? window[inner_p][bins + b] : 0.F, b ? window[pads + p][inner_b] : 0.F));
                float& own = window[pads + p][bins + b];
                if (own > inner) own = 0;
                sum += own;
                pad_moment += own * static_cast<float>(p);
                bin_moment += own * static_cast<float>(b);
            }
        }
        const Cell cell{digits.cells[peak]};
        const PadRow of = rows[cell.row()];
        const double time = (cell.bin() + 0.5 + bin_moment / sum) * bin_width[0];
        const auto height = static_cast<float>(length[0] - velocity[0] * time);
        sector[item] = cell.sector();
        row[item] = cell.row();
        y[item] =
            (static_cast<float>(cell.pad()) + 0.5F - of.pads / 2 + pad_moment / sum) * of.width;
        z[item] = cell.sector() < sectors_a_side ? height : -height;
        charge[item] = sum;
        track[item] = digit_track[peak];
    }
};

}  // namespace gna::tpc
