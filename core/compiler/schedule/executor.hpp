#pragma once

#include "core/compiler/schedule/schedule.hpp"
#include "core/shapes/gpu/launch.hpp"

namespace gna {

/// A schedule with its functions prepared and its own buffers, for one thread. On the GPU, a run
/// on the same memory as the last is replayed as one CUDA graph.
class Executor {
   public:
    explicit Executor(std::shared_ptr<const Schedule> schedule);

    /// The inputs, in the order and the types of the schedule's sources, and its `constants()`.
    /// On the GPU this only launches: call `check` before relying on the results.
    /// A result for which `places` has memory of its type is written there, if a step writes it.
    void run(const std::vector<const void*>& inputs, const std::vector<const void*>& constants,
             const std::vector<void*>& places = {});

    /// A run on the CPU in two parts: its first steps, and then, if they are wanted, the others.
    void begin(const std::vector<const void*>& inputs, const std::vector<const void*>& constants,
               std::size_t steps);
    void finish();

    void check() { check_first(steps_.size()); }

    /// On the schedule's device, until the next run.
    const void* result(std::size_t k) const { return address(schedule_->results()[k]); }

    /// How many calls its steps come to, once like ones are merged.
    std::size_t launches() const { return groups_.size(); }

    /// Give the buffers back until the next run.
    void release();

   private:
    struct Prepared {
        std::unique_ptr<Call> call;
        std::vector<const void*> inputs = {};
        std::vector<void*> outputs = {};
    };

    const void* address(Schedule::Slot slot) const;
    void group_steps();
    void bind();
    void bind_to(const std::vector<const void*>& inputs, const std::vector<const void*>& constants,
                 const std::vector<void*>& places);
    void run_group(CallGroup& group);

    void record_steps();
    void check_first(std::size_t count);

    std::shared_ptr<const Schedule> schedule_;
    std::vector<Prepared> steps_;
    std::vector<CallGroup> groups_;

    /// For each wave, its branches; for each branch, its groups.
    std::vector<std::vector<std::vector<std::size_t>>> waves_;
    bool capturable_;
    std::size_t next_group_ = 0;  ///< of a run that has begun
    bool warm_ = false;           ///< has run on the memory that is bound
    std::vector<const void*> inputs_;
    std::vector<const void*> constants_;
    std::vector<void*> places_;
    std::map<int, void*> moved_;  ///< the buffers that lie at one of `places_`
    std::shared_ptr<void> buffers_;
    std::optional<CapturedGraph> graph_;
};

}  // namespace gna
