#pragma once

#include "core/compiler/schedule/executor.hpp"
#include "core/drivers/search/tasks.hpp"

namespace gna {

/// The first evaluation of each task, on the GPU. Task k has the row `places[k]` of the others.
struct FirstEvaluations {
    const long long* places = nullptr;
    const double* values = nullptr;
    const double* gradients = nullptr;
    const double* matrices = nullptr;
};

/// Toys start from one point, and differ only in their data. So the prediction and its Jacobian are
/// the same in all their first evaluations, and an objective with one point computes them once.
class SharedStarts {
   public:
    SharedStarts(std::shared_ptr<const Schedule> objective, Index slots);

    /// Valid until the next call. Nothing if too few tasks share each start.
    FirstEvaluations evaluate(const Tasks& tasks);

   private:
    std::shared_ptr<const Schedule> objective_;
    Executor executor_;
    Index slots_;
    GpuArray places_;
    GpuArray passes_;  ///< the inputs of each run: the entries along each axis, and the point
    GpuArray inputs_;
    std::array<GpuArray, 3> results_;
};

}  // namespace gna
