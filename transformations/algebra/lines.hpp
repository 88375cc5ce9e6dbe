#pragma once

#include <functional>

#include "core/graph/transformation.hpp"

namespace gna {

/// An array as lines along one axis: element k of line (o, i) is at (o * length + k) * inner + i.
struct Lines {
    Lines(const Type& type, const std::string& axis)
        : length(type.axis(axis).size),
          inner(type.size() ? type.stride(axis) : 0),
          outer(type.size() ? type.size() / (length * inner) : 0) {}

    /// Calls `work(o, first i, last i + 1)` for all lines, on as many threads as that repays.
    void for_each_tile(const std::function<void(Index, Index, Index)>& work) const;

    /// The length, and the type T, as CUDA source.
    std::string definitions(DType dtype) const;

    Index length;
    Index inner;
    Index outer;
};

}  // namespace gna
