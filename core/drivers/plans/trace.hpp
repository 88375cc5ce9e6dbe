#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// Evaluates lazily and says which node first made a NaN, or failing that an infinity, in a
/// statistic or its derivatives. Empty if all are finite.
std::string trace_non_finite(const Output& statistic, const Outputs& variables);

/// For derivatives that came out NaN: throws and names the node, unless `output` is not finite
/// itself.
void refuse_undefined_derivative(const Output& output, const Outputs& variables);

}  // namespace gna
