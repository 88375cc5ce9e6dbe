// Each pass of a plan alone: that it keeps the values, and what it saves.

#include "core/compiler/passes/passes.hpp"

#include "core/compiler/derivatives/alternatives.hpp"
#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/derivatives/lasting_zeros.hpp"
#include "core/compiler/passes/detached_checks.hpp"
#include "core/compiler/passes/fuse.hpp"
#include "core/compiler/passes/join_lines.hpp"
#include "core/compiler/passes/long_sums.hpp"
#include "core/compiler/passes/range_guard.hpp"
#include "core/compiler/passes/specialise.hpp"
#include "core/compiler/passes/wide_sums.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/compiler/schedule/executor.hpp"
#include "core/drivers/plans/rewrites.hpp"
#include "core/graph/layout.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/lines/lines.hpp"
#include "tests/core/graph/support.hpp"
#include "transformations/algebra/symmetric_system.hpp"

namespace gna::tests {
namespace {

std::vector<Doubles> run(const Schedule& schedule, const Outputs& vary) {
    Executor executor(std::make_shared<Schedule>(schedule));
    std::vector<const void*> inputs;
    for (const Output& source : vary) inputs.push_back(source.read(Device::cpu));
    executor.run(inputs, schedule.constants());
    std::vector<Doubles> results;
    for (std::size_t k = 0; k < schedule.results().size(); ++k) {
        const Type& type = schedule.result_type(k);
        rearrange(executor.result(k), type, results.emplace_back(type.size()).data(),
                  type.row_major());
    }
    return results;
}

double flops_of(const Schedule& schedule) {
    double total = 0;
    for (const auto& step : schedule.steps()) total += step.transformation->flops(step.signature);
    return total;
}

Index count_of(const Schedule& schedule, const std::string& kind) {
    return std::ranges::count(schedule.steps(), kind,
                              [](const auto& step) { return step.transformation->kind(); });
}

Index largest_result(const Schedule& schedule) {
    Index largest = 0;
    for (const auto& step : schedule.steps()) {
        for (const Type& type : step.signature.outputs) largest = std::max(largest, type.size());
    }
    return largest;
}

TEST(Specialise, ReplacesAFactorisationAccordingToWhatVaries) {
    const Axis rows{"i", 3};
    const Output matrix = variable(Doubles{2, 1, 0, 1, 3, 1, 0, 1, 4}, {rows, rows.primed()});
    const Output diagonal = drawn_variable({rows}, 1);
    const Output b = drawn_variable({rows}, 2);
    const Output u = SymmetricSystem(matrix, diagonal, {"i"}).solve(b);
    for (const Output& varying : {b, diagonal, matrix}) {
        const Schedule schedule(specialise({u}, {varying}), {varying}, Device::cpu);
        EXPECT_EQ(count_of(schedule, "Cholesky"), varying == matrix ? 1 : 0);
        EXPECT_EQ(count_of(schedule, "IterativeSolve"), varying == diagonal ? 1 : 0);
        set(diagonal, drawn(3, static_cast<unsigned>(varying.node().id())));
        EXPECT_TRUE(agree(run(schedule, {varying})[0], u.values()));
    }
}

/// x^2 y / 2, with forms for a fixed y that give other numbers, so that a test sees which was
/// taken.
class MapForms : public ::testing::Test {
   protected:
    static Map::Definition times(double factor) {
        return [=](const Exprs& in) { return Exprs{factor * in[0] * in[0] * in[1] / 2}; };
    }
    static double value(const Output& output, const Outputs& vary, Accuracy accuracy) {
        return specialise({output}, vary, {accuracy})[0].values()[0];
    }

    Output x = variable(Doubles{2}, {});
    Output y = variable(Doubles{3}, {});
    Output product =
        apply<Map>({x, y}, "Product", Names{"x", "y"}, Names{"result"}, times(1),
                   Map::FasterForms{{{"y"}, times(100), Accuracy::absolute}, {{"y"}, times(10)}});
};

TEST_F(MapForms, TheFirstThatIsAccurateEnoughIsTaken) {
    EXPECT_EQ(value(product, {x}, Accuracy::absolute), 600);
    EXPECT_EQ(value(product, {x}, Accuracy::relative), 60);
    EXPECT_EQ(value(product, {x}, Accuracy::as_written), 6);
}

TEST_F(MapForms, NoneIsTakenIfWhatItNeedsFixedVaries) {
    EXPECT_EQ(value(product, {x, y}, Accuracy::absolute), 6);
}

TEST_F(MapForms, NoneIsTakenIfItsFixedArraysWouldCostMoreThanTheySave) {
    EXPECT_EQ(specialise({product}, {x}, {.runs = 1})[0], product);
    const Output large = replace({product}, {{y, positions({"i", 1 << 20})}})[0];
    EXPECT_EQ(specialise({large}, {x})[0], large);
    const Output batch = positions({"batch", 100});
    const Output scan = replace({product}, {{x, batch}})[0];
    EXPECT_NE(specialise({scan}, {batch}, {.runs = 1})[0], scan);
}

TEST_F(MapForms, ADerivativeThatWasTakenBeforeHasThemToo) {
    EXPECT_EQ(value(adjoints(product, {x})[0], {x}, Accuracy::relative), 60);
    EXPECT_EQ(value(slopes({product}, {{x}, 0}).outputs[0], {x}, Accuracy::relative), 60);
    EXPECT_EQ(value(adjoints(product, {y})[0], {x}, Accuracy::relative), 2);
}

TEST_F(MapForms, WhatFeedsAComparisonStaysAsWritten) {
    const Output small = map(
        "Less", [](Expr a) { return a < 7; }, product);
    EXPECT_EQ(value(small, {x}, Accuracy::relative), 1);
}

TEST_F(MapForms, ACarefulPlanTakesNone) {
    Outputs reread;
    EXPECT_EQ(run_passes({product}, {x}, {}, reread)[0].values(), Doubles{60});
    EXPECT_EQ(run_passes({product}, {x}, {.careful = true}, reread)[0].values(), Doubles{6});
}

/// 100 bins of 12 points. Those of bin b read the entries b / 10 and b / 10 + 1 in turn.
class LookupWindows : public ::testing::Test {
   protected:
    static Doubles entries() {
        Doubles all;
        for (Index k = 0; k < 1200; ++k) {
            const Index entry = k / 120 + k % 2;
            all.push_back(static_cast<double>(entry));
        }
        return all;
    }
    static Index largest_lookup(const Schedule& schedule) {
        Index largest = 0;
        for (const auto& step : schedule.steps()) {
            if (dynamic_cast<const Lookup*>(step.transformation.get()))
                largest = std::max(largest, step.signature.inputs[1].size());
        }
        return largest;
    }

    Output index = variable(entries(), {{"bin", 100}, {"point", 12}});
    Output table = drawn_variable({{"knot", 11}}, 1);
    Output sums = contract({gather(table, "knot", index)}, {"point"});
    Assumptions assumptions;
};

TEST_F(LookupWindows, AGatherReadsTwoEntriesForEachBin) {
    const Schedule schedule(specialise({sums}, {table}, {.assumptions = &assumptions}), {table},
                            Device::cpu);
    EXPECT_EQ(largest_lookup(schedule), 200);
    const Doubles heights = table.values();
    Doubles expected;
    for (int bin = 0; bin < 100; ++bin)
        expected.push_back(6 * (heights[bin / 10] + heights[bin / 10 + 1]));
    EXPECT_TRUE(agree(run(schedule, {table})[0], expected));
}

TEST_F(LookupWindows, AScatterAddsTwoSumsForEachBin) {
    const Output ones = variable(Doubles(1200, 1), index.axes());
    const Output counts = apply<Scatter>({ones, index}, Names{"bin", "point"}, Axis{"knot", 11});
    const Schedule schedule(specialise({counts}, {ones}, {.assumptions = &assumptions}), {ones},
                            Device::cpu);
    EXPECT_EQ(largest_lookup(schedule), 200);
    Doubles expected(11, 120);
    expected.front() = expected.back() = 60;
    EXPECT_EQ(run(schedule, {ones})[0], expected);
}

TEST_F(LookupWindows, TheAssumptionFailsWhileAnIndexIsOutside) {
    specialise({sums}, {table}, {.assumptions = &assumptions});
    EXPECT_TRUE(assumptions.hold());
    Doubles moved = entries();
    moved[0] = 2;
    set(index, moved);
    EXPECT_FALSE(assumptions.hold());
    set(index, entries());
    EXPECT_TRUE(assumptions.hold());
}

TEST_F(LookupWindows, NoneAreMadeUnlessSomeoneChecksThem) {
    EXPECT_EQ(specialise({sums}, {table})[0], sums);
    Assumptions of_a_batch({"bin"});
    EXPECT_EQ(specialise({sums}, {table}, {.assumptions = &of_a_batch})[0], sums);
}

TEST_F(LookupWindows, NoneAreMadeWhereAComparisonWouldHideTheirNaN) {
    const Output large = map(
        "Less", [](Expr a) { return 1 < a; }, sums);
    EXPECT_EQ(specialise({large}, {table}, {.assumptions = &assumptions})[0], large);
}

TEST(ChooseAlternatives, TakesTheFastFormulaUnlessThePlanIsCareful) {
    const Output x = variable(Doubles{0.5}, {});
    const Output either = alternatives(2 * x, sine(x));
    for (const bool careful : {false, true}) {
        const Schedule schedule(choose_alternatives({either}, {x}, careful), {x}, Device::cpu);
        EXPECT_TRUE(agree(run(schedule, {x})[0], {careful ? std::sin(0.5) : 1}));
        EXPECT_EQ(schedule.steps().size(), 1U);
    }
}

TEST(LastingZeros, GiveAFixedZeroTimesAnInfiniteSlopeTheSlopeZero) {
    const Output x = variable(Doubles{0}, {});
    const Output root = map(
        "Root", [](Expr a) { return sqrt(a); }, x);
    const Output slope = slopes({variable(Doubles{0}, {}) * root + 3 * x}, {{x}, 0}).outputs[0];
    EXPECT_TRUE(std::isnan(run(Schedule({slope}, {x}, Device::cpu), {x})[0][0]));
    EXPECT_EQ(run(Schedule(with_lasting_zeros({slope}, {x}), {x}, Device::cpu), {x})[0],
              Doubles{3});
}

TEST(DetachChecks, TakesTheCheckOfALargeArrayOutOfTheWayOfItsValues) {
    const Output x = drawn_variable({{"i", 1 << 17}}, 1);
    const Output positive = map(
        "Positive", [](Expr a) { return a > 0; }, x);
    const Output y = sine(require(x, positive, "it is negative"));
    const Schedule schedule(detach_checks({y}, {x}), {x}, Device::cpu);
    EXPECT_EQ(count_of(schedule, "Require"), 0);
    EXPECT_EQ(count_of(schedule, "Assertion"), 1);
    EXPECT_TRUE(agree(run(schedule, {x})[0], y.values()));
}

TEST(JoinLines, JoinsNeighboursAlongOneAxisUnlessWhatLiesBetweenIsRead) {
    const Output z = drawn_variable({{"row", 3}, {"t", 10}, {complex_axis, 2}}, 1);
    const Output spectrum = along_lines("Forward", z, "t", {fourier()});
    const Output back = along_lines("Back", spectrum, "t", {inverse_fourier()});
    const Output across = along_lines("Across", spectrum, "row", {fourier()});
    const auto passes = [&](const Outputs& outputs) {
        const Schedule schedule(join_lines(outputs, {z}), {z}, Device::cpu);
        EXPECT_TRUE(
            agree(run(schedule, {z})[0], outputs[0] == back ? z.values() : outputs[0].values()));
        return std::ssize(schedule.steps()) - count_of(schedule, "Convert");
    };
    EXPECT_EQ(passes({back}), 1);
    EXPECT_EQ(passes({back, spectrum}), 2);
    EXPECT_EQ(passes({across}), 2);
}

TEST(FlattenWideSums, AddsAHundredTermsInAFewSteps) {
    const Output x = variable(Doubles{0.5}, {});
    Output total = x;
    for (int k = 2; k <= 100; ++k) total = total + k * x;
    const Schedule schedule(flatten_wide_sums({total}, {x}), {x}, Device::cpu);
    EXPECT_EQ(run(schedule, {x})[0], Doubles{5050 * 0.5});
    EXPECT_EQ(schedule.steps().size(), 99U + 5);  // the products, and 32 terms to a sum
}

TEST(LengthenSums, JoinsALargeSumWithTheSmallOneThatFollows) {
    const Output x = drawn_variable({{"i", 2048}}, 1);
    const Output y = drawn_variable({{"j", 4096}}, 2);
    const Output weights = drawn_variable({{"j", 4096}}, 3);
    const Output total = contract({contract({x, y, x}, {"i"}), weights}, {"j"});
    const Schedule schedule(lengthen_sums({total}, {x}), {x}, Device::cpu);
    EXPECT_EQ(largest_result(schedule), 1);
    const double expected =
        contract({x, x}, {"i"}).values()[0] * contract({y, weights}, {"j"}).values()[0];
    EXPECT_TRUE(agree(run(schedule, {x})[0], {expected}));
}

TEST(RangeGuard, LeavesAContinuedFractionRoomForOtherValues) {
    const Output x = drawn_variable({{"i", 8}}, 1);
    Output fraction = x;
    for (int depth = 0; depth < 14; ++depth) fraction = x + fraction / (fraction * fraction + x);
    const Output total = contract({fraction, x, drawn_variable({{"i", 8}}, 2)}, {"i"});
    RangeGuard guard;
    const Outputs folded = fold({total}, {x}, {.guard = &guard});
    guard.finish();
    EXPECT_TRUE(agree(folded[0].values(), total.values()));
    EXPECT_TRUE(guard.holds([](std::size_t /*leaf*/) { return 1.0; }));
}

/// Takes its input in one layout alone, as a matrix product does.
class Reader : public Transformation {
   public:
    explicit Reader(Type wanted) : Transformation("Reader", {"x"}), wanted_(std::move(wanted)) {}

    Signature infer(const std::vector<Type>& /*inputs*/, DType precision) const override {
        return {{wanted_}, {Type(precision, {})}};
    }

   private:
    Type wanted_;
};

TEST(SpareConversions, LetsALoopOnTheGpuWriteTheLayoutThatItsReaderWants) {
    const Output x = drawn_variable({{"a", 8}, {"b", 64}, {"c", 1024}}, 1);
    const Output y = contract({x, x}, {});
    // The reader wants the two outer axes in the other order.
    const Type wanted = y.type().with_inner({"b", "a", "c"});
    const Output read = apply<Reader>({y}, wanted);
    EXPECT_EQ(count_of(Schedule({read}, {x}, Device::cpu), "Convert"), 1);
    const Schedule schedule({read}, {x}, Device::cuda);
    ASSERT_EQ(schedule.steps().size(), 2U);
    EXPECT_TRUE(schedule.steps()[0].signature.outputs[0].same_layout(wanted));
}

/// A response applied to a sum over a fine grid, in which only one short factor varies.
class Fold : public ::testing::Test {
   protected:
    Output weights = drawn_variable({{"source", 3}}, 1);
    Output efficiency = variable(Doubles{0.5}, {});
    Output spectra = drawn_variable({{"source", 3}, {"grid", 500}}, 2);
    Output response = drawn_variable({{"bin", 10}, {"grid", 500}}, 3);
    Output background = drawn_variable({{"grid", 500}}, 4);
    Output counts = contract(
        {response, efficiency* contract({weights * spectra}, {"source"}) + background}, {"grid"});
    Outputs folded = fold({counts}, {weights}, {});
};

TEST_F(Fold, LeavesOnlyTheShortAxesInTheSteps) {
    const Schedule schedule(folded, {weights}, Device::cpu);
    EXPECT_TRUE(agree(run(schedule, {weights})[0], counts.values()));
    EXPECT_GT(flops_of(Schedule({counts}, {weights}, Device::cpu)), 10000);
    EXPECT_LT(flops_of(schedule), 200);
}

TEST_F(Fold, RefreshesItsConstantsOnlyWhenAFixedValueChanges) {
    const Schedule schedule(folded, {weights}, Device::cpu);
    const auto calls_so_far = [&] {
        Index calls = 0;
        for (const Node* node : upstream(folded)) calls += node->calls();
        return calls;
    };
    run(schedule, {weights});
    const Index calls = calls_so_far();
    set(weights, {3, -1, 2});
    const Doubles before = run(schedule, {weights})[0];
    EXPECT_EQ(calls_so_far(), calls);
    EXPECT_TRUE(agree(before, counts.values()));
    set(efficiency, {0.9});
    const Doubles after = run(schedule, {weights})[0];
    EXPECT_NE(after, before);
    EXPECT_TRUE(agree(after, counts.values()));
}

/// The sum over a grid of sin(frequency x) times fixed coefficients.
class Fuse : public ::testing::Test {
   protected:
    Output frequency = variable(Doubles{1.3}, {});
    Output x = drawn_variable({{"bin", 8}, {"grid", 600}}, 1);
    Output coefficients = drawn_variable(x.axes(), 2);
    Output wave = sine(frequency * x);
    Output total = contract({wave, coefficients}, {"grid"});
};

TEST_F(Fuse, KeepsAMapOutOfMemory) {
    const Schedule schedule(fuse({total}, {frequency}), {frequency}, Device::cpu);
    EXPECT_TRUE(agree(run(schedule, {frequency})[0], total.values()));
    EXPECT_EQ(schedule.steps().size(), 1U);
    EXPECT_EQ(largest_result(schedule), 8);
}

TEST_F(Fuse, StoresAWantedMapFromTheLoopThatSumsIt) {
    const Schedule schedule(fuse({total, wave}, {frequency}), {frequency}, Device::cpu);
    const auto results = run(schedule, {frequency});
    EXPECT_TRUE(agree(results[0], total.values()));
    EXPECT_TRUE(agree(results[1], wave.values()));
    EXPECT_EQ(schedule.steps().size(), 1U);
}

TEST_F(Fuse, AValueAndItsDerivativeShareOneLoop) {
    const Output slope = slopes({total}, {{frequency}, 0}).outputs[0];
    const auto schedule = compile({total, slope}, {frequency}, {});
    const auto reads_grid = [](const Schedule::Step& step) {
        return find(aligned_axes(step.signature.inputs), "grid") != nullptr;
    };
    EXPECT_EQ(std::ranges::count_if(schedule->steps(), reads_grid), 1) << schedule->explain();
    EXPECT_EQ(largest_result(*schedule), 8) << schedule->explain();

    const Doubles at = x.values();
    const Doubles c = coefficients.values();
    Doubles expected(8);
    for (std::size_t k = 0; k < at.size(); ++k)
        expected[k / 600] += c[k] * at[k] * std::cos(1.3 * at[k]);
    const auto results = run(*schedule, {frequency});
    EXPECT_TRUE(agree(results[0], total.values()));
    EXPECT_TRUE(agree(results[1], expected));
}

TEST(Scheduling, AChainTakesTurnsOnTwoBuffers) {
    const Output x = drawn_variable({{"i", 1000}}, 1);
    Output y = x;
    for (int k = 0; k < 10; ++k) y = sine(y);
    const Schedule schedule({y}, {x}, Device::cpu);
    EXPECT_EQ(schedule.steps().size(), 10U);
    EXPECT_LT(schedule.bytes(), 3 * x.type().bytes());
    EXPECT_TRUE(agree(run(schedule, {x})[0], y.values()));
}

TEST(Scheduling, KeepsABufferUntilItsLastUse) {
    const Output x = drawn_variable({{"i", 100}}, 1);
    const Output fixed = drawn_variable({{"j", 3}}, 2);
    const Output early = sine(x);
    const Output late = sine(sine(sine(early) * fixed)) - early;
    const Outputs outputs = {sine(early), contract({late}, {"i"}), x, sine(fixed)};
    const auto results = run(Schedule(outputs, {x}, Device::cpu), {x});
    for (std::size_t k = 0; k < outputs.size(); ++k)
        EXPECT_TRUE(agree(results[k], outputs[k].values())) << k;
}

TEST(Tangents, TheirParameterAxisNeverMeetsTheLargeAxis) {
    const Axis knots{"knot", 50};
    const Axis grid{"grid", 2000};
    const Index bins = 4;
    Doubles index;
    for (Index k = 0; k < grid.size; ++k) index.push_back(static_cast<double>(k % knots.size));
    const Output heights = drawn_variable({knots}, 1);
    const Output response = drawn_variable({{"bin", bins}, grid}, 2);
    const Output counts =
        contract({response, sine(gather(heights, "knot", constant(index, {grid})))}, {"grid"});
    const Output derivatives = jacobian(counts, {heights});
    const auto schedule = compile({derivatives}, {heights}, {});
    EXPECT_LE(largest_result(*schedule), bins * grid.size) << schedule->explain();
    EXPECT_LT(flops_of(*schedule), knots.size * grid.size) << schedule->explain();

    const Doubles h = heights.values();
    const Doubles r = response.values();
    Doubles expected(bins * knots.size);
    for (Index k = 0; k < std::ssize(r); ++k) {
        const Index knot = k % grid.size % knots.size;
        expected[k / grid.size * knots.size + knot] += r[k] * std::cos(h[knot]);
    }
    EXPECT_TRUE(agree(run(*schedule, {heights})[0], expected));
}

class WithoutARule : public ::testing::Test {
   protected:
    WithoutARule() {
        warnings.clear();
        host_hooks().warn = [](const std::string& message) { warnings += message; };
    }
    ~WithoutARule() override { host_hooks() = hooks; }

    static double cube(double a) { return a * a * a; }

    static inline std::string warnings;
    HostHooks hooks = host_hooks();
    Output x = variable(Doubles{-2, 0, 3}, {{"i", 3}});
    Output y = on_host(x, cube, "my cube");
};

// Central differences with steps of 1e-5 leave about 1e-10.
TEST_F(WithoutARule, ANodeIsDifferencedForwardWithAWarning) {
    EXPECT_TRUE(agree(jacobian(y, {x}).values(), {12, 0, 0, 0, 0, 0, 0, 0, 27}, 1e-8));
    EXPECT_NE(warnings.find("\"my cube\""), std::string::npos) << warnings;
}

TEST_F(WithoutARule, ANodeIsDifferencedInReverseWithAWarning) {
    const Output total = contract({y, constant(Doubles{1, 5, 2}, x.axes())}, {"i"});
    EXPECT_TRUE(agree(gradient(total, {x}).values(), {12, 0, 54}, 1e-8));
    EXPECT_NE(warnings.find("\"my cube\""), std::string::npos) << warnings;
}

TEST_F(WithoutARule, ANodeThatDoesNotVaryCausesNoWarning) {
    const Output scale = variable(Doubles{2}, {});
    EXPECT_TRUE(agree(jacobian(scale * y, {scale}).values(), {-8, 0, 27}));
    EXPECT_EQ(warnings, "");
}

}  // namespace
}  // namespace gna::tests
