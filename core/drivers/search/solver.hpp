#pragma once

#include "core/compiler/schedule/executor.hpp"
#include "core/drivers/search/curvature_reuse.hpp"
#include "core/drivers/search/host_matrices.hpp"
#include "core/drivers/search/shared_starts.hpp"
#include "cugna/device.hpp"

namespace gna {

/// Runs a compiled objective on a block of tasks, for one thread. A slot whose task has ended takes
/// the next, in the order of the slots, so a run repeats to the bit. On the GPU the steps are taken
/// there too, and the host only watches flags, unless there is one slot or the matrix is sparse.
class Solver {
   public:
    /// The arrays that the objective reads besides the slots' points and entries.
    struct Sources {
        std::vector<const void*> inputs;
        std::vector<const void*> constants;
    };
    /// Takes the number of tasks that have surely ended, and the first slot's statistic.
    using OnStep = std::function<void(Index, double)>;

    /// Of the settings, only the sizes count.
    Solver(std::shared_ptr<const Schedule> objective, Index slots,
           const newton::Settings& settings);

    /// The reports are on the host. On the GPU, it leaves the last tasks `running` if no more than
    /// `few` are left for several steps: a solver with that many slots is faster.
    Reports minimise(const Tasks& tasks, const Sources& sources, const OnStep& on_step = {},
                     Index few = 0, const FirstEvaluations& first = {});

    /// Keeps the last reports from being overwritten, until it is called again.
    void set_aside() { std::swap(reports_, aside_); }

    /// With `in_parallel`, several threads may call `take` at once.
    void evaluate(const Tasks& tasks, const Sources& sources, const OnDerivatives& take,
                  Wanted wanted = Wanted::curvature, bool in_parallel = false);

   private:
    newton::Memory slots_on(Device device);
    /// On the CPU, `executor_.finish()` then adds a curvature that was not wanted.
    void run(const Sources& sources, Wanted wanted);

    /// The values, the gradients and the matrices of the last run.
    std::array<const double*, 3> results_in_place() const;
    std::array<const double*, 3> results_on_host(Index slots, Wanted wanted);
    /// One of them, valid for the first so many slots.
    const double* on_host(std::size_t k, Index slots);

    /// Says that the host is about to change what the objective has read on the GPU.
    void touch_inputs();

    /// Each begins, if `memory` has no values yet, or else advances every slot. Gives the first
    /// one's statistic, or nothing once all tasks have ended.
    std::optional<double> step_on_cpu(const newton::Settings& settings,
                                      const newton::Memory& memory);
    std::optional<double> step_on_gpu(const newton::Settings& settings,
                                      const newton::Memory& memory, const FirstEvaluations& first);
    void advance_on_gpu(const newton::Settings& settings, const newton::Memory& memory,
                        const long long* places);

    /// One step of a slot's search on the host.
    template <class Team>
    newton::Progress advance(const newton::Settings& settings, const newton::Memory& memory,
                             Index slot);

    Device device_;
    Device searching_on_;
    std::size_t gradient_steps_;
    /// In gradients, what a lone search spares by keeping its matrix. 0 if too little.
    double matrix_cost_;
    newton::MatrixAge age_;
    int earlier_evaluations_ = 0;  ///< of the present task, if it had to begin again
    Executor executor_;
    Index slots_;
    int elements_;
    Index matrix_size_;
    int axes_;
    int extras_size_;
    Index entries_apart_;
    Index tasks_ = 0;
    Index begun_ = 0;
    Index working_ = 0;  ///< slots, on the GPU
    GpuArray setup_;
    GpuArray reports_;
    GpuArray aside_;
    GpuArray assigned_;
    GpuArray trials_;
    GpuArray entries_;
    GpuArray extras_;
    GpuArray work_;
    std::deque<newton::LargeMatrix> large_;
    std::vector<newton::LargeMatrix*> large_by_slot_;
    std::array<std::vector<double>, 3> downloads_;
    std::optional<Kernel> advance_;
    std::optional<Kernel> refill_;
    std::optional<Flags> flags_;
};

}  // namespace gna
