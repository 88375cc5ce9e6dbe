#pragma once

#include "core/compiler/recurrences/body.hpp"

namespace gna {

/// A step whose graph still leads to other arrays.
struct OpenStep {
    Outputs states;
    Outputs next;

    /// The array for which each other leaf stands. The leaf is one entry of it if it has the axis
    /// of the steps.
    OutputMap outside = {};

    /// In a plan, those of the leaves that do not vary.
    std::optional<OutputSet> fixed = {};
};

struct ClosedStep {
    BodyPtr body;
    Outputs inputs;  ///< for the arguments that are no states
};

/// What does not depend on the states is hoisted out of the body: all that is the same in each
/// step, and of the rest what repays an array for all steps. The nodes are placed as
/// `current_placement()` says.
ClosedStep close_step(const OpenStep& step, const Axis& steps);

}  // namespace gna
