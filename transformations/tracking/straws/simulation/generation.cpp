// The event generator of a straw tracker, as a step.

#include <bit>
#include <cmath>

#include "core/shapes/columns/step.hpp"
#include "transformations/tracking/straws/simulation/generation.device.hpp"

namespace gna::generation {
namespace {

constexpr const char* generation_header =
#include "transformations/tracking/straws/simulation/generation.device.hpp.inc"
    ;

constexpr int max_columns = 512;

Settings settings_from(const Attributes& attributes) {
    const auto number = [&](const std::string& name, double low, double high) {
        const double value = attributes.has(name) ? attributes.get<double>(name) : max(low, 0.0);
        if (value >= low && value <= high) return value;
        throw WiringError(text(name, " must be from ", low, " to ", high, ", not ", value, "."));
    };
    const double radius = number("radius", 1e-6, 1e6);
    return {.seed = static_cast<unsigned long long>(number("seed", 0, 0x1p53)),
            .ideal = attributes.flag("ideal"),
            .exact_count = attributes.flag("exact_count"),
            .particles = number("particles", 0, 1e6),
            .pileup = number("pileup", 0, 1e3),
            .noise = number("noise", 0, 1e6),
            .field = number("field", -1e3, 1e3),
            .pt_low = number("pt_low", 1e-6, 1e6),
            .pt_high = number("pt_high", 1e-6, 1e6),
            .tan_lambda_low = number("tan_lambda_low", -1e3, 1e3),
            .tan_lambda_high = number("tan_lambda_high", -1e3, 1e3),
            .beam = number("beam", 0, 1e3),
            .vertex = number("vertex", 0, 1e6),
            .decays = number("decays", 0, 1),
            .secondaries = number("secondaries", 0, 1),
            .material = number("material", 0, 1),
            .resolution = number("resolution", 0, 1e6),
            .radius = radius,
            .outer = number("outer", radius, 1e9),
            .z_low = number("z_low", -1e9, 1e9),
            .z_high = number("z_high", -1e9, 1e9)};
}

Grid grid_of(Work& work, Span<const Wire> wires, const Settings& settings) {
    const double side = 2 * max(settings.radius, settings.outer / max_columns);
    const int columns = static_cast<int>(std::ceil(2 * settings.outer / side)) + 2;
    Grid grid{side, columns, work.zeros<int>(columns * columns + 1), {}};
    work.each(wires.size, ListTubes{wires, settings.radius, grid, grid.offsets});
    grid.tubes = work.scratch<int>(work.scan(grid.offsets));
    work.each(wires.size,
              ListTubes{wires, settings.radius, grid, work.zeros<int>(grid.offsets.size)});
    return grid;
}

int bits_for(int count) { return static_cast<int>(std::bit_width(static_cast<unsigned>(count))); }

void generate(Work& work, const Settings& settings) {
    const auto events = work.input<int>("events");
    const auto wires = work.input<Wire>("wires");
    if (!wires.size) throw EvaluationError("there are no wires.");
    const Index ends = Index{events.size} + 1;

    const CountSources count{settings, events, work.output<int>("pileup", events.size),
                             work.scratch<int>(events.size), work.scratch<int>(ends)};
    work.each(events.size, count);
    const int sources = work.scan(count.sources);

    FollowSources follow{settings,
                         wires,
                         grid_of(work, wires, settings),
                         events,
                         count.primaries,
                         count.sources,
                         work.scratch<int>(Index{sources} + 1),
                         work.scratch<int>(Index{sources} + 1)};
    work.each(sources, follow);
    const int hits = work.scan(follow.hit_offsets);
    follow.writes = true;
    follow.tube_bits = bits_for(wires.size);
    follow.hits = work.scratch<Hit>(hits);
    follow.labels = work.scratch<int>(hits);
    follow.keys = work.scratch<unsigned long long>(hits);
    follow.births = work.output<Birth>("particles", work.scan(follow.birth_offsets));
    work.each(sources, follow);
    work.each(ends, OffsetsOfEvents{count.sources, follow.hit_offsets,
                                    work.output<int>("hit_offsets", ends)});
    work.each(ends, OffsetsOfEvents{count.sources, follow.birth_offsets,
                                    work.output<int>("particle_offsets", ends)});

    // By tube, as a readout gives them: the order along the tracks would give the truth away.
    const auto order = work.scratch<int>(hits);
    work.enumerate(order);
    work.sort(follow.keys, order, follow.tube_bits + bits_for(events.size));
    work.each(hits, GatherHits{follow.keys, follow.tube_bits, order, follow.hits, follow.labels,
                               work.output<Hit>("hits", hits), work.output<int>("particle", hits),
                               work.output<int>("tube", hits)});
}

TransformationPtr make_generation(const Attributes& attributes) {
    return step(
        {"SimulateStraws",
         {{"events", DType::int32, "event"},
          {"wires", DType::float64, "wire", {"x", "y", "z", "dx", "dy", "dz", "half", "dead"}}},
         {{"pileup", DType::int32, "event"},
          {"hit_offsets", DType::int32, "boundary"},
          {"tube", DType::int32, "hit"},
          {"particle", DType::int32, "hit"},
          {"hits", DType::float64, "hit", {"radius", "distance", "x", "y", "z", "time"}},
          {"particle_offsets", DType::int32, "boundary"},
          {"particles",
           DType::float64,
           "particle",
           {"x", "y", "z", "cos", "sin", "tan_lambda", "curvature", "pt", "charge", "secondary"}}},
         device_code<ListTubes, CountSources, FollowSources, OffsetsOfEvents, GatherHits>(
             generation_header),
         [settings = settings_from(attributes)](Work& work) { generate(work, settings); }});
}

const Registration simulate_straws(
    "SimulateStraws", "hits and particles in a straw tracker, as a function of the event and seed",
    {"seed",   "ideal",    "exact_count", "particles",      "pileup",          "noise",
     "field",  "pt_low",   "pt_high",     "tan_lambda_low", "tan_lambda_high", "vertex",
     "decays", "material", "resolution",  "radius",         "outer",           "z_low",
     "z_high", "beam",     "secondaries"},
    make_generation, {});

}  // namespace
}  // namespace gna::generation
