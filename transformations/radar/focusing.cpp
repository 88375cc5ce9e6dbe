// Extended Chirp Scaling: Moreira, Mittermayer and Scheiber, IEEE Trans. Geosci. Remote Sens. 34
// (1996) 1123. The samples have the axes "doppler" and "range".

#include "transformations/radar/radar.hpp"
#include "transformations/radar/steps.device.hpp"

namespace gna::radar {
namespace {

Names geometry_and(const Names& more) {
    Names names = {"carrier", "sampling_rate", "near_range", "prf", "speed", "doppler_centroid"};
    names.insert(names.end(), more.begin(), more.end());
    return names;
}

/// At one Doppler frequency, a target at r0 lies at r0 / D = r0 (1 + a).
struct Migration {
    Migration(const Step& step, const Radar& radar, Expr bin)
        : radar(radar),
          frequency(radar.doppler(bin, step.axis("doppler").size, step.presum())),
          s(radar.sine(frequency)),
          D(sqrt(1 - square(s))),
          a(square(s) / (D * (1 + D))),
          reference(radar.reference_range(step.swath())) {}

    /// Of the target's chirp there.
    Expr rate() const {
        return 1 / (1 / radar["chirp_rate"] -
                    2 * radar.wavelength() * reference * square(s) / (light * light * D * D * D));
    }

    const Radar& radar;
    Expr frequency, s, D, a, reference;
};

Outputs by_doppler(const Step& step, const std::function<Exprs(const Migration&)>& formulas) {
    const Outputs bins = {positions(step.axis("doppler"))};
    Outputs tables = step.tables(bins, [&](const Radar& radar, const Exprs& bin) {
        return formulas({step, radar, bin[0]});
    });
    tables[0] = step.demanding(
        tables[0], bins,
        [&](const Radar& radar, const Exprs& bin) {
            return Exprs{abs(Migration(step, radar, bin[0]).s) < 1};
        },
        "a Doppler frequency must be below 2 speed / wavelength, but is not");
    return tables;
}

Output by_range(const Step& step, const std::function<Expr(const Radar&, Expr sample)>& formula) {
    return step.tables({positions(step.axis("range"))}, [&](const Radar& radar, const Exprs& m) {
        return Exprs{formula(radar, m[0] - static_cast<double>(step.guard()))};
    })[0];
}

Output scale_chirps(const Step& step) {
    Outputs tables = by_doppler(step, [](const Migration& at) {
        return Exprs{2 * at.rate() * at.a / (light * light), at.reference / at.D};
    });
    tables.push_back(by_range(step, &Radar::range));
    return along_lines("ChirpScaling", step.samples(), "doppler",
                       {factor_stage<ChirpScaling>(header(), "range", tables)});
}

Output compress_range(const Step& step) {
    Outputs tables = by_doppler(step, [](const Migration& at) {
        return Exprs{at.D / (2 * at.rate()), 2 * at.reference * at.a / light,
                     where(at.radar["chirp_rate"] > 0, -0.125, 0.125), at.D / at.radar.bandwidth(),
                     at.radar["window"]};
    });
    const Index given = step.axis("range").size;
    const Axis bins{"range", step.count("length", given, given)};
    Output frequency = step.tables({positions(bins)}, [&](const Radar& radar, const Exprs& bin) {
        return Exprs{radar.range_frequency(bin[0], bins.size)};
    })[0];
    frequency = step.demanding(
        frequency, {},
        [](const Radar& radar, const Exprs&) {
            return Exprs{radar.bandwidth() <= radar["sampling_rate"] * (1 + 1e-9)};
        },
        "the chirp's bandwidth must not exceed the sampling rate, but does");
    if (bins.size > given) {
        frequency = step.demanding(
            frequency, {},
            [&](const Radar& radar, const Exprs&) {
                const Expr migration =
                    radar.reference_range(step.swath()) * (1 / radar.cos_squint() - 1);
                const Expr reach = light * radar["pulse_length"] / 4 + migration;
                return Exprs{reach <=
                             radar.range_spacing() * static_cast<double>(bins.size - given)};
            },
            wraps("a pulse reaches"));
    }
    tables.push_back(frequency);
    const Index dropped = step.flag("keeps_guard") ? 0 : step.guard();
    return along_lines(
        "RangeCompression", step.samples(), "range",
        filtering(given, bins.size, factor_stage<RangeCompression>(header(), "doppler", tables),
                  -dropped));
}

Output remove_residual_phase(const Step& step) {
    Outputs tables = by_doppler(step, [](const Migration& at) {
        return Exprs{-2 * at.rate() * at.a * (1 + at.a) / (light * light)};
    });
    tables.push_back(by_range(step, [&](const Radar& radar, Expr m) {
        return square(radar.range(m) - radar.reference_range(step.swath()));
    }));
    return along_lines("ResidualPhase", step.samples(), "range",
                       {factor_stage<ResidualPhase>(header(), "doppler", tables)});
}

/// The window over the two-way antenna pattern. A beamwidth of 0 stands for no pattern.
Expr azimuth_weight(const Migration& at) {
    const Radar& radar = at.radar;
    const Expr offset = at.frequency - radar["doppler_centroid"];
    const Expr u = offset / radar["doppler_bandwidth"];
    const Expr window = radar["window"] + (1 - radar["window"]) * cos(2 * pi * u);
    const Expr angle =
        where(radar["beamwidth"], pi * 0.886 * radar.sine(offset) / radar["beamwidth"], 0);
    const Expr pattern = where(angle, square(sin(angle) / angle), 1);
    return where(radar.in_band(at.frequency), window / pattern, 0);
}

/// The lines by which the image lies ahead of the antenna.
Expr shift_of(const Migration& at, double presum) {
    return floor(at.reference * at.radar.tan_squint() / at.radar.line_spacing(presum) + 0.5);
}

/// `table`, once no synthetic aperture is longer than the zeros behind the echoes.
Output within_zeros(const Step& step, const Output& table) {
    const auto zeros = static_cast<double>(step.count("zeros", 0));
    if (zeros == 0) return table;
    const auto holds = [&](const Radar& radar, const Exprs& bin) {
        const Migration at(step, radar, bin[0]);
        const Expr lines_a_metre = at.s / at.D / radar.line_spacing(step.presum());
        const Expr half_swath = at.reference - radar["near_range"];
        const Expr reach = abs(at.reference * lines_a_metre - shift_of(at, step.presum())) +
                           abs(half_swath * lines_a_metre);
        return Exprs{where(radar.in_band(at.frequency), reach <= zeros, 1)};
    };
    return step.demanding(table, {positions(step.axis("doppler"))}, holds,
                          wraps("a synthetic aperture reaches"));
}

Output compress_azimuth(const Step& step) {
    Outputs tables = by_doppler(step, [&](const Migration& at) {
        const Radar& radar = at.radar;
        const Expr spacing = radar.line_spacing(step.presum());
        const Expr shift = shift_of(at, step.presum());
        return Exprs{-2 * at.a * at.D / radar.wavelength(),
                     at.frequency * shift * spacing / radar["speed"] + 0.125, azimuth_weight(at)};
    });
    const Output range = step.demanding(
        by_range(step, &Radar::range), {},
        [&](const Radar& radar, const Exprs&) {
            return Exprs{radar["doppler_bandwidth"] <= radar["prf"] / step.presum() * (1 + 1e-9)};
        },
        "the Doppler bandwidth must not exceed the PRF after presumming, but does");
    tables.push_back(step.demanding(
        range, {},
        [](const Radar& radar, const Exprs&) {
            const Expr edge = 0.886 * radar.sine(radar["doppler_bandwidth"] / 2);
            return Exprs{either(equal(radar["beamwidth"], 0), edge < radar["beamwidth"])};
        },
        "the Doppler bandwidth must lie within the antenna's main lobe, but does not"));
    tables.back() = within_zeros(step, tables.back());
    std::vector stages{factor_stage<AzimuthCompression>(header(), "range", tables),
                       inverse_fourier({"line"})};
    const Index all = step.axis("doppler").size;
    if (const Index lines = step.count("lines", all, 1); lines != all)
        stages.push_back(resized({"line", lines}));
    // The transforms have spread any sample that is not finite over the whole image.
    return along_lines("AzimuthCompression", step.samples(), "doppler", stages,
                       "the echoes are not all finite, or are so large that they overflow.");
}

const Registration all[] = {
    register_step("RadarChirpScaling", "Gives every range the migration of mid-swath", {"samples"},
                  geometry_and({"chirp_rate"}), {}, scale_chirps),
    register_step("RadarRangeCompression", "Compresses the chirps and removes the migration",
                  {"samples"}, geometry_and({"chirp_rate", "pulse_length", "window"}),
                  {"length", "keeps_guard"}, compress_range),
    register_step("RadarResidualPhase", "Removes the phase that chirp scaling leaves", {"samples"},
                  geometry_and({"chirp_rate"}), {}, remove_residual_phase),
    register_step("RadarAzimuthCompression", "The focused image", {"samples"},
                  geometry_and({"doppler_bandwidth", "beamwidth", "window"}), {"lines", "zeros"},
                  compress_azimuth),
};

}  // namespace
}  // namespace gna::radar
