#include "transformations/algebra/cholesky.hpp"

#include <algorithm>

#include "core/graph/layout.hpp"
#include "core/graph/node.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/formula/loop.hpp"
#include "core/shapes/matrices/dense.hpp"
#include "cugna/device.hpp"
#include "cugna/kernel.hpp"
#include "cugna/libraries.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

// cuSOLVER fails on a NaN, which should rather pass on, as it does on the CPU; and it leaves NaN
// behind when it fails. So this runs before it, without `failures`, to note which matrices hold
// one, and again afterwards to report on the others.
constexpr const char* report_source = R"(
extern "C" __global__ void kernel(long long n, double* matrices, int* minors, int* failures) {
    double* matrix = matrices + blockIdx.x * n * n;
    int* had_nan = minors + gridDim.x + blockIdx.x;
    if (failures) {
        if (*had_nan) matrix[0] = sqrt(-1.0);
        failures[blockIdx.x] = *had_nan ? 0 : minors[blockIdx.x];
        return;
    }
    bool nan = false;
    for (long long i = threadIdx.x; i < n * n; i += blockDim.x) nan |= matrix[i] != matrix[i];
    nan = __syncthreads_or(nan);
    if (threadIdx.x == 0) *had_nan = nan;
}
)";

/// Small matrices leave most of a GPU idle, unless one call takes them all.
bool goes_as_batch(Index n, Index count) { return count >= 4 && n <= 16 * count && n <= 1024; }

/// A list of evenly spaced matrices on the GPU, as the libraries take a batch.
class Addresses {
   public:
    Addresses(Index count, Index stride)
        : list_(count), stride_(stride), kernel_(R"(
extern "C" __global__ void kernel(long long count, long long stride, double* first, double** list) {
    const long long k = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
    if (k < count) list[k] = first + k * stride;
}
)") {}

    double** from(const double* first) {
        auto** list = static_cast<double**>(list_.write(Device::cuda));
        kernel_({(list_.size() + 255) / 256, 256}, list_.size(), stride_, first, list);
        return list;
    }

   private:
    GpuArray list_;
    Index stride_;
    Kernel kernel_;
};

class Factorisation : public Call {
   public:
    Factorisation(const Signature& signature, const Names& rows, Device device)
        : device_(device),
          type_(signature.outputs[0]),
          n_(order_of(type_, rows)),
          count_(n_ ? type_.size() / (n_ * n_) : 0),
          fill_(device) {
        if (device == Device::cuda) report_.emplace(report_source);
        if (device == Device::cuda && goes_as_batch(n_, count_)) batch_.emplace(count_, n_ * n_);
        Nest copy{DType::float64, {}, {signature.inputs[0]}};
        copy.results.push_back({copy.formula.input(0).id, 0, type_});
        fill_.append(prepare(copy, device));

        diagonal_ = type_;
        diagonal_.axes = without(type_.axes, primed(rows));
        diagonal_.strides.clear();
        for (const Axis& axis : diagonal_.axes) {
            diagonal_.strides.push_back(
                type_.stride(axis.name) +
                (contains(rows, axis.name) ? type_.stride(axis.name + "'") : 0));
        }
        Nest add{DType::float64, {}, {Type(), signature.inputs[1]}};
        add.results.push_back(
            {.value = add.formula.input(1).id, .output = 0, .type = diagonal_, .add = true});
        fill_.append(prepare(add, device));
        for (std::size_t k = 0; k < diagonal_.axes.size(); ++k)
            diagonal_.strides[k] = type_.stride(diagonal_.axes[k].name);
    }

    void run(const void* const* inputs, void* const* outputs) override {
        fill_.run(inputs, outputs);
        auto* matrices = static_cast<double*>(outputs[0]);
        if (count_ == 0) return;
        if (device_ == Device::cuda) {
            if (!failures_) {
                failures_.emplace(static_cast<int>(count_));
                workspace_ = GpuArray(library::cholesky_workspace(n_) + count_);
            }
            auto* workspace = static_cast<double*>(workspace_.write(device_));
            auto* minors = reinterpret_cast<int*>(workspace + workspace_.size() - count_);
            (*report_)({count_, 1024}, n_, matrices, minors, nullptr);
            if (batch_) library::cholesky_batch(n_, count_, batch_->from(matrices), minors);
            for (Index k = 0; !batch_ && k < count_; ++k)
                library::cholesky(n_, matrices + k * n_ * n_, workspace, minors + k);
            (*report_)({count_, 1}, n_, matrices, minors, failures_->data());
            return;
        }
        std::vector<char> definite(count_);
        parallel_for(count_, [&](Index k, int /*worker*/) {
            definite[k] = dense::cholesky(n_, matrices + k * n_ * n_) ? 1 : 0;
        });
        const Index k = std::ranges::find(definite, 0) - definite.begin();
        if (k == count_) return;
        fill_.run(inputs, outputs);
        refuse(k, std::min(dense::first_indefinite_row(n_, matrices + k * n_ * n_), n_ - 1));
    }

    void check() override {
        if (!failures_) return;
        synchronize();
        for (Index k = 0; k < count_; ++k) {
            if (const int minor = failures_->data()[k]) refuse(k, minor - 1);
        }
    }

   private:
    [[noreturn]] void refuse(Index matrix, Index row) const {
        throw EvaluationError("the matrix is not positive definite at " +
                              diagonal_.describe_element(matrix * n_ * n_ + row) + ".");
    }

    Device device_;
    Type type_;
    Type diagonal_;
    Index n_;
    Index count_;
    Sequence fill_;
    GpuArray workspace_;
    std::optional<Kernel> report_;
    std::optional<Addresses> batch_;
    std::optional<Flags> failures_;
};

class Cholesky : public Transformation {
   public:
    explicit Cholesky(Names rows)
        : Transformation("Cholesky", {"matrix", "diagonal"}), rows_(std::move(rows)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        for (const auto& name : rows_) {
            Axes one = {inputs[0].axis(name), inputs[1].axis(name)};
            align(one, {inputs[0].axis(name + "'").renamed(name)});
        }
        return {inputs, {Type(precision, aligned_axes(inputs)).with_inner(both_sides(rows_))}};
    }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return std::make_unique<Factorisation>(signature, rows_, function.device);
    }
    std::optional<DType> precision() const override { return DType::float64; }
    bool passes(const std::string& axis) const override {
        return !contains(both_sides(rows_), axis);
    }
    bool differentiable(int /*input*/) const override { return false; }
    double flops(const Signature& signature) const override {
        return static_cast<double>(signature.outputs[0].size() *
                                   order_of(signature.outputs[0], rows_)) /
               3;
    }

   private:
    Names rows_;
};

class Substitution : public Call {
   public:
    Substitution(const Signature& signature, const Names& rows, Device device)
        : device_(device),
          n_(order_of(signature.inputs[0], rows)),
          count_(n_ ? signature.inputs[0].size() / (n_ * n_) : 0),
          columns_(count_ ? signature.outputs[0].size() / (count_ * n_) : 0),
          copy_(conversion(device, signature.inputs[1], signature.outputs[0],
                           signature.outputs[0].axes)) {
        if (device == Device::cuda && goes_as_batch(n_, count_))
            batch_.emplace(Addresses(count_, n_ * n_), Addresses(count_, n_ * columns_));
    }

    void run(const void* const* inputs, void* const* outputs) override {
        copy_.run(inputs[1], outputs[0]);
        const auto* factors = static_cast<const double*>(inputs[0]);
        auto* b = static_cast<double*>(outputs[0]);
        if (batch_) {
            return library::cholesky_solve_batch(n_, columns_, count_, batch_->first.from(factors),
                                                 batch_->second.from(b));
        }
        if (device_ == Device::cuda) {
            for (Index k = 0; k < count_ && columns_ > 0; ++k)
                library::cholesky_solve(n_, columns_, factors + k * n_ * n_, b + k * n_ * columns_);
            return;
        }
        const Index slices = std::clamp<Index>(n_ * columns_ / 8192, 1, thread_count());
        constexpr Index saving_of_inverse = 3;
        if (columns_ == n_ && (count_ > 1 || slices <= saving_of_inverse) && are_unit_matrices(b)) {
            return parallel_for(count_, [&](Index k, int /*worker*/) {
                dense::cholesky_inverse(n_, factors + k * n_ * n_, b + k * n_ * n_);
            });
        }
        parallel_for(count_ * slices, [&](Index task, int /*worker*/) {
            const Index k = task / slices;
            const Index first = columns_ * (task % slices) / slices;
            dense::cholesky_solve(n_, columns_ * (task % slices + 1) / slices - first,
                                  factors + k * n_ * n_, b + (k * columns_ + first) * n_);
        });
    }

   private:
    bool are_unit_matrices(const double* b) const {
        for (Index column = 0; column < count_ * n_; ++column) {
            const double* own = b + column * n_;
            if (own[column % n_] != 1 || std::count(own, own + n_, 0.0) != n_ - 1) return false;
        }
        return true;
    }

    Device device_;
    Index n_;
    Index count_;
    Index columns_;
    Conversion copy_;
    std::optional<std::pair<Addresses, Addresses>> batch_;  ///< the factors, and the columns
};

}  // namespace

Index order_of(const Type& type, const Names& rows) {
    Index n = 1;
    for (const auto& name : rows) n *= type.axis(name).size;
    return n;
}

Names both_sides(const Names& rows) {
    Names names = primed(rows);
    names.insert(names.end(), rows.begin(), rows.end());
    return names;
}

Output cholesky(const Output& matrix, const Output& diagonal, const Names& rows) {
    return apply<Cholesky>({matrix, diagonal}, rows);
}

Type as_columns(const Type& b, const Names& systems, const Names& rows) {
    Names order = systems;
    for (const Axis& axis : without(without(b.axes, systems), rows)) order.push_back(axis.name);
    order.insert(order.end(), rows.begin(), rows.end());
    return b.with_inner(order);
}

Signature CholeskySolve::infer(const std::vector<Type>& inputs, DType precision) const {
    Signature signature{inputs, {}};
    const Type& factor = signature.inputs[0] = inputs[0].with_inner(both_sides(rows_));
    Axes axes = inputs[1].axes;
    align(axes, without(factor.axes, primed(rows_)));
    Names systems = factor.memory_order();
    std::erase_if(systems,
                  [&](const std::string& name) { return contains(both_sides(rows_), name); });
    signature.outputs = {as_columns(Type(precision, axes), systems, rows_)};
    return signature;
}

std::unique_ptr<Call> CholeskySolve::prepare(const Signature& signature,
                                             const Function& function) const {
    return std::make_unique<Substitution>(signature, rows_, function.device);
}

double CholeskySolve::flops(const Signature& signature) const {
    return 2 *
           static_cast<double>(signature.outputs[0].size() * order_of(signature.outputs[0], rows_));
}

}  // namespace gna
