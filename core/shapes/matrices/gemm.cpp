#include "core/shapes/matrices/gemm.hpp"

#include <algorithm>

#include "core/shapes/machine.hpp"

namespace gna {
namespace {

/// The axes of `type` that are longer than 1, outermost first, chosen by whether two others have
/// them.
Names group(const Type& type, const Type& first, bool in_first, const Type& second,
            bool in_second) {
    Names names = type.memory_order();
    std::erase_if(names, [&](const std::string& name) {
        return type.axis(name).size == 1 || first.has(name) != in_first ||
               second.has(name) != in_second;
    });
    return names;
}

Index count(const Type& type, const Names& names) {
    Index total = 1;
    for (const auto& name : names) total *= type.axis(name).size;
    return total;
}

Index stride(const Type& type, const Names& names) {
    return names.empty() ? 0 : type.stride(names.back());
}

bool runs_as_one(const Type& type, const Names& names) {
    for (std::size_t k = 0; k + 1 < names.size(); ++k) {
        if (type.stride(names[k]) != type.stride(names[k + 1]) * type.axis(names[k + 1]).size)
            return false;
    }
    return true;
}

Type laid_out(const Type& type, Names order, const Names& middle, const Names& inner) {
    order.insert(order.end(), middle.begin(), middle.end());
    order.insert(order.end(), inner.begin(), inner.end());
    return type.with_inner(order);
}

void arrange_operand(Type& type, const Names& batch, const Names& own, const Names& summed) {
    const bool own_inner = stride(type, own) < stride(type, summed);
    if (runs_as_one(type, batch) && runs_as_one(type, own) && runs_as_one(type, summed) &&
        stride(type, own_inner ? own : summed) == 1) {
        return;
    }
    type = own_inner ? laid_out(type, batch, summed, own) : laid_out(type, batch, own, summed);
}

class GemmCall : public Call {
   public:
    GemmCall(library::Gemm shape, bool swapped, Device device)
        : shape_(shape), swapped_(swapped), device_(device) {}

    void run(const void* const* inputs, void* const* outputs) override {
        (device_ == Device::cpu ? host_gemm : library::gemm)(shape_, inputs[swapped_],
                                                             inputs[!swapped_], outputs[0]);
    }

   private:
    library::Gemm shape_;
    bool swapped_;
    Device device_;
};

}  // namespace

bool suits_gemm(double batch, double m, double n, double k) {
    constexpr double largest = 2e9;  // cuBLAS counts in 32 bits
    return std::min({m, n, k}) >= machine::gemm::shortest_side && batch >= 1 &&
           m * n * k >= (batch > 1 ? machine::gemm::batched_work : machine::gemm::single_work) &&
           std::max({batch, m, n, k}) < largest;
}

bool suits_gemm(const Type& a, const Type& b, const Names& over) {
    double batch = 1;
    double m = 1;
    double n = 1;
    double k = 1;
    Axes all = a.axes;
    align(all, b.axes);
    for (const Axis& axis : all) {
        const bool shared = a.has(axis.name) && b.has(axis.name);
        const bool summed = contains(over, axis.name);
        if (summed && !shared) return false;
        double& own = a.has(axis.name) ? m : n;
        double& common = summed ? k : batch;
        (shared ? common : own) *= static_cast<double>(axis.size);
    }
    return suits_gemm(batch, m, n, k);
}

void arrange_for_gemm(Type& a, Type& b, Type& result) {
    a.dtype = b.dtype = result.dtype;
    const Type& larger = a.size() >= b.size() ? a : b;
    const Type& smaller = a.size() >= b.size() ? b : a;
    const Names batch = group(larger, smaller, true, result, true);
    const Names summed = group(larger, smaller, true, result, false);
    const Names rows = group(a, b, false, result, true);
    const Names columns = group(b, a, false, result, true);
    arrange_operand(a, batch, rows, summed);
    arrange_operand(b, batch, columns, summed);
    result = stride(result, rows) < stride(result, columns)
                 ? laid_out(result, batch, columns, rows)
                 : laid_out(result, batch, rows, columns);
}

std::unique_ptr<Call> prepare_gemm(const Type& a, const Type& b, const Type& result,
                                   Device device) {
    // The left operand is the one whose own axes are contiguous in the result.
    const bool swapped = stride(result, group(a, b, false, result, true)) != 1;
    const Type& left = swapped ? b : a;
    const Type& right = swapped ? a : b;
    const Names batch = group(left, right, true, result, true);
    const Names summed = group(left, right, true, result, false);
    const Names rows = group(left, right, false, result, true);
    const Names columns = group(right, left, false, result, true);
    library::Gemm shape;
    shape.dtype = result.dtype;
    shape.transpose_a = stride(left, rows) != 1;
    shape.transpose_b = stride(right, summed) != 1;
    shape.m = count(left, rows);
    shape.n = count(right, columns);
    shape.k = count(left, summed);
    shape.lda = stride(left, shape.transpose_a ? rows : summed);
    shape.ldb = stride(right, shape.transpose_b ? summed : columns);
    shape.ldc = stride(result, columns);
    shape.batch = count(left, batch);
    shape.stride_a = stride(left, batch);
    shape.stride_b = stride(right, batch);
    shape.stride_c = stride(result, batch);
    return std::make_unique<GemmCall>(shape, swapped, device);
}

}  // namespace gna
