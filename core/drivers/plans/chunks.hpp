#pragma once

#include "core/compiler/passes/magnitudes.hpp"
#include "core/compiler/passes/range_guard.hpp"
#include "core/compiler/schedule/executor.hpp"
#include "core/shapes/arrays/require.hpp"

namespace gna {

/// The working memory to aim for: a core's share of the cache, or a part of the GPU's memory.
Index working_budget(Device device);

/// Calls `task(chunk, worker)` for each chunk, once `add_worker` has brought `workers` up to the
/// threads that can share this schedule. Worker 0 is the calling thread.
void for_each_chunk(const Schedule& schedule, Index chunks, std::size_t workers,
                    const std::function<void()>& add_worker,
                    const std::function<void(Index chunk, int worker)>& task);

/// The axes that outputs share with `vary`, along which a plan may be cut into chunks.
Names axes_to_cut(const Outputs& outputs, const Outputs& vary);

/// A compiled plan that is fed in chunks along the axes that pass through it, if it would
/// otherwise need more than the working budget. On the CPU, threads take a chunk each.
class ChunkedPlan {
   public:
    /// If the outputs were rerolled: the same from `vary`, by the nodes that the user has wired.
    using AsWritten = std::function<Outputs()>;

    ChunkedPlan(Outputs outputs, Outputs vary, FoldOptions options, AsWritten as_written = {});
    ~ChunkedPlan();

    Device device() const { return options_.device; }

    /// For each of `vary`, the magnitude (see `sampled_magnitude`) of what is given for it.
    using Magnitudes = std::function<double(std::size_t)>;

    /// Memory on `device()`, in the types of `vary` and of `outputs`. Results that are not all
    /// finite are computed again by a careful plan. So are those of inputs whose magnitudes are far
    /// from the ones that were planned for. Returns whether that left a NaN.
    bool run(const std::vector<const void*>& inputs, const std::vector<void*>& results,
             const Magnitudes& magnitudes = {});

    /// Give the buffers back until the next run.
    void release();

    std::string explain() const;

   private:
    struct Worker;

    Axes divisible_axes() const;
    void compile_within_budget(bool assumes);
    void compile_for(const Axes& chunk);
    Index working_bytes() const;
    void choose_finders();
    void drop_failed_assumptions();
    bool in_range(const Magnitudes& magnitudes);
    ChunkedPlan& careful();
    void run_chunk(Index index, Worker& worker, const std::vector<const void*>& inputs,
                   const std::vector<const void*>& constants, const std::vector<void*>& results);

    Outputs outputs_;
    Outputs vary_;
    FoldOptions options_;
    AsWritten as_written_;
    Outputs fed_;     ///< `vary_`, then the fixed arrays that are divided too
    Outputs inputs_;  ///< of the schedule, one for each of `fed_`
    Axes whole_;      ///< the axes that are divided
    Axes chunk_;
    Index chunks_ = 1;
    bool retries_errors_ = false;  ///< whether a careful plan must confirm them
    /// Of the faster forms. Once they have failed it is empty, and the plan does without such
    /// forms.
    std::optional<Assumptions> assumptions_;
    RangeGuard guard_;
    std::vector<std::pair<std::size_t, WatchedMagnitude>>
        watched_;  ///< by leaf, with its place in `fed_`
    std::shared_ptr<const Schedule> schedule_;
    std::vector<std::unique_ptr<Worker>> workers_;
    std::vector<std::unique_ptr<Finder>> finders_;
    std::unique_ptr<ChunkedPlan> careful_;
};

}  // namespace gna
