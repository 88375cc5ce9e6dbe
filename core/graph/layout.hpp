#pragma once

#include "core/graph/axes.hpp"
#include "cugna/convert.hpp"

namespace gna {

/// Copies `extent` from one layout and precision to another; axes are matched by name.
Conversion conversion(Device device, const Type& from, const Type& to, const Axes& extent);

/// The same for a whole array on the host, at once.
void rearrange(const void* source, const Type& from, void* target, const Type& to);

/// The element at `offset` of host memory.
inline double element(const void* memory, DType dtype, Index offset) {
    return with_element(dtype, [&]<class T>(T) {
        return static_cast<double>(static_cast<const T*>(memory)[offset]);
    });
}

}  // namespace gna
