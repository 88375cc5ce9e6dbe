#include <algorithm>
#include <bit>

#include "core/graph/node.hpp"
#include "core/graph/registry.hpp"
#include "cugna/kernel.hpp"
#include "transformations/algebra/lines.hpp"

namespace gna {
namespace {

template <class T>
void accumulate_on_host(const Lines& lines, bool reverse, const T* x, T* result) {
    lines.for_each_tile([&](Index o, Index begin, Index end) {
        std::vector<double> totals(end - begin);
        for (Index done = 0; done < lines.length; ++done) {
            const Index k = reverse ? lines.length - 1 - done : done;
            const Index row = (o * lines.length + k) * lines.inner + begin;
            for (Index i = 0; i < end - begin; ++i)
                result[row + i] = static_cast<T>(totals[i] += x[row + i]);
        }
    });
}

class AccumulateCall : public Call {
   public:
    AccumulateCall(const Type& type, const std::string& over, bool reverse, Device device)
        : lines_(type, over), dtype_(type.dtype), reverse_(reverse) {
        if (device == Device::cpu) return;
        // With few lines, several threads take a stretch of each, and first share their totals.
        const Index count = std::max<Index>(lines_.outer * lines_.inner, 1);
        parts_ = static_cast<Index>(std::bit_floor<std::uint64_t>(
            std::clamp<Index>(std::min((1 << 16) / count, lines_.length / 8), 1, 256)));
        kernel_.emplace(
            text(lines_.definitions(dtype_), "constexpr int reverse = ", reverse, ";", R"(
extern "C" __global__ void kernel(const T* __restrict__ x, T* __restrict__ result, long long inner, long long lines, int parts) {
    __shared__ double totals[256];
    const int part = threadIdx.x % parts;
    const long long line = (256LL * blockIdx.x + threadIdx.x) / parts;
    const long long start = line / inner * length * inner + line % inner;
    const long long begin = length * part / parts, end = line < lines ? length * (part + 1) / parts : 0;
    const auto at = [&](long long k) { return start + (reverse ? length - 1 - k : k) * inner; };
    double total = 0;
    if (parts > 1) {
        for (long long k = begin; k < end; ++k) total += x[at(k)];
        totals[threadIdx.x] = total;
        __syncthreads();
        total = 0;
        for (int before = 0; before < part; ++before) total += totals[threadIdx.x - part + before];
    }
    for (long long k = begin; k < end; ++k) result[at(k)] = total += x[at(k)];
}
)"));
    }

    void run(const void* const* inputs, void* const* outputs) override {
        if (kernel_) {
            (*kernel_)({(lines_.outer * lines_.inner * parts_ + 255) / 256}, inputs[0], outputs[0],
                       lines_.inner, lines_.outer * lines_.inner, static_cast<int>(parts_));
        } else if (dtype_ == DType::float32) {
            accumulate_on_host(lines_, reverse_, static_cast<const float*>(inputs[0]),
                               static_cast<float*>(outputs[0]));
        } else {
            accumulate_on_host(lines_, reverse_, static_cast<const double*>(inputs[0]),
                               static_cast<double*>(outputs[0]));
        }
    }

   private:
    Lines lines_;
    DType dtype_;
    bool reverse_;
    Index parts_ = 1;
    std::optional<Kernel> kernel_;
};

class CumulativeSum : public Transformation {
   public:
    CumulativeSum(std::string over, bool reverse)
        : Transformation("CumulativeSum", {"x"}), over_(std::move(over)), reverse_(reverse) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        inputs[0].axis(over_);
        return {{inputs[0].as(precision)}, {inputs[0].as(precision)}};
    }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return std::make_unique<AccumulateCall>(signature.inputs[0], over_, reverse_,
                                                function.device);
    }

    ComplexRule complex_rule() const override { return ComplexRule::linear(); }
    bool passes(const std::string& axis) const override { return axis != over_; }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        return Outputs{apply<CumulativeSum>(node.seeds, over_, reverse_)};
    }
    std::optional<Outputs> adjoint(const Linearization& node) const override {
        return Outputs{apply<CumulativeSum>(node.seeds, over_, !reverse_)};
    }

   private:
    std::string over_;
    bool reverse_;
};

const Registration cumulative_sum(
    "CumulativeSum", "The running sum of x along an axis, from its start or from its end",
    {"over", "reverse"},
    [](const Attributes& attributes) {
        return std::make_shared<CumulativeSum>(attributes.get<std::string>("over"),
                                               attributes.flag("reverse"));
    },
    {{{{{{"i", 5}, {"j", 3}}}}, {{"over", "j"}}},
     {{{{{"i", 70}, {"j", 3}}}}, {{"over", "i"}, {"reverse", true}}}});

}  // namespace
}  // namespace gna
