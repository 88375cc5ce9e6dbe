#include <Eigen/Core>

#include "core/shapes/machine.hpp"
#include "core/shapes/matrices/gemm.hpp"
#include "core/shapes/matrices/thin_products.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

template <class T>
void multiply(const library::Gemm& shape, const T* a, const T* b, T* c) {
    using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
    using Stride = Eigen::OuterStride<>;
    using Operand = Eigen::Map<const Matrix, 0, Stride>;
    const auto operand = [](const T* data, Index rows, Index columns, Index pitch,
                            bool transposed) {
        return transposed ? Operand(data, columns, rows, Stride(pitch))
                          : Operand(data, rows, columns, Stride(pitch));
    };

    // Threads take whole products, or else slices along the longer side of the result.
    const double work =
        static_cast<double>(shape.batch * shape.m) * static_cast<double>(shape.n * shape.k);
    const Index threads =
        std::clamp<Index>(static_cast<Index>(work / machine::gemm::thread_work), 1, thread_count());
    const bool by_rows = shape.m > shape.n;
    const Index side = by_rows ? shape.m : shape.n;
    const Index slices = std::min((threads + shape.batch - 1) / shape.batch, side);
    const Index pieces = shape.batch * slices;
    const auto piece = [&](Index index) {
        const Index product = index / slices;
        const Index begin = side * (index % slices) / slices;
        const Index length = side * (index % slices + 1) / slices - begin;
        const Index row = by_rows ? begin : 0;
        const Index column = by_rows ? 0 : begin;
        const Index m = by_rows ? length : shape.m;
        const Index n = by_rows ? shape.n : length;
        const Operand left =
            operand(a + product * shape.stride_a + row * (shape.transpose_a ? shape.lda : 1), m,
                    shape.k, shape.lda, shape.transpose_a);
        const Operand right =
            operand(b + product * shape.stride_b + column * (shape.transpose_b ? 1 : shape.ldb),
                    shape.k, n, shape.ldb, shape.transpose_b);
        Eigen::Map<Matrix, 0, Stride> result(
            c + product * shape.stride_c + row + column * shape.ldc, m, n, Stride(shape.ldc));
        if constexpr (std::is_same_v<T, double>) {
            const auto strided = [](const Operand& x, bool transposed) {
                const dense::Strided<const double> stored{x.data(), 1, x.outerStride()};
                return transposed ? stored.transposed() : stored;
            };
            const auto x = strided(left, shape.transpose_a);
            const auto y = strided(right, shape.transpose_b);
            const dense::Strided<double> z{result.data(), 1, shape.ldc};
            if (x.column_step == 1 && y.row_step == 1 && dense::is_few_long_sums(m, n, shape.k))
                return dense::few_long_sums(m, n, shape.k, x, y, z);
            if (dense::is_thin(m, n, shape.k)) return dense::thin_product(m, n, shape.k, x, y, z);
            if (dense::is_thin(n, m, shape.k))
                return dense::thin_product(n, m, shape.k, y.transposed(), x.transposed(),
                                           z.transposed());
        }
        if (shape.transpose_a && shape.transpose_b) {
            result.noalias() = left.transpose() * right.transpose();
        } else if (shape.transpose_a) {
            result.noalias() = left.transpose() * right;
        } else if (shape.transpose_b) {
            result.noalias() = left * right.transpose();
        } else {
            result.noalias() = left * right;
        }
    };
    parallel_for(threads, [&](Index task, int /*worker*/) {
        for (Index index = pieces * task / threads; index < pieces * (task + 1) / threads; ++index)
            piece(index);
    });
}

}  // namespace

void host_gemm(const library::Gemm& shape, const void* a, const void* b, void* c) {
    if (shape.dtype == DType::float32) {
        multiply(shape, static_cast<const float*>(a), static_cast<const float*>(b),
                 static_cast<float*>(c));
    } else {
        multiply(shape, static_cast<const double*>(a), static_cast<const double*>(b),
                 static_cast<double*>(c));
    }
}

}  // namespace gna
