#pragma once

#include "core/shapes/arrays/blocks.hpp"

namespace gna {

struct Jacobian {
    Output output;  ///< null if it is 0
    Run run;        ///< where its directions lie among all the elements
};

/// Over the shortest stretch of variables that holds all those that the prediction depends on.
Jacobian jacobian_of(const Output& prediction, const Outputs& variables);

}  // namespace gna
