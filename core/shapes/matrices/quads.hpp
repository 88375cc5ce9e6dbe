#pragma once

namespace gna {

/// Four doubles in a vector register, or in two where the processor has no such.
using Quad = double __attribute__((vector_size(32)));

/// The same in memory, where it need not be aligned.
using LooseQuad = double __attribute__((vector_size(32), aligned(8), may_alias));

inline const LooseQuad& quad_at(const double* x) { return *reinterpret_cast<const LooseQuad*>(x); }
inline LooseQuad& quad_at(double* x) { return *reinterpret_cast<LooseQuad*>(x); }

inline double sum_of_lanes(const Quad& x) { return (x[0] + x[2]) + (x[1] + x[3]); }

}  // namespace gna
