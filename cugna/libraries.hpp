#pragma once

#include "cugna/types.hpp"

/// cuBLAS and cuSOLVER on device pointers, on the main stream. Matrices are column-major. After a
/// first call with the same sizes, each of these may be captured in a graph.
namespace gna::library {

/// `batch` products C = op(A) op(B), with C of m x n and op(A) of m x k.
struct Gemm {
    DType dtype = DType::float64;
    bool transpose_a = false;
    bool transpose_b = false;
    Index m = 0, n = 0, k = 0;
    Index lda = 0, ldb = 0, ldc = 0;
    Index batch = 1;
    Index stride_a = 0, stride_b = 0, stride_c = 0;
};
void gemm(const Gemm& shape, const void* a, const void* b, void* c);

/// Doubles of workspace that `cholesky` needs.
Index cholesky_workspace(Index n);

/// In place, A = L L^T on the lower triangle. `info` (device memory) receives 0, or the order of
/// the first leading minor that is not positive definite.
void cholesky(Index n, double* a, double* workspace, int* info);

/// In place, B = (L L^T)^-1 B for B of n x columns.
void cholesky_solve(Index n, Index columns, const double* factor, double* b);

/// The same for `count` matrices at once. The lists of their addresses are in device memory.
void cholesky_batch(Index n, Index count, double** a, int* infos);
void cholesky_solve_batch(Index n, Index columns, Index count, double** factors, double** b);

}  // namespace gna::library
