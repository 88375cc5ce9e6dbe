#include "cugna/arithmetic.hpp"

#include <algorithm>
#include <functional>

#include "cugna/kernel.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

/// An operand on the chosen side: its values, or null and a number. Also a kernel argument.
struct Source {
    const void* values;
    double number;
};

constexpr const char* arithmetic_kernel = R"(
struct Source { const T* values; double number; };

extern "C" __global__ void kernel(Source left, Source right, T* result, long long size) {
    for (long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x; i < size;
         i += gridDim.x * (long long)blockDim.x) {
        const T a = left.values ? left.values[i] : (T)left.number;
        const T b = right.values ? right.values[i] : (T)right.number;
        result[i] = a OPERATOR b;
    }
}
)";

template <class T, class Operation>
void compute_on_host(Source left, Source right, T* result, Index size) {
    constexpr Index piece = 1 << 16;  // elements that repay waking a thread
    parallel_for((size + piece - 1) / piece, [&](Index task, int) {
        const auto *a = static_cast<const T*>(left.values),
                   *b = static_cast<const T*>(right.values);
        const auto x = static_cast<T>(left.number), y = static_cast<T>(right.number);
        const Index end = std::min(size, (task + 1) * piece);
        for (Index i = task * piece; i < end; ++i) {
            result[i] = Operation()(a != nullptr ? a[i] : x, b != nullptr ? b[i] : y);
        }
    });
}

std::string describe(const GpuArray& array) {
    return std::to_string(array.size()) + " of " + to_string(array.dtype());
}

/// An array with the size and precision of the result.
const GpuArray& model_of(ArrayOrNumber left, char symbol, ArrayOrNumber right) {
    const GpuArray *a = left.array, *b = right.array;
    if (a == nullptr && b == nullptr) throw Error("Array arithmetic needs an array.");
    if (a != nullptr && b != nullptr && (a->size() != b->size() || a->dtype() != b->dtype())) {
        throw Error(std::string("The arrays around ") + symbol + " must agree, but have " +
                    describe(*a) + " and " + describe(*b) + ".");
    }
    return a != nullptr ? *a : *b;
}

/// `result` may be the left operand.
template <class Operation, char symbol>
void compute(ArrayOrNumber left, ArrayOrNumber right, GpuArray& result) {
    const auto on_device = [](ArrayOrNumber operand) {
        return operand.array != nullptr && operand.array->is_valid_on(Device::cuda);
    };
    const Device side = on_device(left) || on_device(right) ? Device::cuda : Device::cpu;
    const auto source = [&](ArrayOrNumber operand) {
        return Source{operand.array != nullptr ? operand.array->read(side) : nullptr,
                      operand.number};
    };
    Source a = source(left), b = source(right);
    void* target = &result == left.array ? result.modify(side) : result.write(side);
    // `modify` moves values that were shared.
    if (left.array == &result) a.values = target;
    if (right.array == &result) b.values = target;

    if (side == Device::cuda) {
        const Kernel kernel(std::string("using T = ") + cuda_type_name(result.dtype()) +
                            ";\n#define OPERATOR " + symbol + arithmetic_kernel);
        kernel(grid_stride_shape(result.size()), a, b, target, result.size());
    } else if (result.dtype() == DType::float64) {
        compute_on_host<double, Operation>(a, b, static_cast<double*>(target), result.size());
    } else {
        compute_on_host<float, Operation>(a, b, static_cast<float*>(target), result.size());
    }
}

template <class Operation, char symbol>
GpuArray combine(ArrayOrNumber left, ArrayOrNumber right) {
    const GpuArray& model = model_of(left, symbol, right);
    GpuArray result(model.size(), model.dtype());
    compute<Operation, symbol>(left, right, result);
    return result;
}

template <class Operation, char symbol>
GpuArray& update(GpuArray& left, ArrayOrNumber right) {
    model_of(left, symbol, right);
    compute<Operation, symbol>(left, right, left);
    return left;
}

using Add = std::plus<>;
using Subtract = std::minus<>;
using Multiply = std::multiplies<>;
using Divide = std::divides<>;

}  // namespace

GpuArray operator+(ArrayOrNumber a, ArrayOrNumber b) { return combine<Add, '+'>(a, b); }
GpuArray operator-(ArrayOrNumber a, ArrayOrNumber b) { return combine<Subtract, '-'>(a, b); }
GpuArray operator*(ArrayOrNumber a, ArrayOrNumber b) { return combine<Multiply, '*'>(a, b); }
GpuArray operator/(ArrayOrNumber a, ArrayOrNumber b) { return combine<Divide, '/'>(a, b); }
GpuArray operator-(ArrayOrNumber a) { return a * -1.0; }

GpuArray& operator+=(GpuArray& a, ArrayOrNumber b) { return update<Add, '+'>(a, b); }
GpuArray& operator-=(GpuArray& a, ArrayOrNumber b) { return update<Subtract, '-'>(a, b); }
GpuArray& operator*=(GpuArray& a, ArrayOrNumber b) { return update<Multiply, '*'>(a, b); }
GpuArray& operator/=(GpuArray& a, ArrayOrNumber b) { return update<Divide, '/'>(a, b); }

}  // namespace gna
