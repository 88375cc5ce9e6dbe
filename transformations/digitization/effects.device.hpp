#pragma once

// From parameters to the constants and tables that are applied to every electron or charge.

#include "transformations/digitization/functions.device.hpp"
#include "transformations/digitization/records.device.hpp"

namespace gna::tpc {

using Number = Span<const double>;

inline float single(double x) { return static_cast<float>(x); }

struct DescribeDrift {
    Number length, velocity, transverse, longitudinal, attachment;
    Span<Drift> drift;

    void operator()(int /*only*/) const {
        drift[0] = {single(length[0]), single(1 / velocity[0]), single(transverse[0]),
                    single(longitudinal[0]), single(attachment[0])};
    }
};

struct Displacement {
    float x, y, z;
};

struct ScaleShifts {
    Span<const Displacement> given;
    Number scale;
    Span<Shift> shifts;
    FirstFault fault;

    void operator()(int i, Atomics atomics) const {
        const float factor = single(scale[0]);
        const Displacement by = given[i];
        if (!(abs(by.x) + abs(by.y) + abs(by.z) <= 1e4F)) fault.report(i, atomics);
        shifts[i] = {{by.x * factor, by.y * factor, by.z * factor, 0}};
    }
};

struct StoreGrid {
    Grid given;
    Span<Grid> grid;

    void operator()(int /*only*/) const { grid[0] = given; }
};

struct DescribeAvalanche {
    Number theta;
    int fixed;
    Span<Avalanche> avalanche;

    void operator()(int /*only*/) const {
        const double shape = 1 + theta[0];
        const double d = shape - 1.0 / 3;
        avalanche[0] = {fixed ? 0 : single(d), single(1 / sqrt(9 * d)), single(1 / shape)};
    }
};

/// Entry i of the guide is a row at or below the first that reaches beyond its stretch of x.
struct DescribeResponse {
    Number width, bin_width;
    Span<const PadRow> rows;
    Span<const Turn> sectors;
    Span<Response> response;
    Span<int> guide;

    void operator()(int i) const {
        const float lower = rows[0].lower;
        const float scale = static_cast<float>(guide.size) / (rows[rows.size - 1].upper - lower);
        const float x = lower + (static_cast<float>(i) - 0.05F) / scale;
        int row = 0;
        while (row < rows.size - 1 && rows[row].upper <= x) ++row;
        guide[i] = row;
        if (i > 0) return;
        response[0] = {single(3 * width[0]),
                       single(1 / width[0]),
                       turns(sectors[0].cos, sectors[0].sin),
                       lower,
                       scale,
                       single(bin_width[0])};
    }
};

struct DescribeElectronics {
    Number gain, bin_width, shaping_time, conversion, threshold, saturation;
    int raw;
    Span<Electronics> electronics;
    Span<double> pulse;
    Span<int> too_long;

    void operator()(int delay) const {
        // The full width at half the maximum is sqrt(8 ln 2) sigma.
        const double sigma = shaping_time[0] / 2.3548200450309493 / bin_width[0];
        pulse[delay] = decay(min(delay * delay / (2 * sigma * sigma), 700.0));
        if (delay > 0) return;
        const double reach = raw ? 0 : max(4.0, -floor(-4 * sigma));
        too_long[0] = reach > max_reach;
        electronics[0] = {gain[0] / charge_unit / (raw ? 1 : conversion[0]), threshold[0],
                          saturation[0], static_cast<double>(raw), reach};
    }
};

}  // namespace gna::tpc
