#pragma once

#include "core/compiler/schedule/schedule.hpp"

namespace gna {

/// Steps on the CPU that run strip by strip along a long axis (strip mining). What only they read
/// exists for one strip at a time, and stays in the cache. Their sums over the axis are added up.
class Strips : public Transformation {
   public:
    /// Each part has one axis of this `size`. `inputs` and `outputs` are those of the whole.
    Strips(std::vector<Schedule::Step> parts, Index size, Index length,
           std::vector<Schedule::Slot> inputs, std::vector<Schedule::Slot> outputs);

    const std::vector<Schedule::Step>& parts() const { return parts_; }
    Index length() const { return length_; }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override;
    double flops(const Signature& signature) const override;

   private:
    class Worker;
    class Run;

    std::vector<Schedule::Step> parts_;
    Index size_;
    Index length_;  ///< of a strip
    std::vector<Schedule::Slot> input_slots_;
    std::vector<Schedule::Slot> output_slots_;
};

/// The type's first axis of this size, or null.
const Axis* axis_of_size(const Type& type, Index size);

}  // namespace gna
