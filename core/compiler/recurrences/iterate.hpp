#pragma once

#include "core/compiler/recurrences/body.hpp"

/// A user's function as the step of a recurrence. It is called once, on stand-ins.
namespace gna {

struct Iterated {
    Outputs last;
    Outputs history;  ///< the state after each step, along the axis
};

/// Applies `step` once for each entry of the axis, to the state and to that entry of each of
/// `sliced`. It may read any other outputs too.
Iterated iterate(const std::function<Outputs(const Outputs& state, const Outputs& entries)>& step,
                 const Outputs& initial, const Axis& axis, const Outputs& sliced = {});

/// The same for a function that has been called already.
struct TracedStep {
    Axis axis;
    Outputs initial;
    Outputs sliced;
    Outputs states;   ///< stand-ins, which may have more axes than `initial`
    Outputs entries;  ///< stand-ins
    Outputs next;
};

/// One node, whose outputs are the last states or else their histories.
Outputs iterate(const TracedStep& step, bool history);

/// An argument of a traced function. Reading its values is an error.
Output stand_in(const Type& type, std::string name);

/// The other outputs that a traced function reads.
Outputs closure_of(const Outputs& results, const Outputs& stand_ins);

/// An axis for the steps of these results, unlike that of any recurrence among their nodes.
Axis axis_of_steps(const Axis& given, const Outputs& results, const Outputs& stand_ins);

/// `x`, repeated along those of the axes that it lacks.
Output repeated_along(const Output& x, const Axes& axes);

}  // namespace gna
