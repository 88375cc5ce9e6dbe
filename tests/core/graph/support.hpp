#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "core/graph/source.hpp"
#include "core/graph/traversal.hpp"
#include "core/shapes/arrays/map.hpp"
#include "cugna/kernel.hpp"
#include "tests/cugna/support.hpp"

#define GNA_SKIP_WITHOUT_NVRTC() \
    if (!::gna::can_compile_kernels()) GTEST_SKIP() << "No NVRTC"

/// Runs a suite that derives from `OnDevice` as Cpu/Suite and as Gpu/Suite.
#define GNA_ON_BOTH_DEVICES(suite)                                               \
    INSTANTIATE_TEST_SUITE_P(Cpu, suite, ::testing::Values(::gna::Device::cpu)); \
    INSTANTIATE_TEST_SUITE_P(Gpu, suite, ::testing::Values(::gna::Device::cuda))

namespace gna::tests {

/// New nodes go to the device that is the test's parameter.
class OnDevice : public ::testing::TestWithParam<Device> {
   protected:
    void SetUp() override {
        if (on_gpu()) {
            GNA_SKIP_WITHOUT_GPU();
        }
    }
    static bool on_gpu() { return GetParam() == Device::cuda; }

   private:
    PlacementScope scope_{GetParam()};
};

inline Doubles drawn(Index count, unsigned seed, double low = 0.5, double high = 2) {
    std::mt19937 random(seed);
    Doubles values(count);
    for (double& value : values) value = low + (high - low) * 0x1p-32 * random();
    return values;
}

inline Output drawn_variable(const Axes& axes, unsigned seed, const std::string& name = "") {
    return variable(drawn(element_count(axes), seed), axes, name);
}

inline Output sine(const Output& x) {
    return map(
        "Sine", [](Expr a) { return sin(a); }, x);
}

inline void set(const Output& source, const Doubles& values) {
    dynamic_cast<Source&>(source.node()).set(values);
}

/// Element by element, within `tolerance` of the largest expected value.
inline ::testing::AssertionResult agree(const Doubles& found, const Doubles& expected,
                                        double tolerance = 1e-12) {
    if (found.size() != expected.size()) {
        return ::testing::AssertionFailure() << found.size() << " values, not " << expected.size();
    }
    double scale = 0;
    for (const double value : expected) scale = std::max(scale, std::abs(value));
    for (std::size_t k = 0; k < found.size(); ++k) {
        if (std::abs(found[k] - expected[k]) <= tolerance * scale) continue;
        return ::testing::AssertionFailure()
               << "element " << k << " is " << found[k] << ", not " << expected[k];
    }
    return ::testing::AssertionSuccess();
}

inline double tolerance_of(DType dtype) { return dtype == DType::float32 ? 1e-4 : 1e-11; }

using Calls = std::vector<std::unique_ptr<Call>>;

/// Prepares the function of each node behind `outputs`. On the GPU that queues their kernels, for
/// as long as `calls` lives.
inline void prepare_behind(const Outputs& outputs, Calls& calls) {
    for (Node* node : upstream(outputs)) {
        const TransformationPtr transformation = operation(*node);
        if (node->is_source() || transformation->is_view()) continue;
        calls.push_back(transformation->prepare(node->signature(), node->function()));
    }
}

/// A user's transformation: a scalar function of one or two inputs of the same axes, with no
/// derivative rule. Each of its functions is a plain loop, so one on the GPU needs the stand-in.
class Elementwise : public Transformation {
   public:
    using Rule = std::function<double(double a, double b, const std::string& function)>;

    Elementwise(std::size_t inputs, Rule rule, std::vector<Function> functions)
        : Transformation("Elementwise", numbered("x", inputs)),
          rule_(std::move(rule)),
          functions_(std::move(functions)) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        const Type type = inputs[0].as(DType::float64);
        return {std::vector(inputs.size(), type), {type}};
    }
    std::vector<Function> functions() const override { return functions_; }
    bool passes(const std::string& /*axis*/) const override { return true; }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        struct PlainLoop : Call {
            void run(const void* const* inputs, void* const* outputs) override {
                const auto* a = static_cast<const double*>(inputs[0]);
                const auto* b = static_cast<const double*>(inputs[last]);
                auto* result = static_cast<double*>(outputs[0]);
                for (Index i = 0; i < size; ++i) result[i] = rule(a[i], b[i], name);
            }
            Rule rule;
            std::string name;
            Index size = 0;
            std::size_t last = 0;
        };
        auto call = std::make_unique<PlainLoop>();
        call->rule = rule_;
        call->name = function.name;
        call->size = signature.outputs[0].size();
        call->last = signature.inputs.size() - 1;
        return call;
    }

   private:
    Rule rule_;
    std::vector<Function> functions_;
};

/// `function` of each element, with a CPU function only.
inline Output on_host(const Output& x, const std::function<double(double)>& function,
                      const std::string& name) {
    const auto rule = [function](double a, double, const std::string&) { return function(a); };
    return apply<Elementwise>({x}, 1, rule, std::vector<Function>{{"main", Device::cpu}})
        .named(name);
}

}  // namespace gna::tests
