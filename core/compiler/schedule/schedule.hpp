#pragma once

#include <functional>

#include "core/compiler/passes/fold.hpp"
#include "core/graph/node.hpp"

namespace gna {

/// The part of a graph between some sources and some outputs as a flat list of steps, with a place
/// in one block of memory for each intermediate array.
class Schedule {
   public:
    struct Slot {
        enum class Kind : std::uint8_t { input, constant, buffer };

        Kind kind;
        int index;

        bool operator==(const Slot&) const = default;
    };
    struct Step {
        std::shared_ptr<Node> node;  ///< gives the name and the function
        TransformationPtr transformation;
        Signature signature;
        std::vector<Slot> inputs;
        std::vector<Slot> outputs;

        /// Neighbours in one wave neither depend on each other nor share a buffer.
        std::size_t wave = 0;
    };

    /// One step for each node that depends on `vary`, or on the constants `reread`. The first
    /// `early_results` are as in `FoldOptions`.
    Schedule(const Outputs& outputs, const Outputs& vary, Device device, const Outputs& reread = {},
             std::size_t early_results = 0);

    Device device() const { return device_; }
    const std::vector<Step>& steps() const { return steps_; }
    const std::vector<Slot>& results() const { return results_; }
    const Type& result_type(std::size_t k) const { return outputs_[k].type(); }

    /// The first so many steps give the first `results`.
    std::size_t steps_for(std::size_t results) const;

    double flops() const { return flops_of(steps_.size()); }
    double flops_of(std::size_t first_steps) const;
    Index bytes() const { return bytes_; }
    /// What it would take if steps shared buffers, as they do once memory matters.
    Index least_bytes() const { return least_bytes_; }
    Index offset(int buffer) const { return offsets_[buffer]; }

    const Outputs& fixed_arrays() const { return constants_; }

    /// Brings the fixed arrays up to date, and gives their memory on the schedule's device.
    std::vector<const void*> constants() const;

    /// The steps as a table, with their operations and bytes.
    std::string explain() const;

   private:
    class Builder;
    void arrange_in_waves(const std::vector<Index>& sizes);
    void place_buffers(const std::vector<Index>& sizes);

    Outputs outputs_;
    Device device_;
    std::vector<Step> steps_;
    std::vector<Slot> results_;
    Outputs constants_;
    std::vector<Index> offsets_;
    Index bytes_ = 0;
    Index least_bytes_ = 0;
};

/// The GPU if any node between `vary` and `outputs` runs there.
Device device_between(const Outputs& outputs, const Outputs& vary);

/// The schedule of the graph that `run_passes` gives. `arranged` may first convert its outputs.
std::shared_ptr<const Schedule> compile(const Outputs& outputs, const Outputs& vary,
                                        const FoldOptions& options,
                                        const std::function<Output(const Output&)>& arranged = {});

}  // namespace gna
