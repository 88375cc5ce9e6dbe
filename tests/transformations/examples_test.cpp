// The GPU functions of every registered transformation, on its own examples.

#include "core/graph/registry.hpp"
#include "core/shapes/columns/step.hpp"
#include "tests/core/graph/support.hpp"

namespace gna::tests {
namespace {

struct Trial {
    const Registration& registration;
    const Example& example;
    DType dtype;

    Outputs wire(Device device) const {
        Outputs inputs;
        for (const Example::Input& input : example.inputs) {
            const auto seed = static_cast<unsigned>(inputs.size());
            inputs.push_back(variable(
                input.values.empty() ? drawn(element_count(input.axes), seed, input.low, input.high)
                                     : input.values,
                input.axes));
        }
        const PlacementScope scope(Placement{device, dtype});
        return apply_all(registration.make(example.attributes), inputs);
    }

    std::string name() const {
        return text(registration.kind, ", example ", &example - registration.examples.data(), ", ",
                    to_string(dtype));
    }
};

std::vector<Trial> trials() {
    std::vector<Trial> all;
    for (const auto& entry : registry()) {
        for (const Example& example : entry.second.examples) {
            if (example.inputs.empty()) continue;
            all.push_back({entry.second, example, DType::float64});
            if (example.fits_float32) all.push_back({entry.second, example, DType::float32});
        }
    }
    return all;
}

TEST(Examples, EveryTransformationHasOne) {
    ASSERT_FALSE(registry().empty());
    for (const auto& [kind, registration] : registry())
        EXPECT_TRUE(!registration.examples.empty() || registration.make({})->takes_columns())
            << kind;
}

TEST(Examples, TheKernelsOfEveryStepCompile) {
    GNA_SKIP_WITHOUT_NVRTC();
    std::vector<Kernel> kernels;
    for (const auto& [kind, registration] : registry()) {
        const auto& given = registration.examples;
        for (const Example& example : given.empty() ? std::vector<Example>(1) : given) {
            const TransformationPtr made = registration.make(example.attributes);
            const StepDefinition* definition = definition_of_step(*made);
            for (const FunctorCode& functor : definition ? definition->code : DeviceCode())
                kernels.emplace_back(functor.source());
        }
        EXPECT_NO_THROW(compile_queued_kernels()) << kind;
    }
}

TEST(Examples, TheirKernelsCompile) {
    GNA_SKIP_WITHOUT_NVRTC();
    Calls calls;
    for (const Trial& trial : trials())
        EXPECT_NO_THROW(prepare_behind(trial.wire(Device::cuda), calls)) << trial.name();
    EXPECT_GT(compile_queued_kernels(), std::ssize(registry()));
}

TEST(ExamplesOnGpu, AgreeWithTheCpu) {
    GNA_SKIP_WITHOUT_GPU();
    for (const Trial& trial : trials()) {
        const Outputs expected = trial.wire(Device::cpu);
        const Outputs found = trial.wire(Device::cuda);
        for (std::size_t k = 0; k < found.size(); ++k) {
            EXPECT_TRUE(agree(found[k].values(), expected[k].values(), tolerance_of(trial.dtype)))
                << trial.name() << ", output " << k;
        }
    }
}

}  // namespace
}  // namespace gna::tests
