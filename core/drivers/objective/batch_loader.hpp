#pragma once

#include "core/drivers/plans/chunks.hpp"

namespace gna {

/// Arrays that are fixed in a fit but differ from problem to problem, such as toys, can be too
/// large to hold. A loader computes them for one stretch of problems at a time.
class BatchLoader {
   public:
    static constexpr const char* axis_name = "#problem";

    /// Takes those of `arrays` that are large and can be computed entry by entry.
    BatchLoader(const Outputs& arrays, const Axes& batch, Device device);

    /// What it took, and for each the placeholder that has `axis_name` for the batch's axes.
    const Outputs& arrays() const { return arrays_; }
    const Outputs& stretches() const { return stretches_; }
    Index length() const { return length_; }

    /// `position(k, axis)` is that of the stretch's problem k. Returns the memory of `stretches()`.
    std::vector<const void*> load(const std::function<double(Index, std::size_t)>& position);

   private:
    Device device_;
    Outputs arrays_;
    Outputs stretches_;
    Index length_ = 0;
    std::optional<ChunkedPlan> plan_;
    std::vector<GpuArray> positions_;
    std::vector<GpuArray> results_;
};

/// `array` at one entry of each of the batch's axes that it has.
Output at_entries(Output array, const Axes& batch, const Outputs& entries);

/// A rule for rewrites that take axes away, which a transposition may name.
Outputs rename_what_remains(const Node& node, const Outputs& inputs);

}  // namespace gna
