#pragma once

#include <algorithm>

#include "core/shapes/formula/loop.hpp"

namespace gna {

/// A loop whose first dimension counts steps, which are taken in order and hand values on. It has
/// at least one more dimension. Sizes may be below 2, and nothing is summed.
struct CarriedLoop {
    /// For k below `states`, load k is read only before the first step. Each later step gets the
    /// value of store k in its place, which is written only after the last.
    Loop loop;
    std::size_t states;
    bool reversed;

    /// Whether all steps are alike, so that the rest can be left out once one changes nothing.
    bool may_settle() const {
        return std::ranges::none_of(loop.accesses(),
                                    [](const Loop::Access* access) { return access->strides[0]; });
    }
};

std::unique_ptr<Call> prepare_cpu(const CarriedLoop& carried);
std::unique_ptr<Call> prepare_gpu(const CarriedLoop& carried);

}  // namespace gna
