#pragma once

#include "core/shapes/formula/loop.hpp"

namespace gna {

/// Like `prepare`, but a subexpression that depends on fewer axes than what uses it is computed
/// beforehand, over those axes alone.
std::unique_ptr<Call> prepare_in_stages(const Nest& nest, Device device);

}  // namespace gna
