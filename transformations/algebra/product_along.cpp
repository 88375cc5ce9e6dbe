// The product along an axis. Its derivatives are products of all factors but one or two, and
// dividing the whole by a factor would fail at a zero. So the smallest factor is kept apart.

#include <cmath>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "cugna/kernel.hpp"
#include "transformations/algebra/lines.hpp"

namespace gna {
namespace {

/// Stands in for a second zero among the factors. Its inverse square still fits float32.
constexpr double tiny = 0x1p-60;

template <class T>
void split_on_host(const Lines& lines, const T* x, void* const* outputs) {
    lines.for_each_tile([&](Index o, Index begin, Index end) {
        T* __restrict rest = static_cast<T*>(outputs[0]) + o * lines.inner;
        T* __restrict smallest = static_cast<T*>(outputs[1]) + o * lines.inner;
        T* __restrict place = static_cast<T*>(outputs[2]) + o * lines.inner;
        const T* __restrict row = x + o * lines.length * lines.inner;
        for (Index i = begin; i < end; ++i) {
            rest[i] = 1;
            smallest[i] = row[i];
            place[i] = 0;
        }
        for (Index k = 1; k < lines.length; ++k) {
            row += lines.inner;
            const auto here = static_cast<T>(k);
#pragma omp simd
            for (Index i = begin; i < end; ++i) {
                const T factor = row[i];
                const T least = smallest[i];
                const T where = place[i];
                const bool smaller = std::fabs(factor) < std::fabs(least);
                const T other = smaller ? least : factor;
                rest[i] *= other == 0 ? T(tiny) : other;
                smallest[i] = smaller ? factor : least;
                place[i] = smaller ? here : where;
            }
        }
    });
}

class SplitCall : public Call {
   public:
    SplitCall(const Type& type, const std::string& over, Device device)
        : lines_(type, over), dtype_(type.dtype) {
        if (device == Device::cpu) return;
        kernel_.emplace(lines_.definitions(dtype_) + R"(
extern "C" __global__ void kernel(const T* __restrict__ x, T* rests, T* smallests, T* places, double tiny, long long inner, long long lines) {
    const long long line = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
    if (line >= lines) return;
    x += line / inner * length * inner + line % inner;
    T rest = 1, smallest = x[0], place = 0;
#pragma unroll 8
    for (long long k = 1; k < length; ++k) {
        T other = x[k * inner];
        if (fabs(other) < fabs(smallest)) { const T was = smallest; smallest = other; other = was; place = k; }
        rest *= other == 0 ? T(tiny) : other;
    }
    rests[line] = rest, smallests[line] = smallest, places[line] = place;
}
)");
    }

    void run(const void* const* inputs, void* const* outputs) override {
        if (kernel_) {
            (*kernel_)({(lines_.outer * lines_.inner + 255) / 256}, inputs[0], outputs[0],
                       outputs[1], outputs[2], tiny, lines_.inner, lines_.outer * lines_.inner);
        } else if (dtype_ == DType::float32) {
            split_on_host(lines_, static_cast<const float*>(inputs[0]), outputs);
        } else {
            split_on_host(lines_, static_cast<const double*>(inputs[0]), outputs);
        }
    }

   private:
    Lines lines_;
    DType dtype_;
    std::optional<Kernel> kernel_;
};

/// The product of all factors but the smallest, that one, and its position.
class SplitProduct : public Transformation {
   public:
    explicit SplitProduct(std::string over)
        : Transformation("SplitProduct", {"x"}, {"rest", "smallest", "place"}),
          over_(std::move(over)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        Names order = inputs[0].memory_order();
        std::erase(order, over_);
        const Type result = Type(precision, without(inputs[0].axes, {over_})).with_inner(order);
        return {{inputs[0].as(precision)}, {result, result, result}};
    }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return std::make_unique<SplitCall>(signature.inputs[0], over_, function.device);
    }

    bool passes(const std::string& axis) const override { return axis != over_; }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        const auto [inverse, chosen] = slopes(node);
        return Outputs{contract({node.outputs[0], inverse, node.seeds[0]}, {over_}),
                       contract({chosen, node.seeds[0]}, {over_}),
                       {}};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        const auto [inverse, chosen] = slopes(node);
        const Outputs& seeds = node.seeds;
        const Output total = plus(seeds[0] ? seeds[0] * node.outputs[0] * inverse : Output(),
                                  seeds[1] ? seeds[1] * chosen : Output());
        return Outputs{total ? sum_to({total}, node.inputs[0], node.kept) : total};
    }

   private:
    /// d rest / dx = rest * the first, and d smallest / dx = the second.
    std::pair<Output, Output> slopes(const Linearization& node) const {
        const Output& x = node.inputs[0];
        const Output chosen = map(
            "IsSmallest", [](Expr k, Expr place) { return equal(k, place); },
            positions(x.type().axis(over_)), node.outputs[2]);
        const auto inverse = [](Expr factor, Expr smallest) {
            return where(smallest, 0, 1 / (factor + where(equal(factor, 0), tiny, 0)));
        };
        return {map("Inverse", inverse, x, chosen), chosen};
    }

    std::string over_;
};

Output product_along(Output x, const Names& axes) {
    for (const auto& over : axes) {
        const Index size = x.type().axis(over).size;
        if (size == 0) {
            x = contract({x}, {over}) + number(1);
        } else if (size > 1 << 24 && current_placement().precision == DType::float32) {
            throw WiringError("float32 cannot count so many factors. Wire this node in float64.");
        } else {
            const Outputs split = apply_all(std::make_shared<SplitProduct>(over), {x});
            x = split[0] * split[1];
        }
    }
    return x;
}

const Registration product(
    "Product", "The product of x along some axes", {"over"},
    [](const Attributes& attributes) {
        return composite("Product", {"x"}, {"result"},
                         [over = attributes.names("over")](const Outputs& in) {
                             return Outputs{product_along(in[0], over)};
                         });
    },
    {{{{{{"i", 5}, {"j", 3}, {"k", 2}}}}, {{"over", Names{"i", "k"}}}},
     {{{.axes = {{"i", 3}, {"j", 4}}, .values = {2, 0, 0, 1.5, 3, 0.5, 0, -2, 4, 1.5, 2, 0.7}}},
      {{"over", "i"}}}});

}  // namespace
}  // namespace gna
