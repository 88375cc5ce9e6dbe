#pragma once

#include "core/shapes/formula/loop.hpp"

namespace gna {

/// Loops that together do the same, one after another. Where the formula is short, as in a product
/// of a matrix and a vector, each pass along the dimension `inner` takes several entries of another
/// (Callahan, Cocke and Kennedy 1988). What those share is then read, or added to, only once.
std::vector<Loop> unroll_and_jam(Loop loop, int inner);

}  // namespace gna
