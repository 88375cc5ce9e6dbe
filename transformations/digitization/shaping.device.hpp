#pragma once

// From charges, sorted by cell and track, to digits.

#include "transformations/digitization/records.device.hpp"

namespace gna::tpc {

/// A charge owns the bins that its pulse reaches and that of no earlier charge does. So only later
/// ones add to them, and the digits come out in order.
struct Pulses {
    Span<const long long> cells, units;
    Span<const int> tracks;
    Span<const Electronics> electronics;
    Span<const double> pulse;
    int bins;

    /// Calls `take(bin, amplitude, end)` for each digit that charge i owns, to which those from i
    /// up to `end` add.
    template <class Take>
    void digits(int i, Take take) const {
        const Electronics settings = electronics[0];
        const int reach = static_cast<int>(settings.reach);
        const Cell own{cells[i]};
        int first = max(own.bin() - reach, 0);
        if (i > 0 && cells[i - 1] >= own.bits - own.bin())
            first = max(first, Cell{cells[i - 1]}.bin() + reach + 1);
        const int last = min(own.bin() + reach, bins - 1);
        for (int bin = first; bin <= last; ++bin) {
            const long long limit = own.later(bin + reach - own.bin());
            double sum = 0;
            int end = i;
            for (; end < cells.size && cells[end] <= limit; ++end) sum += signal(end, bin);
            sum *= settings.scale;
            const double counts = min(floor(sum + 0.5), settings.saturation);
            if (settings.raw != 0 || counts > settings.threshold)
                take(bin, static_cast<float>(settings.raw != 0 ? sum : counts), end);
        }
    }

    /// The track that adds most, and the lowest of equals.
    int label(int first, int end, int bin) const {
        int other = first + 1;
        while (other < end && tracks[other] == tracks[first]) ++other;
        if (other == end) return tracks[first];

        // Each time bin's charges are in the order of their tracks: merge them.
        int cursors[2 * max_reach + 1];
        int lists = 0;
        for (int k = first; k < end; ++k) {
            if (k == first || cells[k] != cells[k - 1]) cursors[lists++] = k;
        }
        int best = 0;
        double most = -1;
        while (lists > 0) {
            int track = tracks[cursors[0]];
            for (int n = 1; n < lists; ++n) track = min(track, tracks[cursors[n]]);
            double sum = 0;
            int left = 0;
            for (int n = 0; n < lists; ++n) {
                int k = cursors[n];
                if (tracks[k] == track) {
                    sum += signal(k++, bin);
                    if (k == end || cells[k] != cells[k - 1]) continue;
                }
                cursors[left++] = k;
            }
            lists = left;
            if (sum > most) {
                most = sum;
                best = track;
            }
        }
        return best;
    }

   private:
    double signal(int charge, int bin) const {
        return static_cast<double>(units[charge]) * pulse[abs(Cell{cells[charge]}.bin() - bin)];
    }
};

struct CountDigits {
    Pulses pulses;
    Span<int> counts;

    void operator()(int i) const {
        int count = 0;
        pulses.digits(i, [&](int, float, int) { ++count; });
        counts[i] = count;
    }
};

struct ListDigits {
    Pulses pulses;
    Span<const int> offsets;
    Span<int> sector, row, pad, bin;
    Span<float> amplitude;
    Span<int> track;

    void operator()(int i) const {
        int next = offsets[i];
        if (next == offsets[i + 1]) return;
        const Cell cell{pulses.cells[i]};
        pulses.digits(i, [&](int own_bin, float own_amplitude, int end) {
            sector[next] = cell.sector();
            row[next] = cell.row();
            pad[next] = cell.pad();
            bin[next] = own_bin;
            amplitude[next] = own_amplitude;
            track[next++] = pulses.label(i, end, own_bin);
        });
    }
};

struct DigitsOfEvents {
    Span<const int> charge_offsets, offsets;
    Span<int> digit_offsets;

    void operator()(int event) const { digit_offsets[event] = offsets[charge_offsets[event]]; }
};

}  // namespace gna::tpc
