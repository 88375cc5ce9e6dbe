#pragma once

#include <functional>
#include <unordered_map>

#include "core/graph/output.hpp"

/// What a transformation is told when it is asked for a faster form (`Transformation::specialise`).
namespace gna {

/// How far a faster form may differ from the formula that was written.
enum class Accuracy : std::uint8_t {
    as_written,  ///< not in a bit: the plan is careful, or a comparison or a root follows
    relative,    ///< by the rounding of each value and of each of its derivatives
    absolute,    ///< by the rounding of the value's largest terms, which is enough for a search
};

/// What faster forms assume of the present values of fixed arrays. Whoever runs such a form asks
/// `hold` first, since a parameter behind those arrays may have been set.
class Assumptions {
   public:
    /// Arrays along `batch` are fixed within a problem, but differ from problem to problem.
    explicit Assumptions(Names batch = {}) : batch_(std::move(batch)) {}

    /// Whether an array that does not vary has the same values in every run.
    bool can_cover(const Output& fixed) const;

    /// What `derive` gave when it was first called for this array, so that its readers share that.
    const Outputs& derived_from(const Output& fixed, const std::function<Outputs()>& derive);

    /// `violations` is a fixed single number, which is 0 while the assumption holds.
    void add(const Output& violations);

    bool hold() const;

   private:
    Names batch_;
    std::unordered_map<Output, Outputs> derived_;
    Outputs violations_;
};

/// A node, of which some inputs vary between the runs of a plan and the others are fixed.
struct Specialisation {
    const Outputs& inputs;
    std::vector<bool> varies;
    Accuracy accuracy = Accuracy::relative;

    /// How often the plan is expected to run for one set of fixed values.
    double runs = 1;

    /// Null if nobody would check them. The form must then hold for any values of its inputs.
    Assumptions* assumptions = nullptr;

    /// Whether a NaN that the form lets in, as 0 times infinity, would reach the plan's results, so
    /// that a careful plan takes over. A comparison on the way would hide it.
    bool nan_shows = true;

    /// Whether the form is yet to be differentiated. The node is then asked again afterwards.
    bool before_derivatives = false;
};

}  // namespace gna
