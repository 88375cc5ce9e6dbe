// What a C++ program gets of complex arrays. All values are by hand, for a = 1 + 2i and b = 3 + 4i.

#include <numbers>

#include "gna.hpp"
#include "tests/core/graph/support.hpp"

namespace gna::tests {
namespace {

class ComplexRules : public ::testing::Test {
   protected:
    static Output complex(double re, double im) {
        return variable(Doubles{re, im}, {{complex_axis, 2}});
    }

    static std::string refusal(const std::function<void()>& wiring) {
        try {
            wiring();
        } catch (const WiringError& error) {
            return error.what();
        }
        return "nothing was refused";
    }

    static bool refuses(const std::function<void()>& wiring) {
        return refusal(wiring).find("takes real numbers") != std::string::npos;
    }

    Output a = complex(1, 2);
    Output b = complex(3, 4);
    Output ten = variable(Doubles{10}, {});
};

TEST_F(ComplexRules, OperatorsDoComplexArithmetic) {
    EXPECT_EQ((a * b).values(), (Doubles{-5, 10}));
    EXPECT_TRUE(agree((a / b).values(), {11.0 / 25, 2.0 / 25}));
    EXPECT_TRUE(agree((ten / a).values(), {2, -4}));
    EXPECT_EQ((a - b).values(), (Doubles{-2, -2}));
    EXPECT_EQ((2 * a * ten).values(), (Doubles{20, 40}));
}

TEST_F(ComplexRules, ARealTermAddsToTheRealPartAlone) {
    EXPECT_EQ((a + ten).values(), (Doubles{11, 2}));
    EXPECT_EQ((number(1) - a).values(), (Doubles{0, -2}));
    EXPECT_EQ(wire("Where", {number(0), a, ten})[0].values(), (Doubles{10, 0}));
}

TEST_F(ComplexRules, ARegisteredMapTakesItsComplexForm) {
    EXPECT_EQ(wire("Multiply", {a, b})[0].values(), (Doubles{-5, 10}));
    EXPECT_TRUE(
        agree(wire("Exp", {complex(std::log(2), std::numbers::pi / 2)})[0].values(), {0, 2}));
    EXPECT_TRUE(agree(wire("Sqrt", {b})[0].values(), {2, 1}));
    EXPECT_TRUE(agree(wire("Abs", {b})[0].values(), {5}));
}

TEST_F(ComplexRules, AContractionSumsComplexProducts) {
    const Output z = variable(Doubles{1, 2, 3, 4}, {{"i", 2}, {complex_axis, 2}});
    EXPECT_EQ(contract({z, z}, {"i"}).values(), (Doubles{-3 - 7, 4 + 24}));
    EXPECT_EQ(contract({z, ten}, {"i"}).values(), (Doubles{40, 60}));
}

TEST_F(ComplexRules, WhatHasNoRuleRefuses) {
    EXPECT_TRUE(refuses([&] {
        map(
            "Sine", [](Expr x) { return sin(x); }, a);
    }));
    EXPECT_TRUE(refuses([&] {
        on_host(
            a, [](double x) { return x * x; }, "square");
    }));
    EXPECT_TRUE(refuses([&] { wire("Cast", {a}, {{"dtype", "int32"}}); }));
    EXPECT_TRUE(refuses([&] { substitute({ten * ten}, {{ten, a}}); }));
    EXPECT_TRUE(refuses([&] { Minimiser(a, {parameter("p", 1)}); }));
    EXPECT_THROW(gradient(wire("Abs", {a})[0], {a}), WiringError);
}

TEST_F(ComplexRules, ARefusalNamesTheInputThatMustBeReal) {
    EXPECT_TRUE(refusal([&] {
                    wire("Where", {a, a, b});
                }).starts_with("Input \"condition\" of Where"));
    EXPECT_TRUE(refusal([&] { wire("Power", {a, b}); }).starts_with("Input \"b\" of Power"));
}

TEST_F(ComplexRules, ANodeThatIsWiredByHandTakesOnlyWhatNeedsNoOtherNode) {
    const auto by_hand = [](const char* kind, const Output& x, const Output& y) {
        const auto node = std::make_shared<Node>(make_transformation(kind));
        node->bind(0, x);
        node->bind(1, y);
        return node->output();
    };
    EXPECT_EQ(by_hand("Add", a, b).values(), (Doubles{4, 6}));
    EXPECT_TRUE(refuses([&] { by_hand("Add", a, ten); }));
    EXPECT_TRUE(refuses([&] { by_hand("Multiply", a, b); }));
}

TEST_F(ComplexRules, AUsersTransformationDeclaresItsOwn) {
    const auto halve = [](const Outputs& in) {
        return Outputs{map(
            "Half", [](Expr x) { return x / 2; }, in[0])};
    };
    const auto square = [](const Outputs& in) { return Outputs{in[0] * in[0]}; };
    EXPECT_TRUE(refuses([&] { apply_all(composite("Halve", {"x"}, {"y"}, halve), {b}); }));
    EXPECT_EQ(
        apply_all(composite("Halve", {"x"}, {"y"}, ComplexRule::linear(), halve), {b})[0].values(),
        (Doubles{1.5, 2}));
    EXPECT_EQ(
        apply_all(composite("Square", {"x"}, {"y"}, ComplexRule::own(), square), {b})[0].values(),
        (Doubles{-7, 24}));
}

TEST_F(ComplexRules, ARealReplacementOfAComplexArrayHasNoImaginaryPart) {
    EXPECT_EQ(substitute({a * b}, {{a, ten}})[0].values(), (Doubles{30, 40}));
    Plan plan({wire("ImaginaryPart", {a * b})[0]}, {a});
    EXPECT_EQ(*static_cast<const double*>(plan({{.output = ten}})[0].memory.get()), 40);
}

TEST_F(ComplexRules, DerivativesAndPlansWorkOnTheParts) {
    // (t a)^2 = t^2 (-3 + 4i), whose magnitude is 5 t^2.
    const Output squared = (ten * a) * (ten * a);
    EXPECT_TRUE(agree(jacobian(squared, {ten}).values(), {-60, 80}));
    Plan plan({gradient(wire("Abs", {squared})[0], {ten})}, {ten});
    const Doubles three = {3};
    EXPECT_NEAR(*static_cast<const double*>(plan({{.values = three}})[0].memory.get()), 30, 1e-12);
}

}  // namespace
}  // namespace gna::tests
