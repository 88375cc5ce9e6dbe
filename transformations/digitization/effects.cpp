// The stages between ionisation and accumulation, and the electronics. None holds an electron.

#include "transformations/digitization/effects.device.hpp"
#include "transformations/digitization/ports.hpp"

namespace gna::tpc {
namespace {

constexpr const char* effects_header =
#include "transformations/digitization/effects.device.hpp.inc"
    ;

template <class... Functors>
DeviceCode code() {
    return device_code<Functors...>(effects_header) + Setting::code();
}

constexpr Setting transverse{"transverse_diffusion", 0, 10, " sqrt(cm)"};
constexpr Setting longitudinal{"longitudinal_diffusion", 0, 10, " sqrt(cm)"};
constexpr Setting attachment{"attachment", 0, 1e3, " per cm"};

const Registration drift(
    "TpcDrift", "How electrons drift, diffuse and attach.", {},
    [](const Attributes& /*none*/) {
        return stage(
            "TpcDrift", {setting::length, setting::velocity, transverse, longitudinal, attachment},
            port::drift, code<DescribeDrift>(), [](Work& work) {
                work.each(
                    1, DescribeDrift{setting::length.checked(work), setting::velocity.checked(work),
                                     transverse.checked(work), longitudinal.checked(work),
                                     attachment.checked(work), port::drift.out(work, 1)});
            });
    },
    {});

constexpr Column<Displacement> displacement{"displacement", DType::float32, "grid_point", "x y z"};
constexpr Setting scale{"distortion_scale", -1e6, 1e6};

Grid grid_from(const Attributes& attributes) {
    const auto three = [&](const std::string& name, double fallback) {
        if (!attributes.has(name)) return std::vector<double>(3, fallback);
        auto values = attributes.get<std::vector<double>>(name);
        if (values.size() != 3) throw WiringError(name + " needs a number for each of x, y and z.");
        return values;
    };
    const auto low = three("low", 0);
    const auto high = three("high", 1);
    const auto points = three("points", 2);
    Grid grid{};
    for (int k = 0; k < 3; ++k) {
        if (!(points[k] >= 2 && points[k] <= 1024 && points[k] == floor(points[k])))
            throw WiringError("a grid needs from 2 to 1024 points along each axis.");
        if (!(low[k] >= -1e6 && high[k] <= 1e6 && high[k] - low[k] >= 1e-3))
            throw WiringError("a grid's coordinates must rise, and lie within 1e6 cm.");
        grid.low[k] = single(low[k]);
        grid.inverse_spacing[k] = single((points[k] - 1) / (high[k] - low[k]));
        grid.points[k] = single(points[k]);
    }
    return grid;
}

void distort(Work& work, const Grid& grid) {
    const int points = work.rows(displacement.name);
    if (points != static_cast<double>(grid.points[0]) * grid.points[1] * grid.points[2])
        throw EvaluationError(text(points, " displacements do not fill the grid."));
    const ScaleShifts scaled{displacement.in(work),
                             scale.checked(work),
                             port::shifts.out(work, points),
                             {work.zeros<int>(1)}};
    work.each(points, scaled);
    work.each(1, StoreGrid{grid, port::grid.out(work, 1)});
    if (const int row = scaled.fault.fetch(work); row >= 0)
        throw RowError("grid_point", row, "a displacement must be finite, and under 1e4 cm.");
}

const Registration distortion(
    "TpcDistortion", "A scaled map of displacements, on a regular grid.", {"low", "high", "points"},
    [](const Attributes& attributes) {
        return stage("TpcDistortion", {displacement, scale}, {port::grid, port::shifts},
                     code<ScaleShifts, StoreGrid>(),
                     [grid = grid_from(attributes)](Work& work) { distort(work, grid); });
    },
    {});

constexpr Setting theta{"polya_theta", 0, 1e3};

const Registration gain("TpcGain", "How the charge of an avalanche varies about its mean.",
                        {"fixed"},
                        [](const Attributes& attributes) {
                            return stage(
                                "TpcGain", theta, port::avalanche, code<DescribeAvalanche>(),
                                [fixed = flag_from(attributes, "fixed")](Work& work) {
                                    work.each(1, DescribeAvalanche{theta.checked(work), fixed,
                                                                   port::avalanche.out(work, 1)});
                                });
                        },
                        {});

constexpr Setting width{"pad_response_width", 1e-4, 5, " cm"};

void respond(Work& work) {
    constexpr int guide_entries = 4096;
    const DescribeResponse describe{
        width.checked(work),         setting::bin_width.checked(work),
        port::rows.in(work),         port::sectors.in(work),
        port::response.out(work, 1), port::guide.out(work, guide_entries)};
    if (describe.rows.size < 1 || describe.rows.size > 255 || describe.sectors.size < 1 ||
        describe.sectors.size > 64)
        throw EvaluationError("it takes from 1 to 255 rows, and from 1 to 64 sectors a side.");
    work.each(guide_entries, describe);
}

const Registration pad_response(
    "TpcPadResponse", "How an avalanche is shared among pads and put into a time bin.", {},
    [](const Attributes& /*none*/) {
        return stage("TpcPadResponse", {port::rows, port::sectors, width, setting::bin_width},
                     {port::response, port::guide}, code<DescribeResponse>(), respond);
    },
    {});

constexpr Setting shaping_time{"shaping_time", 1e-3, 1e6, " ns"};
constexpr Setting conversion{"electrons_per_count", 1e-6, 1e12};
constexpr Setting threshold{"threshold", 0, 1 << 24, " counts"};
constexpr Setting saturation{"saturation", 1, 1 << 24, " counts"};

void describe_electronics(Work& work, bool raw) {
    const DescribeElectronics describe{setting::gain.checked(work),
                                       setting::bin_width.checked(work),
                                       shaping_time.checked(work),
                                       conversion.checked(work),
                                       threshold.checked(work),
                                       saturation.checked(work),
                                       raw,
                                       port::electronics.out(work, 1),
                                       port::pulse.out(work, max_reach + 1),
                                       work.scratch<int>(1)};
    work.each(max_reach + 1, describe);
    if (work.fetch(describe.too_long, 0))
        throw EvaluationError("shaping_time must be at most 18 times bin_width.");
}

const Registration electronics(
    "TpcElectronics", "The pulse of one unit of charge, and what is kept of it.", {"raw"},
    [](const Attributes& attributes) {
        return stage(
            "TpcElectronics",
            {setting::gain, setting::bin_width, shaping_time, conversion, threshold, saturation},
            {port::electronics, port::pulse}, code<DescribeElectronics>(),
            [raw = flag_from(attributes, "raw")](Work& work) { describe_electronics(work, raw); });
    },
    {});

}  // namespace
}  // namespace gna::tpc
