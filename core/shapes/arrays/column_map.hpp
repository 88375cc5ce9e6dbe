#pragma once

#include "core/shapes/arrays/map.hpp"

namespace gna {

/// A map with inputs that are integers or have an open axis, in the precision of the scope. Beside
/// an open axis, each input has the same axes or is a single number.
Outputs map_columns(const Map& map, const Outputs& inputs);

}  // namespace gna
