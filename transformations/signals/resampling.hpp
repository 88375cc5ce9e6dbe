#pragma once

#include "core/shapes/formula/formula.hpp"

namespace gna {

/// The weight of point `tap` in the polynomial through the points 0 to `taps` - 1, at `x`.
inline Expr lagrange_weight(Expr x, Expr tap, int taps) {
    Expr weight = x.formula->number(1);
    for (int other = 0; other < taps; ++other) {
        const Expr own = equal(tap, other);
        weight = weight * where(own, 1, (x - other) / where(own, 1, tap - other));
    }
    return weight;
}

}  // namespace gna
