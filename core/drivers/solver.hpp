#pragma once

#include "core/compiler/executor.hpp"
#include "core/drivers/problems.hpp"
#include "cugna/device.hpp"

namespace gna {

/// Runs a compiled objective on a block of tasks, for one thread. A slot whose task has ended takes
/// the next, in the order of the slots, so a run repeats to the bit. On the GPU the steps are taken
/// there too, and the host only watches flags.
class Solver {
   public:
    /// The arrays that the objective reads besides the slots' points and entries.
    struct Sources {
        std::vector<const void*> inputs;
        std::vector<const void*> constants;
    };
    /// Takes the number of tasks that have surely ended, and the first slot's statistic.
    using OnStep = std::function<void(Index, double)>;

    Solver(std::shared_ptr<const Schedule> objective, Index slots, int elements, int axes);

    /// Returns the tasks' reports, on the host. On the GPU, it leaves the last tasks `running` if
    /// no more than `few` are left for several steps: a solver with that many slots is faster.
    double* minimise(const newton::Settings& settings, const Problems::Block& block,
                     const Sources& sources, const OnStep& on_step, Index few);

    /// Calls `take(task, matrix)` with the curvature at each task's start.
    void matrices(const newton::Settings& settings, const Problems::Block& block,
                  const Sources& sources, const std::function<void(Index, const double*)>& take);

   private:
    newton::Memory slots_on(Device device);
    void evaluate(const Sources& sources);

    /// Each begins, if `memory` has no values yet, or else advances every slot. Gives the first
    /// one's statistic, or nothing once all tasks have ended.
    std::optional<double> step_on_cpu(const newton::Settings& settings,
                                      const newton::Memory& memory);
    std::optional<double> step_on_gpu(const newton::Settings& settings,
                                      const newton::Memory& memory);

    Device device_;
    Executor executor_;
    Index slots_;
    int elements_;
    int axes_;
    Index entries_apart_;
    Index tasks_ = 0;
    Index begun_ = 0;
    Index working_ = 0;  ///< slots, on the GPU
    std::optional<GpuArray> setup_;
    std::optional<GpuArray> reports_;
    GpuArray assigned_;
    GpuArray trials_;
    GpuArray entries_;
    GpuArray work_;
    std::optional<Kernel> advance_;
    std::optional<Kernel> refill_;
    std::optional<Flags> flags_;
};

}  // namespace gna
