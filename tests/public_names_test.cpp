// The C++ names of docs/extending.md. This stops compiling when one of them disappears.

#include <gtest/gtest.h>

#include "gna.hpp"

namespace promised {

using gna::Accuracy;
using gna::apply;
using gna::Attributes;
using gna::Axes;
using gna::Axis;
using gna::Call;
using gna::complex_axis;
using gna::ComplexRule;
using gna::composite;
using gna::constant;
using gna::cuda_type_name;
using gna::Curvature;
using gna::Device;
using gna::device_info;
using gna::DType;
using gna::Error;
using gna::EvaluationError;
using gna::Expr;
using gna::FitOptions;
using gna::FitResult;
using gna::FitStatus;
using gna::Function;
using gna::GpuArray;
using gna::gradient;
using gna::grid_stride_shape;
using gna::Index;
using gna::iterate;
using gna::Iterated;
using gna::jacobian;
using gna::Kernel;
using gna::Linearization;
using gna::map;
using gna::Minimiser;
using gna::Names;
using gna::Output;
using gna::Outputs;
using gna::parameter;
using gna::PlacementScope;
using gna::pulls;
using gna::register_map;
using gna::Registration;
using gna::Signature;
using gna::Specialisation;
using gna::substitute;
using gna::text;
using gna::Transformation;
using gna::Type;
using gna::variable;
using gna::where;
using gna::wire;
using gna::WiringError;

TEST(PublicNames, AreEnoughToWireAndDifferentiate) {
    const Output x = parameter("x", 3.0)->output();
    const Output slope = gradient(x * x + x, {x});
    EXPECT_EQ(slope.values(), std::vector{7.0});
}

TEST(PublicNames, AreEnoughForALoop) {
    const Output rate = parameter("rate", 2.0)->output();
    const Axis year{"year", 3};
    const Output paid = constant(std::vector{1.0, 0.0, 5.0}, {year});
    const auto step = [&](const Outputs& state, const Outputs& entries) {
        return Outputs{rate * state[0] + entries[0]};
    };
    const Iterated account = iterate(step, {constant(std::vector{0.0}, {})}, year, {paid});
    EXPECT_EQ(account.history[0].values(), (std::vector{1.0, 2.0, 9.0}));
    EXPECT_EQ(gradient(account.last[0], {rate}).values(), std::vector{4.0});
}

}  // namespace promised
