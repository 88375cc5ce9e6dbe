// Two transformations for gna, built outside it. docs/extending.md walks through them.

#include <gna.hpp>

namespace {

using namespace gna;

// Birks' law. The loss is in MeV/cm, and kb in cm/MeV.
const Registration birks =
    register_map("Birks", "The light that an energy loss gives", {"loss", "kb"},
                 [](Expr loss, Expr kb) { return loss / (1 + kb * loss); });

/// Arrays of `lines` x `length`, and a window that reaches `reach` entries to each side.
struct Window {
    Index lines;
    Index length;
    Index reach;
};

/// Adds up each window afresh.
template <class T>
void add_directly(Window w, const T* x, T* result) {
    for (Index i = 0; i < w.length; ++i) {
        double sum = 0;
        for (Index j = std::max<Index>(i - w.reach, 0); j <= i + w.reach && j < w.length; ++j)
            sum += x[j];
        result[i] = static_cast<T>(sum / static_cast<double>(2 * w.reach + 1));
    }
}

/// Slides the window along: faster for a wide one, but rounding errors add up.
template <class T>
void add_running(Window w, const T* x, T* result) {
    double sum = 0;
    for (Index j = 0; j < w.reach && j < w.length; ++j) sum += x[j];
    for (Index i = 0; i < w.length; ++i) {
        if (i + w.reach < w.length) sum += x[i + w.reach];
        if (i > w.reach) sum -= x[i - w.reach - 1];
        result[i] = static_cast<T>(sum / static_cast<double>(2 * w.reach + 1));
    }
}

template <class T>
class OnCpu : public Call {
   public:
    OnCpu(Window window, bool running)
        : window_(window), add_(running ? add_running<T> : add_directly<T>) {}

    void run(const void* const* inputs, void* const* outputs) override {
        for (Index line = 0; line < window_.lines; ++line) {
            add_(window_, static_cast<const T*>(inputs[0]) + line * window_.length,
                 static_cast<T*>(outputs[0]) + line * window_.length);
        }
    }

   private:
    Window window_;
    void (*add_)(Window, const T*, T*);
};

constexpr const char* kernel_source = R"(
extern "C" __global__ void kernel(long long count, long long length, long long reach, const T* x, T* result) {
    for (long long k = 1LL * blockIdx.x * blockDim.x + threadIdx.x; k < count; k += 1LL * gridDim.x * blockDim.x) {
        const long long i = k % length;
        double sum = 0;
        for (long long j = max(i - reach, 0LL); j <= i + reach && j < length; ++j) sum += x[k - i + j];
        result[k] = sum / (2 * reach + 1);
    }
}
)";

class OnGpu : public Call {
   public:
    OnGpu(Window window, DType dtype)
        : window_(window), kernel_(text("using T = ", cuda_type_name(dtype), ";", kernel_source)) {}

    void run(const void* const* inputs, void* const* outputs) override {
        const Index count = window_.lines * window_.length;
        kernel_(grid_stride_shape(count), count, window_.length, window_.reach, inputs[0],
                outputs[0]);
    }

   private:
    Window window_;
    Kernel kernel_;
};

class MovingAverage : public Transformation {
   public:
    MovingAverage(std::string over, Index reach)
        : Transformation("MovingAverage", {"x"}), over_(std::move(over)), reach_(reach) {}

    // Asking for the axis innermost makes all the others, a batch's too, a count of lines.
    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        const Type lines = inputs[0].as(precision).with_inner({inputs[0].axis(over_).name});
        return {{lines}, {lines}};
    }
    bool passes(const std::string& axis) const override { return axis != over_; }
    ComplexRule complex_rule() const override { return ComplexRule::linear(); }

    std::vector<Function> functions() const override {
        return {{"main", Device::cpu}, {"gpu", Device::cuda}, {"running", Device::cpu}};
    }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        const Type& type = signature.outputs[0];
        const Index length = type.axis(over_).size;
        const Window window{length ? type.size() / length : 0, length, reach_};
        if (function.device == Device::cuda) return std::make_unique<OnGpu>(window, type.dtype);
        const bool running = function.name == "running";
        if (type.dtype == DType::float32) return std::make_unique<OnCpu<float>>(window, running);
        return std::make_unique<OnCpu<double>>(window, running);
    }

    // A linear map is its own tangent, and a symmetric one its own adjoint too.
    std::optional<Outputs> tangent(const Linearization& node) const override {
        return Outputs{apply<MovingAverage>(node.seeds, over_, reach_)};
    }
    std::optional<Outputs> adjoint(const Linearization& node) const override {
        return tangent(node);
    }

   private:
    std::string over_;
    Index reach_;
};

const Registration moving_average(
    "MovingAverage", "The mean of the entries within a reach, with zeros beyond the ends",
    {"over", "reach"},
    [](const Attributes& attributes) {
        const double reach = attributes.get<double>("reach");
        if (!(reach >= 0 && reach < 1e9 && reach == std::floor(reach)))
            throw WiringError("the reach must be a whole number of entries.");
        return std::make_shared<MovingAverage>(attributes.get<std::string>("over"),
                                               static_cast<Index>(reach));
    },
    {});

}  // namespace
