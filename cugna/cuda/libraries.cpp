#include "cugna/libraries.hpp"

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>

#include "cugna/cuda/runtime.hpp"
#include "cugna/immortal.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

/// Locking `mutex` and calling `handle()` gives a handle on this thread's stream.
struct Blas {
    cuda::SharedLibrary library{"libcublas.so." + std::to_string(CUBLAS_VER_MAJOR)};
    GNA_IMPORT(cublasCreate);
    GNA_IMPORT(cublasDgemm);
    GNA_IMPORT(cublasDgemmStridedBatched);
    GNA_IMPORT(cublasDtrsm);
    GNA_IMPORT(cublasDtrsmBatched);
    GNA_IMPORT(cublasDtrsv);
    GNA_IMPORT(cublasGetStatusString);
    GNA_IMPORT(cublasSetMathMode);
    GNA_IMPORT(cublasSetStream);
    GNA_IMPORT(cublasSetWorkspace);
    GNA_IMPORT(cublasSgemm);
    GNA_IMPORT(cublasSgemmStridedBatched);
    std::mutex mutex;

    void check(cublasStatus_t status) const {
        if (status == CUBLAS_STATUS_SUCCESS) return;
        if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory("cuBLAS is out of GPU memory.");
        throw DeviceError(std::string("cuBLAS failed: ") + cublasGetStatusString(status) + ".");
    }

    cublasHandle_t handle() {
        // What the cuBLAS guide recommends for Hopper, and more than older GPUs need.
        constexpr std::size_t workspace_bytes = 32 << 20;
        cudaStream_t stream = cuda::stream();
        if (workspace_ == nullptr) {
            cuda::check(cudaMalloc(&workspace_, workspace_bytes), "starting cuBLAS");
        }
        if (handle_ == nullptr) {
            cublasHandle_t created = nullptr;
            check(cublasCreate(&created));
            handle_ = created;
            check(cublasSetMathMode(handle_, CUBLAS_DEFAULT_MATH));  // full float32, no TF32
        }
        // Setting the stream drops the workspace, without which cuBLAS allocates inside a graph.
        check(cublasSetStream(handle_, stream));
        check(cublasSetWorkspace(handle_, workspace_, workspace_bytes));
        return handle_;
    }

   private:
    cublasHandle_t handle_ = nullptr;
    void* workspace_ = nullptr;
};

struct Solver {
    cuda::SharedLibrary library{"libcusolver.so." + std::to_string(CUSOLVER_VER_MAJOR)};
    GNA_IMPORT(cusolverDnCreate);
    GNA_IMPORT(cusolverDnDpotrf);
    GNA_IMPORT(cusolverDnDpotrfBatched);
    GNA_IMPORT(cusolverDnDpotrf_bufferSize);
    GNA_IMPORT(cusolverDnSetStream);
    std::mutex mutex;

    static void check(cusolverStatus_t status) {
        if (status == CUSOLVER_STATUS_SUCCESS) return;
        if (status == CUSOLVER_STATUS_ALLOC_FAILED) {
            throw OutOfMemory("cuSOLVER is out of GPU memory.");
        }
        throw DeviceError("cuSOLVER failed with status " + std::to_string(status) + ".");
    }

    cusolverDnHandle_t handle() {
        cudaStream_t stream = cuda::stream();
        if (handle_ == nullptr) {
            cusolverDnHandle_t created = nullptr;
            check(cusolverDnCreate(&created));
            handle_ = created;
        }
        check(cusolverDnSetStream(handle_, stream));
        return handle_;
    }

   private:
    cusolverDnHandle_t handle_ = nullptr;
};

/// A library's functions.
template <class Library>
Library& open() {
    if (!cuda::thread_stream()) return immortal<Library>();
    // Streams that run side by side cannot share a handle's workspace.
    struct ByStream {
        std::mutex mutex;
        std::map<cudaStream_t, Library> libraries;
    };
    auto& own = immortal<ByStream>();
    const std::lock_guard lock(own.mutex);
    return own.libraries[cuda::thread_stream()];
}

int narrow(Index size) {
    if (size > std::numeric_limits<int>::max()) {
        throw DeviceError("A matrix size of " + std::to_string(size) +
                          " is too large for the GPU.");
    }
    return static_cast<int>(size);
}

/// The distance between columns means nothing for a single one, but cuBLAS still checks it.
int leading(Index distance, Index rows, Index columns) {
    return narrow(columns == 1 ? rows : distance);
}

template <class T, class Single, class Batched>
cublasStatus_t multiply(cublasHandle_t handle, Single single, Batched batched,
                        const library::Gemm& shape, const void* left, const void* right,
                        void* product) {
    const T one = 1, zero = 0;
    const auto *a = static_cast<const T*>(left), *b = static_cast<const T*>(right);
    auto* c = static_cast<T*>(product);
    const auto op_a = shape.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    const auto op_b = shape.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    const int m = narrow(shape.m), n = narrow(shape.n), k = narrow(shape.k);
    const int lda = shape.transpose_a ? leading(shape.lda, k, m) : leading(shape.lda, m, k);
    const int ldb = shape.transpose_b ? leading(shape.ldb, n, k) : leading(shape.ldb, k, n);
    const int ldc = leading(shape.ldc, m, n);
    if (shape.batch == 1) {
        return single(handle, op_a, op_b, m, n, k, &one, a, lda, b, ldb, &zero, c, ldc);
    }
    return batched(handle, op_a, op_b, m, n, k, &one, a, lda, shape.stride_a, b, ldb,
                   shape.stride_b, &zero, c, ldc, shape.stride_c, narrow(shape.batch));
}

void zero_products(const library::Gemm& shape, char* c) {
    const cuda::Active active;
    const Index element = size_of(shape.dtype);
    const Index pitch = leading(shape.ldc, shape.m, shape.n) * element;
    for (Index i = 0; i < shape.batch; ++i) {
        cuda::check(cudaMemset2DAsync(c + i * shape.stride_c * element, pitch, 0, shape.m * element,
                                      shape.n, cuda::stream()),
                    "zeroing memory");
    }
}

}  // namespace

void cuda::require_libraries() {
    immortal<Blas>();
    immortal<Solver>();
}

void library::gemm(const Gemm& shape, const void* a, const void* b, void* c) {
    if (shape.m == 0 || shape.n == 0 || shape.batch == 0) return;
    if (shape.k == 0) return zero_products(shape, static_cast<char*>(c));
    const cuda::Active active;
    auto& blas = open<Blas>();
    const std::lock_guard lock(blas.mutex);
    blas.check(shape.dtype == DType::float64
                   ? multiply<double>(blas.handle(), blas.cublasDgemm,
                                      blas.cublasDgemmStridedBatched, shape, a, b, c)
                   : multiply<float>(blas.handle(), blas.cublasSgemm,
                                     blas.cublasSgemmStridedBatched, shape, a, b, c));
}

Index library::cholesky_workspace(Index n) {
    if (n == 0) return 0;
    const cuda::Active active;
    auto& solver = open<Solver>();
    const std::lock_guard lock(solver.mutex);
    int doubles = 0;
    Solver::check(solver.cusolverDnDpotrf_bufferSize(solver.handle(), CUBLAS_FILL_MODE_LOWER,
                                                     narrow(n), nullptr, narrow(n), &doubles));
    return doubles;
}

void library::cholesky(Index n, double* a, double* workspace, int* info) {
    if (n == 0) return fill_zero(Device::cuda, info, sizeof *info);
    const int doubles = narrow(cholesky_workspace(n));
    const cuda::Active active;
    auto& solver = open<Solver>();
    const std::lock_guard lock(solver.mutex);
    Solver::check(solver.cusolverDnDpotrf(solver.handle(), CUBLAS_FILL_MODE_LOWER, narrow(n), a,
                                          narrow(n), workspace, doubles, info));
}

void library::cholesky_solve(Index n, Index columns, const double* factor, double* b) {
    if (n == 0 || columns == 0) return;
    const cuda::Active active;
    auto& blas = open<Blas>();
    const std::lock_guard lock(blas.mutex);
    cublasHandle_t handle = blas.handle();
    const int order = narrow(n);
    const double one = 1;
    for (const auto operation : {CUBLAS_OP_N, CUBLAS_OP_T}) {
        blas.check(columns == 1 ? blas.cublasDtrsv(handle, CUBLAS_FILL_MODE_LOWER, operation,
                                                   CUBLAS_DIAG_NON_UNIT, order, factor, order, b, 1)
                                : blas.cublasDtrsm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER,
                                                   operation, CUBLAS_DIAG_NON_UNIT, order,
                                                   narrow(columns), &one, factor, order, b, order));
    }
}

void library::cholesky_batch(Index n, Index count, double** a, int* infos) {
    const cuda::Active active;
    auto& solver = open<Solver>();
    const std::lock_guard lock(solver.mutex);
    Solver::check(solver.cusolverDnDpotrfBatched(solver.handle(), CUBLAS_FILL_MODE_LOWER, narrow(n),
                                                 a, narrow(n), infos, narrow(count)));
}

void library::cholesky_solve_batch(Index n, Index columns, Index count, double** factors,
                                   double** b) {
    if (columns == 0) return;
    const cuda::Active active;
    auto& blas = open<Blas>();
    const std::lock_guard lock(blas.mutex);
    cublasHandle_t handle = blas.handle();
    const int order = narrow(n);
    const double one = 1;
    for (const auto operation : {CUBLAS_OP_N, CUBLAS_OP_T}) {
        blas.check(blas.cublasDtrsmBatched(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER,
                                           operation, CUBLAS_DIAG_NON_UNIT, order, narrow(columns),
                                           &one, factors, order, b, order, narrow(count)));
    }
}

}  // namespace gna
