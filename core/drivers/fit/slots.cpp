#include "core/drivers/fit/slots.hpp"

#include <algorithm>
#include <bit>

#include "core/shapes/machine.hpp"

namespace gna {

Index most_slots(const Schedule& sample, Index slots, const newton::Settings& settings) {
    // A search keeps about four copies of a sparse matrix, and two of any other large one.
    const Index apart = (settings.pattern ? 4 : 2) * MatrixLayout(settings).size();
    const Index work = newton::work_size(settings) + (settings.large ? apart : 0);
    const bool cpu = sample.device() == Device::cpu;
    const Index each = sample.least_bytes() / slots + work * size_of(DType::float64);
    const double flops = sample.flops() / static_cast<double>(slots);
    const auto filling = static_cast<Index>(
        (cpu ? machine::cpu::filling_flops : machine::gpu::filling_flops) / (flops + 1));
    const Index fitting = (cpu ? 1 : machine::plans::tolerated_budgets) *
                          working_budget(sample.device()) / std::max<Index>(each, 1);
    // A search on the host hands no last tasks on to fewer slots.
    const Index limit = cpu              ? machine::cpu::most_slots
                        : settings.large ? machine::gpu::handing_on_slots
                                         : machine::gpu::most_slots;
    const Index most = std::clamp<Index>(std::min(filling, fitting), 1, limit);
    return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(most)));
}

void Slots::add_solver() {
    solvers.push_back(std::make_unique<Solver>(objective.schedule, slots, settings));
}

Index Slots::block_length(const Problems& problems) const {
    const Index bytes =
        (newton::task_size(settings) + newton::report_size(settings)) * size_of(DType::float64);
    const Index tasks = objective.schedule->device() == Device::cuda
                            ? machine::gpu::task_bytes / bytes
                        : slots > 1 ? machine::cpu::tasks_per_slot * slots
                                    : 1;
    return std::max<Index>(tasks / problems.starts(), 1);
}

void Slots::each_block(const Problems& problems, const Work& work) {
    if (solvers.empty())
        add_solver();  // Its kernels are then compiled with those of the constants.
    Solver::Sources sources{{}, objective.schedule->constants()};
    BatchLoader* loader = objective.loader.get();
    const Index length = block_length(problems);
    const Index stretch = loader ? loader->length() : problems.size();
    for (Index origin = 0; origin < problems.size(); origin += stretch) {
        const Index count = std::min(stretch, problems.size() - origin);
        if (loader) {
            sources.inputs = loader->load([&](Index k, std::size_t axis) {
                return problems.position(origin + std::min(k, count - 1), axis);
            });
        }
        const auto task = [&](Index number, int worker) {
            if (worker == 0) poll_interrupt();
            const Index first = origin + number * length;
            Problems::Block block =
                problems.block(settings, first, std::min(length, origin + count - first),
                               loader ? std::optional(origin) : std::nullopt);
            work(*solvers[worker], block, sources, first, worker == 0);
        };
        for_each_chunk(
            *objective.schedule, (count + length - 1) / length, solvers.size(),
            [&] { add_solver(); }, task);
    }
}

}  // namespace gna
