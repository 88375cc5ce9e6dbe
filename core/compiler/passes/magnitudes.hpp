#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// The least and the greatest finite magnitude other than 0, among every `stride`-th element of
/// host memory. Both are 1 if there is none.
std::pair<double, double> extremes(const void* memory, DType dtype, Index count, Index stride = 1);

/// The power of ten of the greatest element of an argument. So that a call pays
/// little, a long array is judged by a sample.
double sampled_magnitude(const void* memory, DType dtype, Index count);

/// A magnitude that is measured again only when the values have changed.
class WatchedMagnitude {
   public:
    /// Evaluates. Values that lie on the GPU alone are not fetched, and count as 1.
    double of(const Output& x, bool sampled);

   private:
    std::tuple<Index, int, Index> seen_ = {-1, 0, 0};  ///< node, output and version
    double magnitude_ = 0;
};

}  // namespace gna
