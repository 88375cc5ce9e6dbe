#pragma once

#include "core/graph/output.hpp"

namespace gna {

/// The same outputs, with a chain rule in which a lasting zero annihilates an infinity or a NaN.
///
/// A value *moves* where it changes with the variables of the derivative, near their present
/// values. A zero that does not move is *lasting*: a slope that is dropped or not chosen, the
/// product with a fixed 0, the tail of a function that has underflowed. Any other zero times
/// infinity stays NaN, since the limit may be anything: that of cos(sqrt(x)) at 0 is -1/2.
///
/// Wherever the plain chain rule is finite, this one agrees with it. It is several times slower, so
/// only careful plans use it. What is fixed for `vary` and has a plan of its own is left alone.
Outputs with_lasting_zeros(const Outputs& outputs, const Outputs& vary);

/// Each mask is positive where its value changes with the variables, or null if it does nowhere.
struct MaskedArrays {
    Outputs values;
    Outputs masks;
};

/// The same for the graph that a node holds. `chained` are the arguments that carry a seed.
MaskedArrays with_lasting_zeros_within(const Outputs& outputs, const MaskedArrays& arguments,
                                       const std::vector<bool>& chained);

/// A transformation that holds a graph, and follows the masks through it.
class MaskedInside {
   public:
    virtual ~MaskedInside() = default;
    virtual MaskedArrays follow_masks(const MaskedArrays& inputs,
                                      const std::vector<bool>& chained) const = 0;
};

}  // namespace gna
