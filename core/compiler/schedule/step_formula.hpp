#pragma once

#include "core/compiler/recurrences/recurrence.hpp"
#include "core/shapes/formula/carried_loop.hpp"

namespace gna {

/// The whole recurrence as one loop, if its step is a scalar formula once the short axes whose
/// entries it mixes are written out: the parts of complex numbers, say, or a 2 x 2 matrix.
std::optional<CarriedLoop> as_carried_loop(const Recurrence& recurrence,
                                           const Signature& signature);

}  // namespace gna
