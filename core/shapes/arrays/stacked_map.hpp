#pragma once

#include "core/shapes/arrays/map.hpp"

namespace gna {

/// A formula with a result for each entry of some new axes, the last running fastest. The results
/// share their subexpressions and go straight into one array, which has those axes last.
Output stacked_map(std::string kind, const Outputs& inputs, Axes entries,
                   const Map::Definition& definition);

}  // namespace gna
