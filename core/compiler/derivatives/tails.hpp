#pragma once

#include "core/compiler/derivatives/choices.hpp"

namespace gna {

/// For a logarithm, a root or a power of y = c exp(u), or of a sum of such terms: the same as a
/// formula in c and u. In a far tail 1 / y overflows and dy underflows, while du does neither.
std::optional<Differentiated> as_function_of_tail(const Node& node,
                                                  const DependentSubgraph& subgraph);

}  // namespace gna
