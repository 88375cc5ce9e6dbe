#pragma once

#include "core/graph/transformation.hpp"
#include "cugna/libraries.hpp"

namespace gna {

/// Whether matrices of m x k and k x n are large enough for a library to beat a plain loop.
bool suits_gemm(double batch, double m, double n, double k);

/// Whether the contraction of a and b over `over` is such a product, or a batch of them.
bool suits_gemm(const Type& a, const Type& b, const Names& over);

/// Lay the result out as matrices, and the operands too unless they are so already.
void arrange_for_gemm(Type& a, Type& b, Type& result);

std::unique_ptr<Call> prepare_gemm(const Type& a, const Type& b, const Type& result, Device device);

/// The CPU's counterpart of `library::gemm`.
void host_gemm(const library::Gemm& shape, const void* a, const void* b, void* c);

}  // namespace gna
