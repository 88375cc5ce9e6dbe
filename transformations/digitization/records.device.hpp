#pragma once

// What the digitizer's stages hand on. Units: cm, ns, eV.

#include "core/shapes/columns/faults.device.hpp"

namespace gna::tpc {

using Wide = unsigned long long;

/// Charges are whole numbers, so that the order of additions cannot matter. An avalanche of the
/// mean gain has this many.
constexpr int charge_unit = 1 << 20;

constexpr int max_bins = 4096;
constexpr int max_reach = 32;  ///< of the shaping, in bins to either side

/// A step, with its number of electrons and what its random numbers depend on.
struct Deposit {
    float start[4], change[4];  ///< X, Y, Z and t
    int electrons, track;
    int event;  ///< its position in the chunk
    unsigned step, event_low, event_high;
};

/// Consecutive electrons of a deposit. The first belongs to the cluster that begins at `head`.
struct Bunch {
    int deposit, first, count, head;
};

/// A column of Walker's alias table. Column k gives k + 1 electrons below `threshold` / 2^31.
struct ClusterSize {
    int threshold, otherwise;
};

struct Drift {
    float length, slowness, transverse, longitudinal, attachment;
};

/// The points of a distortion map, with Z innermost.
struct Grid {
    float low[3], inverse_spacing[3], points[3];
};
struct alignas(16) Shift {
    float along[4];
};

/// Marsaglia and Tsang's constants for a gamma distribution of mean 1. For a fixed gain, d is 0.
struct Avalanche {
    float d, c, inverse_shape;
};

struct PadRow {
    float lower, upper, width, pads;
};
struct Turn {
    float cos, sin;
};

struct Response {
    float reach, inverse_width;  ///< 3 sigma and 1 / sigma
    float first_turn;            ///< the azimuth of sector 0
    float lower, guide_scale;    ///< (x - lower) guide_scale is a position in the guide to the rows
    float bin_width;
};

struct Electronics {
    double scale;  ///< from charge units to an amplitude
    double threshold, saturation, raw, reach;
};

/// An address in a chunk, which sorts by event, sector, row, pad and time bin.
struct Cell {
    static constexpr int max_events = 1 << 26;

    long long bits;

    static Cell at(int event, int sector, int row, int pad, int bin) {
        const long long pad_row = (event * 128LL + sector) * 256 + row;
        return {(pad_row * 1024 + pad) * max_bins + bin};
    }
    int event() const { return static_cast<int>(bits >> 37); }
    int sector() const { return static_cast<int>(bits >> 30 & 127); }
    int row() const { return static_cast<int>(bits >> 22 & 255); }
    int pad() const { return static_cast<int>(bits >> 12 & 1023); }
    int bin() const { return static_cast<int>(bits & 4095); }

    /// No later cell of this pad lies beyond the result.
    long long later(int bins) const { return bits + min(bins, max_bins - 1 - bin()); }
};

/// Of one event: what became of its electrons, and of their charge.
struct Tally {
    Wide created, outside, attached, late, collected, missed;
};

/// The first of the sorted values that is not below `wanted`.
template <class T>
int first_from(Span<const T> sorted, T wanted) {
    int low = 0;
    for (int high = sorted.size; low < high;) {
        const int middle = low + (high - low) / 2;
        sorted[middle] < wanted ? low = middle + 1 : high = middle;
    }
    return low;
}

/// Reports a parameter that is out of its range.
struct CheckRange {
    Span<const double> value;
    double low, high;
    Span<int> wrong;

    void operator()(int /*only*/) const { wrong[0] = !(value[0] >= low && value[0] <= high); }
};

}  // namespace gna::tpc
