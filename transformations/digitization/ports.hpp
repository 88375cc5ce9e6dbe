#pragma once

// The ports of the digitizer's stages. A column has one name in all of them.

#include "transformations/digitization/records.device.hpp"
#include "transformations/tracking/ports.hpp"

namespace gna::tpc {

using tracking::Column;
using tracking::integers;
using tracking::numbers;
using tracking::Ports;
using tracking::stage;
using tracking::whole_number;

/// A single number that must lie within a range.
struct Setting {
    const char* name;
    double low, high;
    const char* unit = "";

    operator Ports() const { return {name, DType::float64, "", ""}; }
    Span<const double> checked(Work& work) const;

    /// What a step needs to call `checked`.
    static DeviceCode code();
};

namespace port {

constexpr auto step_offsets = integers("step_offsets", "event_edge");
constexpr Column<Deposit> deposits{
    "deposits", DType::int32, "step",
    "x y z t dx dy dz dt electrons track event step event_low event_high"};
constexpr Column<Bunch> bunches{"bunches", DType::int32, "bunch", "deposit first count head"};
constexpr Column<ClusterSize> sizes{"cluster_sizes", DType::int32, "size", "threshold otherwise"};
constexpr Column<Drift> drift{"drift", DType::float32, "",
                              "length slowness transverse longitudinal attachment"};
constexpr Column<Grid> grid{"grid", DType::float32, "", "x y z per_x per_y per_z nx ny nz"};
constexpr Column<Shift> shifts{"shifts", DType::float32, "grid_point", "x y z unused"};
constexpr Column<Avalanche> avalanche{"avalanche", DType::float32, "", "d c inverse_shape"};

constexpr Column<PadRow> rows{"rows", DType::float32, "pad_row", "lower upper width pads"};
constexpr Column<Turn> sectors{"sectors", DType::float32, "sector", "cos sin"};
constexpr Column<Response> response{"response", DType::float32, "",
                                    "reach inverse_width first_turn lower guide_scale bin_width"};
constexpr auto guide = integers("guide", "guide_entry");

constexpr auto charge_offsets = integers("charge_offsets", "event_edge");
constexpr Column<long long> charge_cell{"charge_cell", DType::int64, "charge"};
constexpr Column<long long> charge_units{"charge_units", DType::int64, "charge"};
constexpr auto charge_track = integers("charge_track", "charge");
constexpr Column<Tally> tally{"tally", DType::int64, "event",
                              "created outside attached late collected missed"};

constexpr Column<Electronics> electronics{"electronics", DType::float64, "",
                                          "scale threshold saturation raw reach"};
constexpr Column<double> pulse{"pulse", DType::float64, "delay"};

constexpr auto digit_offsets = integers("digit_offsets", "event_edge");
constexpr auto digit_sector = integers("digit_sector", "digit");
constexpr auto digit_row = integers("digit_row", "digit");
constexpr auto digit_pad = integers("digit_pad", "digit");
constexpr auto digit_bin = integers("digit_bin", "digit");
constexpr auto digit_amplitude = numbers("digit_amplitude", "digit");
constexpr auto digit_track = integers("digit_track", "digit");

inline Ports all_digits() {
    return {digit_offsets, digit_sector,    digit_row,  digit_pad,
            digit_bin,     digit_amplitude, digit_track};
}

}  // namespace port

namespace setting {

constexpr Setting length{"drift_length", 0.1, 2000, " cm"};
constexpr Setting velocity{"drift_velocity", 1e-6, 1, " cm/ns"};
constexpr Setting bin_width{"bin_width", 1e-3, 1e6, " ns"};
constexpr Setting gain{"gain", 1e-3, 1e9};

}  // namespace setting

inline Span<const double> Setting::checked(Work& work) const {
    const CheckRange check{work.input<double>(name), low, high, work.scratch<int>(1)};
    work.each(1, check);
    if (!work.fetch(check.wrong, 0)) return check.value;
    throw EvaluationError(text(name, " must be from ", low, " to ", high, unit, "."));
}

inline DeviceCode Setting::code() {
    return device_code<CheckRange>(
#include "transformations/digitization/records.device.hpp.inc"
    );
}

inline Wide seed_from(const Attributes& attributes) {
    const double seed = attributes.has("seed") ? attributes.get<double>("seed") : 0;
    if (seed >= 0 && seed < 0x1p53 && seed == floor(seed)) return static_cast<Wide>(seed);
    throw WiringError(text("the seed must be a whole number from 0 to 2^53, not ", seed, "."));
}

inline int bins_from(const Attributes& attributes) {
    return whole_number(attributes, "bins", 512, 1, max_bins);
}

inline bool flag_from(const Attributes& attributes, const std::string& name) {
    return attributes.has(name) && attributes.get<bool>(name);
}

/// That a chunk's events fit into a `Cell`.
inline int checked_events(Span<const int> offsets) {
    if (offsets.size >= 1 && offsets.size <= Cell::max_events) return offsets.size - 1;
    throw EvaluationError(text("it takes offsets of fewer than ", Cell::max_events,
                               " events at once. Stream them, in smaller chunks."));
}

}  // namespace gna::tpc
