#include "transformations/digitization/ionisation.device.hpp"
#include "transformations/digitization/ports.hpp"

namespace gna::tpc {
namespace {

constexpr const char* ionisation_header =
#include "transformations/digitization/ionisation.device.hpp.inc"
    ;

constexpr Column<float> starts[] = {numbers("x0", "step"), numbers("y0", "step"),
                                    numbers("z0", "step"), numbers("t0", "step")};
constexpr Column<float> ends[] = {numbers("x1", "step"), numbers("y1", "step"),
                                  numbers("z1", "step"), numbers("t1", "step")};
constexpr auto energy = numbers("energy", "step");
constexpr auto track = integers("track", "step");
constexpr auto step_number = integers("step_number", "step");
constexpr Column<long long> event_number{"event_number", DType::int64, "step"};
constexpr Setting energy_per_electron{"energy_per_electron", 1e-3, 1e6, " eV"};

const char* explained(int cause) {
    switch (cause) {
        case CountElectrons::bad_point:
            return "the step's coordinates and times must be finite, and at most 1e30.";
        case CountElectrons::bad_energy:
            return "the step's energy must be finite and not negative.";
        case CountElectrons::too_many:
            return "the step would free more than 1e8 electrons. Is its energy in eV?";
        default:
            return "the number of the step's event is beyond 2^55.";
    }
}

void ionise(Work& work, Wide seed, int bunch) {
    const int steps = work.rows(energy.name);
    const Span<const ClusterSize> sizes = port::sizes.in(work);
    if (sizes.size == 0) throw EvaluationError("the table of cluster sizes is empty.");
    const Span<int> event = work.scratch<int>(steps);
    work.expand(port::step_offsets.in(work), event);
    // A GPU needs many small bunches to fill its threads, and a CPU long ones for its vectors.
    if (bunch == 0) bunch = work.device() == Device::cpu ? 1024 : 24;
    const CountElectrons count{
        {starts[0].in(work), starts[1].in(work), starts[2].in(work), starts[3].in(work)},
        {ends[0].in(work), ends[1].in(work), ends[2].in(work), ends[3].in(work)},
        energy.in(work),
        track.in(work),
        step_number.in(work),
        event,
        event_number.in(work),
        energy_per_electron.checked(work),
        seed,
        bunch,
        port::deposits.out(work, steps),
        work.scratch<int>(Index{steps} + 1),
        work.scratch<int>(steps),
        {work.zeros<int>(1)}};
    work.each(steps, count);
    if (const int row = count.fault.fetch(work); row >= 0)
        throw RowError("step", row, explained(work.fetch(count.causes, row)));
    const Span<Bunch> bunches = port::bunches.out(work, work.scan(count.bunches));
    work.each(steps, ListBunches{count.deposits, count.bunches, sizes, seed, bunches});
}

const Registration ionisation(
    "TpcIonisation", "The number of electrons that each step frees, divided into bunches.",
    {"seed", "bunch"},
    [](const Attributes& attributes) {
        const Wide seed = seed_from(attributes);
        const int bunch = whole_number(attributes, "bunch", 0, 0, 1 << 30);
        return stage("TpcIonisation",
                     {port::step_offsets, starts[0], starts[1], starts[2], starts[3], ends[0],
                      ends[1], ends[2], ends[3], energy, track, step_number, event_number,
                      port::sizes, energy_per_electron},
                     {port::deposits, port::bunches},
                     device_code<CountElectrons, ListBunches>(ionisation_header) + Setting::code(),
                     [seed, bunch](Work& work) { ionise(work, seed, bunch); });
    },
    {});

}  // namespace
}  // namespace gna::tpc
