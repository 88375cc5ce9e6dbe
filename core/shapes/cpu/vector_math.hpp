#pragma once

#include "cugna/types.hpp"

/// Functions of arrays that do not overlap, within a few units in the last place. The C library's
/// vector functions take each unusual argument by itself, and are then twenty times slower. In
/// physics those are common: the tails of a Gaussian, and the logarithm of an empty bin.
namespace gna::vector_math {

template <class T>
void sin(Index n, T* out, const T* x);
template <class T>
void cos(Index n, T* out, const T* x);
template <class T>
void exp(Index n, T* out, const T* x);
template <class T>
void log(Index n, T* out, const T* x);

}  // namespace gna::vector_math
