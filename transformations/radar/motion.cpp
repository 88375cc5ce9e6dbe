// The steps that make up for the flight path, and those that prepare the echoes.

#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "transformations/calculus/interpolation.hpp"
#include "transformations/radar/radar.hpp"
#include "transformations/radar/shifted.hpp"
#include "transformations/radar/steps.device.hpp"
#include "transformations/signals/resampling.hpp"

namespace gna::radar {
namespace {

const Names geometry = {"carrier",          "sampling_rate", "near_range", "speed",
                        "doppler_centroid", "height",        "prf"};

/// Runs `wire` in float64.
template <class Wire>
auto exactly(Wire wire) {
    const PlacementScope scope(DType::float64);
    return wire();
}

Output coordinate(const Output& track, double which) {
    if (track.type().axis("coordinate").size != 3)
        throw WiringError("the track needs three entries along \"coordinate\": x, y and z.");
    return exactly([&] { return gather(track, "coordinate", number(which)); });
}

void require_along(const Output& table, const Axis& axis, const char* name) {
    if (const Axis* own = find(table.axes(), axis.name); own && own->size == axis.size) return;
    throw WiringError(
        text(name, " must have ", axis.size, " entries along ", quote(axis.name), "."));
}

/// From the antenna at (y, z) to the ground at the beam's centre, at a nominal range.
struct Sight {
    Sight(const Radar& radar, Expr range, Expr y, Expr z)
        : across(sqrt(square(range) - square(radar["height"])) - radar.side * y),
          distance(sqrt(square(range * radar.tan_squint()) + square(across) + square(z))),
          error(distance - range / radar.cos_squint()) {}

    Expr across, distance, error;
};

Output above_ground(const Step& step, const Output& table) {
    return step.demanding(
        table, {},
        [](const Radar& radar, const Exprs&) {
            return Exprs{radar["near_range"] > abs(radar["height"])};
        },
        "the near range must exceed the height, but does not");
}

Output calibrate(const Step& step) {
    require_along(step.array(1), step.axis("pulse"), "the gain of the pulses");
    require_along(step.array(2), step.axis("range"), "the gain over range");
    return along_lines("Gain", step.samples(), "range",
                       {factor_stage<Gain>(header(), "pulse", {step.array(1), step.array(2)})});
}

Output first_order(const Step& step) {
    const Index samples = step.axis("range").size;
    require_along(step.array(1), step.axis("pulse"), "the track");
    const Axes over = without(step.array(2).axes(), {complex_axis});
    const Index guard = step.count("adds_guard", 0);
    if (over.size() != 1 || over[0].size < samples + 2 * guard)
        throw WiringError(text("the filter must have one axis of ", samples + 2 * guard,
                               " frequencies or more."));
    const Index length = over[0].size;
    const Output bins = positions(over[0]);
    const bool moves = !step.flag("at_rest");
    Output delay =
        step.tables({coordinate(step.array(1), 1), coordinate(step.array(1), 2)},
                    [&](const Radar& radar, const Exprs& at) {
                        const Sight sight(radar, radar.reference_range(samples), at[0], at[1]);
                        return Exprs{moves ? 2 / light * sight.error : at[0].formula->number(0)};
                    })[0];
    if (const auto room = static_cast<double>(length - samples - guard); room > 0) {
        delay = step.demanding(
            delay, {delay},
            [&](const Radar& radar, const Exprs& x) {
                // A NaN comes from settings that other steps name.
                return Exprs{1 - (abs(x[0] + radar["delay"]) * radar["sampling_rate"] > room)};
            },
            wraps("the delay of a pulse reaches"));
    }
    const Output frequency = step.tables({bins}, [&](const Radar& radar, const Exprs& bin) {
        return Exprs{radar["carrier"] + radar.range_frequency(bin[0], length)};
    })[0];
    Outputs given = exactly([&] { return parts_of(step.array(2)); });
    given.push_back(bins);
    const Output filter = step.complex_table(given, [&](const Radar& radar, const Exprs& x) {
        return Complex{x[0], x[1]} *
               unit(2 * pi * radar.range_frequency(x[2], length) * radar["delay"]);
    });
    const Outputs tables = {delay, moves ? above_ground(step, frequency) : frequency, filter};
    return along_lines(
        "FirstOrder", step.samples(), "range",
        filtering(samples, length, factor_stage<FirstOrder>(header(), "pulse", tables), guard));
}

Output rising(const Output& x) {
    const Output before = positions({"pulse", x.type().axis("pulse").size - 1});
    const Output all = rename(x, {"pulse"}, {"#pulse"});
    const Output rises = map("Rises", std::less(), gather(all, "#pulse", before),
                             gather(all, "#pulse", before + number(1)));
    return require(x, rises, "x must increase from each pulse to the next, but does not");
}

// The weights also take the Doppler centroid off each pulse and put it back on the result, since
// a cubic follows only a slow signal.
Output resample(const Step& step) {
    require_along(step.array(1), step.axis("pulse"), "the track");
    const Axis to{"position", step.count("positions", step.axis("pulse").size, 1)};
    const auto last = static_cast<double>(step.count("recorded", to.size) - 1);
    const Output wanted =
        step.tables({step.array(2), positions(to)}, [](const Radar& radar, const Exprs& x) {
            return Exprs{x[0] + x[1] * radar.line_spacing(1)};
        })[0];
    return along_lines(
        "Resampling", step.samples(), "pulse", {exactly([&] {
            const Output x = rising(coordinate(step.array(1), 0));
            const Output first = apply<Search>({x, wanted}, "pulse") - number(1);
            const Output tap = positions({"#tap", 4});
            const Outputs inputs = {wanted,
                                    gather(x, "pulse", first + number(1)),
                                    gather(x, "pulse", first + number(2)),
                                    gather(x, "pulse", first + tap),
                                    tap,
                                    positions(to)};
            const Output weights =
                step.complex_table(inputs, [&](const Radar& radar, const Exprs& at) {
                    const Expr share = (at[0] - at[1]) / (at[2] - at[1]);
                    const Expr recorded = abs(share - 0.5) <= 0.5 + 1e-6;  // an end, to rounding
                    const Expr wavenumber = 2 * pi * radar["doppler_centroid"] / radar["speed"];
                    const Expr weight = where(recorded, lagrange_weight(1 + share, at[4], 4), 0);
                    return where(at[5] <= last, weight, 0) * unit(wavenumber * (at[0] - at[3]));
                });
            return resampling(first, weights, "#tap");
        })});
}

Output presum(const Step& step) {
    const Axis& given = step.axis(step.samples().type().has("position") ? "position" : "pulse");
    const auto factor = static_cast<Index>(step.presum());
    const Index least = (given.size + factor - 1) / factor;
    const Axis doppler{"doppler", step.count("lines", least, least)};
    const Axis padded{"#padded", doppler.size * factor};
    std::vector<LineStage> stages;
    if (padded.size > given.size) stages.push_back(resized(padded));
    stages.push_back(fourier(doppler));
    if (factor > 1) {
        const Output entry = positions(doppler);
        const auto bins = static_cast<double>(padded.size);
        const Output kept = step.tables({entry}, [&](const Radar& radar, const Exprs& x) {
            const Expr frequency = radar.doppler(x[0], doppler.size, step.presum());
            const Expr bin = floor(frequency * bins / radar["prf"] + 0.5);
            return Exprs{bin - bins * floor((bin + 0.5) / bins)};
        })[0];
        const Output weights =
            step.complex_table({entry, positions({"#tap", 1})}, [&](const Radar&, const Exprs& x) {
                return Complex{x[0].formula->number(1 / step.presum()), x[0].formula->number(0)};
            });
        stages.push_back(resampling(kept, weights, "#tap"));
        stages.back().keeps_one_alias = true;
    }
    return along_lines("Presumming", step.samples(), given.name, stages);
}

Outputs tables_by_line(const Step& step, const Axis& line) {
    // The second half of the zeros lies before the first line.
    const auto all = static_cast<double>(line.size);
    const double before = all - static_cast<double>(step.count("zeros", 0)) / 2;
    const Output places =
        step.tables({step.array(2), positions(line), positions({"#neighbour", 3})},
                    [&](const Radar& radar, const Exprs& x) {
                        const Expr k = where(x[1] < before, x[1], x[1] - all) + x[2] - 1;
                        return Exprs{x[0] + k * radar.line_spacing(step.presum())};
                    })[0];
    Outputs inputs;
    exactly([&] {
        const Output found = interpolate(places, coordinate(step.array(1), 0), step.array(1),
                                         "pulse", Outside::hold);
        for (const double which : {1, 2}) {
            const Output each = coordinate(found, which);
            for (const double neighbour : {0, 1, 2})
                inputs.push_back(gather(each, "#neighbour", number(neighbour)));
        }
    });
    return step.tables(inputs, [&](const Radar& radar, const Exprs& x) {
        const Expr span = 2 * radar.line_spacing(step.presum());
        const Expr y = radar.side * x[1], y_slope = radar.side * (x[2] - x[0]) / span;
        const Expr z = x[4], z_slope = (x[5] - x[3]) / span;
        const Sight sight(radar, radar.reference_range(step.swath()), x[1], z);
        return Exprs{y,       z,           y_slope,
                     z_slope, sight.error, (z * z_slope - sight.across * y_slope) / sight.distance};
    });
}

Output second_order(const Step& step) {
    const Axis line{"line", step.axis("doppler").size};
    Outputs tables = tables_by_line(step, line);
    const auto append = [&](const Outputs& more) {
        tables.insert(tables.end(), more.begin(), more.end());
    };
    const Axis swath{"range", step.swath()};
    append(step.tables({positions(swath)}, [](const Radar& radar, const Exprs& m) {
        const Expr r = radar.range(m[0]);
        return Exprs{sqrt(square(r) - square(radar["height"])), r * radar.tan_squint(),
                     r / radar.cos_squint()};
    }));
    append(step.tables({}, [&](const Radar& radar, const Exprs& x) {
        return Exprs{1 / radar.range_spacing(), 2 / radar.wavelength(),
                     x[0].formula->number(static_cast<double>(step.guard()))};
    }));
    tables[RemainingError::ground] = above_ground(step, tables[RemainingError::ground]);
    const LineStage shift = shift_stage<SecondOrderShift>(swath, "line", tables);
    const LineStage phase = factor_stage<SecondOrderPhase>(header(), "line", tables);

    const Output lines = along_lines("ToLines", step.samples(), "doppler", {inverse_fourier(line)});
    return along_lines("ToDoppler", along_lines("SecondOrder", lines, "range", {shift, phase}),
                       "line", {fourier(step.axis("doppler"))});
}

Names with(Names names, const char* more) {
    names.emplace_back(more);
    return names;
}

const Registration motion_registrations[] = {
    register_step("RadarGain", "Echoes times a gain for each pulse and one for each range",
                  {"samples", "pulse_gain", "range_gain"}, {}, {}, calibrate),
    register_step("RadarFirstOrder", "Motion compensation at mid-swath, a filter and a delay",
                  {"samples", "track", "filter"}, with(geometry, "delay"),
                  {"at_rest", "adds_guard"}, first_order),
    register_step("RadarResampling", "Echoes at evenly spaced positions along the track",
                  {"samples", "track", "start"}, {"speed", "prf", "doppler_centroid"},
                  {"positions", "recorded"}, resample),
    register_step("RadarPresumming", "The azimuth spectrum around the Doppler centroid",
                  {"samples"}, {"prf", "doppler_centroid"}, {"lines"}, presum),
    register_step("RadarSecondOrder", "Motion compensation for each range",
                  {"samples", "track", "start"}, geometry, {"zeros"}, second_order),
};

}  // namespace
}  // namespace gna::radar
