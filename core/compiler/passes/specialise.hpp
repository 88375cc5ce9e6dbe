#pragma once

#include "core/graph/specialisation.hpp"
#include "core/shapes/machine.hpp"

namespace gna {

/// What every node is told; see `Specialisation`.
struct SpecialiseOptions {
    Accuracy accuracy = Accuracy::relative;
    Assumptions* assumptions = nullptr;
    double runs = machine::runs::plan;
    bool before_derivatives = false;
};

/// The same outputs, with each node that depends on `vary` in the faster form that its
/// transformation offers, if any.
Outputs specialise(const Outputs& outputs, const Outputs& vary,
                   const SpecialiseOptions& options = {});

}  // namespace gna
