#pragma once

#include "cugna/types.hpp"

/// Sines of arrays that do not overlap, within a few units in the last place.
namespace gna::vector_math {

template <class T>
void sin(Index n, T* out, const T* x);
template <class T>
void cos(Index n, T* out, const T* x);

}  // namespace gna::vector_math
