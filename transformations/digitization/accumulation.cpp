// The steps that take the electrons through all effects, and the ledger of what became of them.

#include <bit>

#include "transformations/digitization/accumulation.device.hpp"
#include "transformations/digitization/ports.hpp"
#include "transformations/digitization/quality.device.hpp"

namespace gna::tpc {
namespace {

constexpr const char* accumulation_header =
#include "transformations/digitization/accumulation.device.hpp.inc"
    ;

struct TransportOptions {
    Wide seed;
    bool distorted;

    explicit TransportOptions(const Attributes& attributes)
        : seed(seed_from(attributes)), distorted(flag_from(attributes, "distorted")) {}

    Ports inputs() const {
        return {port::deposits,  port::bunches,
                port::sizes,     port::drift,
                port::avalanche, Ports{port::grid, port::shifts}.only_if(distorted)};
    }

    Transport in(Work& work) const {
        return {port::deposits.in(work),
                port::bunches.in(work),
                port::sizes.in(work),
                port::drift.in(work),
                distorted ? port::grid.in(work) : Span<const Grid>(),
                distorted ? port::shifts.in(work) : Span<const Shift>(),
                port::avalanche.in(work),
                seed};
    }
};

struct Particles {
    Span<const Particle> list;
    Span<const int> of_step;
    Index slots;  ///< a guess of how many their tiles need
};

Particles number_particles(Work& work, int events) {
    const Span<const Deposit> deposits = port::deposits.in(work);
    const int steps = deposits.size;
    const KeySteps keyed{deposits, work.scratch<Wide>(steps), work.zeros<Wide>(1),
                         work.scratch<int>(steps)};
    work.each(steps, keyed);
    work.sort(
        keyed.keys, keyed.order,
        32 + static_cast<int>(std::bit_width(static_cast<unsigned>(std::max(events - 1, 0)))));
    const MarkParticles marked{keyed.keys, keyed.weight, work.scratch<int>(Index{steps} + 1),
                               work.zeros<int>(1)};
    work.each(steps, marked);
    const NumberParticles numbered{deposits,
                                   port::step_offsets.in(work),
                                   keyed.order,
                                   marked.before,
                                   work.scratch<int>(steps),
                                   work.scratch<Particle>(work.scan(marked.before))};
    work.each(steps, numbered);
    return {numbered.particles, numbered.particle_of, work.fetch(marked.slots, 0) + 256};
}

/// A table that fills up is given up for a larger one. The electrons are then the same again.
Tiles collect(Work& work, Collect all, Index slots) {
    for (;; slots *= 3) {
        all.tiles = {work.zeros<Wide>(slots), work.zeros<Wide>(slots * Tile::cells),
                     work.zeros<int>(1)};
        work.clear(all.tallies);
        work.each(all.transport.bunches.size, all);
        if (!work.fetch(all.tiles.full, 0)) return all.tiles;
    }
}

void accumulate(Work& work, const TransportOptions& options, int bins) {
    const int events = checked_events(port::step_offsets.in(work));
    const PadPlane plane{port::response.in(work), port::rows.in(work), port::guide.in(work),
                         port::sectors.in(work), bins};
    const WidestRow widest{plane.rows, work.zeros<int>(1)};
    work.each(plane.rows.size, widest);
    const Particles particles = number_particles(work, events);
    const int pads = work.fetch(widest.pads, 0);
    const int sectors = 2 * plane.sectors.size;
    if (pads > 1024) throw EvaluationError("a row has at most 1024 pads.");
    const double keys = 1.0 * particles.list.size * sectors * plane.rows.size * pads * bins;
    if (keys >= 0x1p63)
        throw EvaluationError(
            "the chunk has too many tracks. Stream the events, in smaller chunks.");

    const Span<Tally> tallies = port::tally.out(work, events);
    const Tiles tiles =
        collect(work, {options.in(work), plane, particles.of_step, {}, tallies}, particles.slots);

    const Span<int> offsets = work.scratch<int>(tiles.keys.size + 1);
    work.each(tiles.keys.size, CountCharges{tiles, particles.list, offsets, tallies});
    const int count = work.scan(offsets);
    const KeyCharges keyed{tiles,
                           particles.list,
                           offsets,
                           sectors,
                           plane.rows.size,
                           pads,
                           bins,
                           work.scratch<Wide>(count),
                           work.scratch<int>(count)};
    work.each(tiles.keys.size, keyed);
    work.sort(keyed.keys, keyed.places, static_cast<int>(std::bit_width(static_cast<Wide>(keys))));
    const Span<long long> cells = port::charge_cell.out(work, count);
    work.each(count, ListCharges{tiles, particles.list, keyed.places, cells,
                                 port::charge_units.out(work, count),
                                 port::charge_track.out(work, count)});
    work.each(events + 1, ChargesOfEvents{cells, port::charge_offsets.out(work, events + 1)});
}

const Registration accumulation(
    "TpcAccumulation", "The charge that each track leaves in each pad and time bin.",
    {"seed", "distorted", "bins"},
    [](const Attributes& attributes) {
        const TransportOptions options(attributes);
        const int bins = bins_from(attributes);
        return stage(
            "TpcAccumulation",
            {port::step_offsets, options.inputs(), port::response, port::rows, port::guide,
             port::sectors},
            {port::charge_offsets, port::charge_cell, port::charge_units, port::charge_track,
             port::tally},
            device_code<KeySteps, MarkParticles, NumberParticles, WidestRow, Collect, CountCharges,
                        KeyCharges, ListCharges, ChargesOfEvents>(accumulation_header),
            [options, bins](Work& work) { accumulate(work, options, bins); });
    },
    {});

constexpr const char* quality_header =
#include "transformations/digitization/quality.device.hpp.inc"
    ;

constexpr Column<long long> electrons(const char* name) { return {name, DType::int64, "event"}; }
constexpr Column<double> event_charge(const char* name) { return {name, DType::float64, "event"}; }

void write_ledger(Work& work) {
    const int events = work.rows(port::tally.name);
    const auto count = [&](const char* name) { return electrons(name).out(work, events); };
    const auto sum = [&](const char* name) { return event_charge(name).out(work, events); };
    // The electronics check the gain too, but a ledger may be read without them.
    work.each(events,
              WriteLedger{port::tally.in(work), setting::gain.checked(work), count("created"),
                          count("outside"), count("attached"), count("late"), count("arrived"),
                          sum("amplified"), sum("collected"), sum("missed")});
}

const Registration ledger(
    "TpcLedger", "What became of each event's electrons, and of their charge.", {},
    [](const Attributes& /*none*/) {
        return stage("TpcLedger", {port::tally, setting::gain},
                     {electrons("created"), electrons("outside"), electrons("attached"),
                      electrons("late"), electrons("arrived"), event_charge("amplified"),
                      event_charge("collected"), event_charge("missed")},
                     device_code<WriteLedger>(quality_header) + Setting::code(), write_ledger);
    },
    {});

constexpr Column<double> edges{"edges", DType::float64, "edge"};

void fill(Work& work, const TransportOptions& options, int quantity) {
    const Span<double> result = work.output<double>("counts", 1);
    const FillElectrons all{options.in(work), setting::gain.checked(work), edges.in(work), quantity,
                            work.zeros<Wide>(result.size)};
    work.each(all.transport.bunches.size, all);
    work.each(result.size, WriteCounts{all.counts, result});
}

const Registration histogram(
    "TpcElectronHistogram",
    "A histogram of the electrons at one stage, which are made again for it.",
    {"seed", "distorted", "quantity", "bins"},
    [](const Attributes& attributes) {
        const TransportOptions options(attributes);
        const int quantity = whole_number(attributes, "quantity", 0, 0, FillElectrons::gain);
        const Axis bins =
            attributes.has("bins") ? attributes.get<Axis>("bins") : Axis::labelled("bin", {"all"});
        return step({"TpcElectronHistogram",
                     Ports{options.inputs(), setting::gain, edges}.list,
                     {{"counts", DType::float64, "", {}, {bins}}},
                     device_code<FillElectrons, WriteCounts>(quality_header) + Setting::code(),
                     [options, quantity](Work& work) { fill(work, options, quantity); }});
    },
    {});

}  // namespace
}  // namespace gna::tpc
