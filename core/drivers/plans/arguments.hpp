#pragma once

#include "core/compiler/passes/magnitudes.hpp"
#include "core/graph/source.hpp"

namespace gna {

/// For one of the sources that a plan varies: plain values, with the last axis running fastest, or
/// an output, which may add batch axes. With neither, the source's own value.
struct PlanArgument {
    std::optional<std::span<const double>> values = {};
    Output output = {};
    std::optional<std::span<const float>> float32_values = {};
};

/// Those of one call. Either list may end early.
struct PlanArguments {
    const std::vector<PlanArgument>& general;

    /// A cheaper way to give single numbers. NaN leaves it to the list above.
    std::span<const double> numbers = {};

    PlanArgument operator[](std::size_t k) const;
};

/// Brings the arguments for one input of a compiled plan to its device, and checks them.
class PlanInput {
   public:
    /// For one of `sources`.
    PlanInput(const Outputs& sources, std::size_t k);

    /// For several that are single numbers, which become the elements of an array of this type.
    PlanInput(const Outputs& sources, const std::vector<std::size_t>& members, const Type& type);

    /// What holds the numbers of several.
    const Output& array() const { return values_; }

    /// It is valid until the next call, or until the arguments change.
    const void* load(const PlanArguments& arguments, Device device);

    /// Of what was loaded last, as in `sampled_magnitude`.
    double magnitude(const PlanArguments& arguments);

   private:
    struct Member {
        std::size_t position;
        Output source;
        double lower = 0;  ///< between these, a value needs no further check
        double upper = 0;
    };

    const void* load_numbers(const PlanArguments& arguments, Device device);

    std::vector<Member> members_;
    std::vector<double> numbers_;
    Output values_;    ///< a variable that holds plain arguments
    GpuArray upload_;  ///< for large ones, which skip the variable
    WatchedMagnitude magnitude_;
};

}  // namespace gna
