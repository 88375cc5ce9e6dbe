#pragma once

#include "core/drivers/fit/problems.hpp"
#include "core/drivers/objective/objective.hpp"
#include "core/drivers/search/solver.hpp"

namespace gna {

/// As many slots as fill the device, judged by a `sample` that has `slots`. More would only
/// lengthen the wait for a block's last tasks.
Index most_slots(const Schedule& sample, Index slots, const newton::Settings& settings);

/// An objective with a solver for each thread, which share out blocks of problems.
struct Slots {
    using Work = std::function<void(Solver&, Problems::Block&, const Solver::Sources&, Index first,
                                    bool calling_thread)>;

    Objective objective;
    Index slots;
    newton::Settings settings;
    std::vector<std::unique_ptr<Solver>> solvers = {};
    std::unique_ptr<SharedStarts> shared_starts = {};  ///< in their place, for that form

    void add_solver();

    /// It does not depend on the number of threads, so neither does any result.
    Index block_length(const Problems& problems) const;

    void each_block(const Problems& problems, const Work& work);
};

}  // namespace gna
