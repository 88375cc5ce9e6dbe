#include "core/shapes/arrays/require.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/graph/layout.hpp"
#include "core/graph/node.hpp"
#include "cugna/device.hpp"
#include "cugna/kernel.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

constexpr Index large_array = 1 << 16;

template <class T>
std::optional<Index> find_on_host(Finder::Kind kind, const T* values, Index count) {
    const auto first = [&](auto matches) -> std::optional<Index> {
        // Counting vectorises and searching does not, and mostly there is nothing to find.
        if (std::count_if(values, values + count, matches) == 0) return {};
        return std::find_if(values, values + count, matches) - values;
    };
    if (kind == Finder::Kind::zero) return first([](T x) { return x == 0; });
    if (kind == Finder::Kind::nan) return first([](T x) { return std::isnan(x); });
    return first([](T x) { return !std::isfinite(x); });
}

class RequireCall : public Call {
   public:
    RequireCall(const Signature& signature, Device device, std::string complaint)
        : valid_(signature.inputs[1]),
          copy_(conversion(device, signature.inputs[0], signature.outputs[0],
                           signature.outputs[0].axes)),
          finder_(Finder::Kind::zero, valid_, device),
          complaint_(std::move(complaint)) {}

    void run(const void* const* inputs, void* const* outputs) override {
        if (outputs[0]) copy_.run(inputs[0], outputs[0]);
        finder_.run(inputs[1]);
    }

    void check() override {
        if (const auto offset = finder_.found()) {
            throw EvaluationError(text(complaint_, valid_.axes.empty() ? "" : " at ",
                                       valid_.describe_element(*offset), "."));
        }
    }

   private:
    Type valid_;
    Conversion copy_;
    Finder finder_;
    std::string complaint_;
};

}  // namespace

struct Finder::Gpu {
    Kernel kernel;
    GpuArray first = GpuArray(1);  ///< as an integer: how far the first find is from the end
    std::optional<Flags> found = {};
};

Finder::Finder(Kind kind, const Type& type, Device device) : kind_(kind), type_(type) {
    if (device == Device::cpu) return;
    gpu_ = std::make_unique<Gpu>(Gpu{Kernel(
        text("using T = ", cuda_type_name(type.dtype), ";\n", "bool matches(T x) { return ",
             std::array{"x == 0", "x != x", "!isfinite(x)"}[static_cast<int>(kind)], "; }", R"(
extern "C" __global__ void kernel(const T* x, long long count, unsigned long long* first, volatile int* found) {
    long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
    while (i < count && !matches(x[i])) i += 1LL * gridDim.x * blockDim.x;
    if (i < count && atomicMax(first, count - i) == 0) *found = 1;
}
)"))});
}

Finder::~Finder() = default;

void Finder::run(const void* memory) {
    const Index count = type_.size();
    if (gpu_) {
        void* first = gpu_->first.write(Device::cuda);
        if (!gpu_->found) {
            gpu_->found.emplace(1);
            fill_zero(Device::cuda, first, sizeof(Index));
        }
        gpu_->kernel(grid_stride_shape(count), memory, count, first, gpu_->found->data());
    } else if (type_.dtype == DType::float32) {
        found_ = find_on_host(kind_, static_cast<const float*>(memory), count);
    } else {
        found_ = find_on_host(kind_, static_cast<const double*>(memory), count);
    }
}

std::optional<Index> Finder::found() {
    if (!gpu_ || !gpu_->found) return std::exchange(found_, {});
    synchronize();
    if (!std::exchange(*gpu_->found->data(), 0)) return {};
    Index from_end = 0;
    void* first = gpu_->first.write(Device::cuda);
    download(&from_end, first, sizeof from_end);
    fill_zero(Device::cuda, first, sizeof from_end);
    return type_.size() - from_end;
}

Signature Require::infer(const std::vector<Type>& inputs, DType /*precision*/) const {
    return {inputs, {inputs[0]}};
}

std::optional<Index> Require::window(const Signature& signature) const {
    // A source whose memory is shared takes a new buffer when it is set, which only a long copy
    // outweighs.
    if (signature.inputs[0].size() < large_array) return {};
    return 0;
}

std::unique_ptr<Call> Require::prepare(const Signature& signature, const Function& function) const {
    return std::make_unique<RequireCall>(signature, function.device, complaint_);
}

Output require(const Output& x, const Output& valid, std::string complaint) {
    return apply<Require>({x, valid}, std::move(complaint));
}

}  // namespace gna
