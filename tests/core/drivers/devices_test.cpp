// Plans, fits and their errors on both devices, and their kernels through NVRTC without a GPU.

#include "core/drivers/fit/minimiser.hpp"
#include "core/drivers/plans/plan.hpp"
#include "core/drivers/search/solver.hpp"
#include "core/graph/layout.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"
#include "cugna/memory.hpp"
#include "tests/core/graph/support.hpp"
#include "transformations/algebra/cholesky.hpp"
#include "transformations/algebra/symmetric_system.hpp"

namespace gna::tests {
namespace {

Doubles values_in(const Plan::Result& result) {
    Doubles values(result.type.size());
    rearrange(result.memory.get(), result.type, values.data(),
              result.type.row_major().as(DType::float64));
    return values;
}

Doubles call(Plan& plan, const Doubles& values) { return values_in(plan({{values}})[0]); }

Output guarded(const Output& x) {
    const auto positive = [](Expr a) { return a > 0; };
    return require(x, map("IsPositive", positive, x), "x must be positive").named("guard");
}

ParameterPtr array_parameter(const std::string& name, const Doubles& values, const Axes& axes = {},
                             const Parameter::Prior& prior = {}) {
    return std::make_shared<Parameter>(name, values, axes, prior);
}

/// Falls off by half with each step from the diagonal.
Doubles banded(Index n) {
    Doubles values;
    for (Index i = 0; i < n; ++i) {
        for (Index j = 0; j < n; ++j) values.push_back(std::pow(0.5, std::abs(i - j)));
    }
    return values;
}

/// A falling spectrum on a flat background, with correlated bins.
struct Spectrum {
    explicit Spectrum(bool covariance_follows = false) {
        const Axis bins{"bin", 40};
        Doubles counts = drawn(bins.size, 1, -2, 2);
        for (Index i = 0; i < bins.size; ++i)
            counts[i] += 200 * std::exp(-0.1 * static_cast<double>(i)) + 30;
        const auto shape = [](Expr x, Expr height, Expr slope, Expr floor) {
            return height * exp(-slope * x) + floor;
        };
        const Output prediction = map("Spectrum", shape, positions(bins), parameters[0]->output(),
                                      parameters[1]->output(), parameters[2]->output());
        Output matrix = constant(banded(bins.size), {bins, bins.primed()});
        if (covariance_follows) matrix = matrix * parameters[2]->output();
        chi2 = apply_all(make_transformation("Chi2", {{"covariance", true}}),
                         {prediction, variable(counts, {bins}), matrix})[0];
    }

    Outputs variables() const {
        return {parameters[0]->output(), parameters[1]->output(), parameters[2]->output()};
    }

    std::vector<ParameterPtr> parameters = {array_parameter("height", {150}),
                                            array_parameter("slope", {0.12}),
                                            array_parameter("floor", {25})};
    Output chi2;
};

/// Independent problems: |x - target|^2, with each x between 0.8 and 1.7.
struct Boxes {
    Boxes(Index problems, Index elements)
        : target(drawn_variable({{"toy", problems}, {"i", elements}}, 5)),
          x(array_parameter("x", Doubles(elements, 1), {{"i", elements}},
                            {.lower = Doubles(elements, 0.8), .upper = Doubles(elements, 1.7)})),
          statistic(contract({(x->output() - target) * (x->output() - target)}, {"i"})) {}

    Output target;
    ParameterPtr x;
    Output statistic;
};

/// With a compute capability: a T4, an H100 and an RTX 5090.
struct DriverSources : testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Gpus, DriverSources, testing::Values(75, 90, 120));

TEST_P(DriverSources, OfAFitCompile) {
    GNA_SKIP_WITHOUT_NVRTC();
    const FoldOptions options{Device::cuda};
    const Boxes boxes(7, 3);
    const Solver batch(
        compile_objective(boxes.statistic, {boxes.x->output()}, Curvature::exact, 7, options)
            .schedule,
        7, {.n = 3, .axes = 1});
    const Spectrum spectrum;
    const auto objective =
        compile_objective(spectrum.chi2, spectrum.variables(), Curvature::gauss_newton, 1, options)
            .schedule;
    const Solver single(objective, 1, {.n = 3, .axes = 0});
    EXPECT_NE(objective->explain().find("IterativeSolve"), std::string::npos);
    for (const auto& step : objective->steps()) EXPECT_EQ(step.node->device(), Device::cuda);
    EXPECT_GT(compile_queued_kernels_for(GetParam()), 2);
}

using Plans = OnDevice;
GNA_ON_BOTH_DEVICES(Plans);

// On the GPU the first call launches the steps, the second records them, and later ones replay.
TEST_P(Plans, FollowTheirArgumentsAndConstantsFromCallToCall) {
    const Axis rows{"i", 20};
    const Axis inner{"j", 30};
    const Axis columns{"k", 10};
    const Output x = drawn_variable({inner, columns}, 1);
    const Output matrix = drawn_variable({rows, inner}, 2);
    Plan plan({contract({sine(contract({matrix, sine(x)}, {"j"}))}, {"k"})}, {x});
    EXPECT_EQ(plan.device(), GetParam());
    for (unsigned round = 0; round < 6; ++round) {
        if (round == 4) set(matrix, drawn(rows.size * inner.size, 3));
        const Doubles m = matrix.values();
        const Doubles v = drawn(inner.size * columns.size, 10 + round);
        Doubles expected(rows.size);
        for (Index i = 0; i < rows.size; ++i) {
            for (Index k = 0; k < columns.size; ++k) {
                double sum = 0;
                for (Index j = 0; j < inner.size; ++j)
                    sum += m[i * inner.size + j] * std::sin(v[j * columns.size + k]);
                expected[i] += std::sin(sum);
            }
        }
        EXPECT_TRUE(agree(call(plan, v), expected)) << "call " << round;
    }
}

TEST_P(Plans, RunAStepThatHasOnlyACpuFunction) {
    const Output x = variable(Doubles{1, 2}, {{"i", 2}});
    const auto cube = [](double a) { return a * a * a; };
    Plan plan({contract({sine(on_host(x + x, cube, "cube"))}, {"i"})}, {x});
    EXPECT_EQ(plan.device(), GetParam());
    for (const double a : {0.5, 1.0, 1.5})
        EXPECT_TRUE(agree(call(plan, {a, 1}), {std::sin(8 * a * a * a) + std::sin(8.0)}));
}

TEST_P(Plans, AGuardSpeaksBeforeTheHostStepThatItProtects) {
    const Output x = variable(Doubles{1, 4}, {{"i", 2}});
    const auto root = [](double a) {
        if (a < 0) throw Error("no root");
        return std::sqrt(a);
    };
    Plan plan({on_host(guarded(x), root, "root")}, {x});
    EXPECT_TRUE(throws_with<EvaluationError>("x must be positive", [&] { call(plan, {1, -1}); }));
    EXPECT_EQ(call(plan, {9, 16}), (Doubles{3, 4}));
}

TEST_P(Plans, ABatchTooLargeForMemoryGoesInChunks) {
    const Axis grid{"i", 1000};
    const Output x = variable(Doubles{1}, {});
    const Output wave = sine(x * positions(grid));
    Plan plan({contract({sine(wave * contract({wave}, {"i"}))}, {"i"})}, {x});
    const Output points = drawn_variable({{"point", 1501}}, 1);

    struct PoolLimit {
        ~PoolLimit() { set_pool_limit(before); }
        Index before = pool_state().limit;
    } const restore;
    set_pool_limit(pool_state().used + (8 << 20));
    const Doubles found = values_in(plan({{.output = points}})[0]);
    EXPECT_NE(plan.explain().find("chunks"), std::string::npos) << plan.explain();

    Doubles expected;
    for (const double a : points.values()) {
        const double total = std::sin(500 * a) * std::sin(499.5 * a) / std::sin(a / 2);
        expected.push_back(0);
        for (int i = 0; i < grid.size; ++i) expected.back() += std::sin(std::sin(a * i) * total);
    }
    EXPECT_TRUE(agree(found, expected, 1e-9));  // phases of up to 2000 lose three digits
}

using Solves = OnDevice;
GNA_ON_BOTH_DEVICES(Solves);

TEST_P(Solves, ByFactorAndByIterationUndoAProduct) {
    const Index n = 70;
    const Axis rows{"i", n};
    const Doubles m = banded(n);
    const Output matrix = constant(m, {rows, rows.primed()});
    const Output diagonal = drawn_variable({{"system", 2}, rows}, 1);
    const Output b = drawn_variable({{"system", 2}, {"column", 3}, rows}, 2);
    const Output u = SymmetricSystem(matrix, diagonal, {"i"}).solve(b);
    const auto product = [&](const Doubles& x, const Doubles& d) {
        Doubles result(x.size());
        for (Index at = 0; at < std::ssize(x); ++at) {
            const Index i = at % n;
            result[at] = d[at / (3 * n) * n + i] * x[at];
            for (Index j = 0; j < n; ++j) result[at] += m[i * n + j] * x[at - i + j];
        }
        return result;
    };
    EXPECT_TRUE(agree(product(u.values(), diagonal.values()), b.values(), 1e-11));

    Plan plan({u}, {diagonal});
    EXPECT_NE(plan.explain().find("IterativeSolve"), std::string::npos);
    for (const unsigned seed : {3, 4, 5}) {
        const Doubles d = drawn(2 * n, seed);
        EXPECT_TRUE(agree(product(call(plan, d), d), b.values(), 1e-11));
    }
}

using Errors = OnDevice;
GNA_ON_BOTH_DEVICES(Errors);

/// Lazily and in a plan, before and after the plan is recorded: `bad` is refused, and `good` then
/// gives `expected`.
template <class Exception>
void expect_recovery(const Output& output, const Output& x, const Doubles& bad,
                     const std::string& complaint, const Doubles& good, const Doubles& expected) {
    set(x, bad);
    EXPECT_TRUE(throws_with<Exception>(complaint, [&] { output.values(); }));
    EXPECT_TRUE(output.node().tainted());
    set(x, good);
    EXPECT_TRUE(agree(output.values(), expected, 1e-6));
    Plan plan({output}, {x});
    for (int round = 0; round < 2; ++round) {
        EXPECT_TRUE(throws_with<Exception>(complaint, [&] { call(plan, bad); }));
        EXPECT_TRUE(agree(call(plan, good), expected, 1e-6));
    }
}

TEST_P(Errors, AGuardNamesTheElementAndLeavesTheGraphUsable) {
    const Output x = variable(Doubles{1, 2, 3}, {Axis::labelled("hall", {"A", "B", "C"})});
    expect_recovery<EvaluationError>(contract({guarded(x)}, {"hall"}), x, {1, -2, 3},
                                     "\"guard\": x must be positive at hall=B", {1, 2, 4}, {7});
}

TEST_P(Errors, AnIndefiniteMatrixNamesItsRowAndLeavesTheGraphUsable) {
    const Axis rows{"i", 2};
    const Output matrix = variable(Doubles{1, 0, 0, 1}, {rows, rows.primed()});
    const Output u = SymmetricSystem(matrix, constant(Doubles{1, 1}, {rows}), {"i"})
                         .solve(constant(Doubles{4, 5}, {rows}));
    expect_recovery<EvaluationError>(u, matrix, {1, 3, 3, 1}, "not positive definite at i=1",
                                     {1, 1, 1, 1}, {1, 2});
}

// So that a fit can take a shorter step instead of ending.
TEST_P(Errors, ANanInACovariancePassesThroughTheFactor) {
    const Axis rows{"i", 2};
    const Output factor = cholesky(constant(Doubles{1, 0, 0, 1}, {rows, rows.primed()}),
                                   constant(Doubles{3, std::nan("")}, {rows}), {"i"});
    EXPECT_TRUE(std::isnan(factor.values().back()));
}

TEST_P(Errors, NarrowingRefusesWhatFloat32CannotHoldAndLeavesTheGraphUsable) {
    const Output x = variable(Doubles{1, 2}, {{"i", 2}});
    const PlacementScope scope(DType::float32);
    const Output y = sine(x);
    const Doubles expected = {std::sin(1.0), std::sin(3.0)};
    expect_recovery<RangeError>(y, x, {1, 1e50}, "overflows", {1, 3}, expected);
    expect_recovery<RangeError>(y, x, {1e-43, 0}, "underflows", {1, 3}, expected);
}

using Fits = OnDevice;
GNA_ON_BOTH_DEVICES(Fits);

TEST_P(Fits, OfABatchEachStopAtTheirOwnBounds) {
    for (const Index elements : {3, 45}) {  // within one warp, and over two
        const Boxes boxes(7, elements);
        const FitResult result = Minimiser(boxes.statistic, {boxes.x}).minimise();
        Doubles expected = boxes.target.values();
        for (double& value : expected) value = std::clamp(value, 0.8, 1.7);
        EXPECT_EQ(result.device, GetParam());
        EXPECT_EQ(std::ranges::count(result.status, FitStatus::converged), 7);
        EXPECT_TRUE(agree(result.values, expected, 1e-4));
    }
}

TEST_P(Fits, OfMoreTasksThanSlotsEachEndInTheirOwnReport) {
    // Over one round of the kernel that counts off the idle slots.
    const Index slots = 1100;
    const Boxes boxes(2500, 2);
    const Objective objective = compile_objective(boxes.statistic, {boxes.x->output()},
                                                  Curvature::exact, slots, {GetParam()});
    const FitOptions options{.errors = true};
    const newton::Settings settings{.n = 2, .axes = 1};
    Solver solver(objective.schedule, slots, settings);
    const Reports reports = solver.minimise(
        Problems({boxes.x}, boxes.statistic.axes(), options).block(settings, 0, 2500, {}).tasks,
        {{}, objective.schedule->constants()});
    Doubles found;
    Doubles errors;
    for (Index k = 0; k < 2500; ++k) {
        std::copy_n(reports.point(k), 2, std::back_inserter(found));
        std::copy_n(reports.errors(k), 2, std::back_inserter(errors));
    }
    Doubles expected = boxes.target.values();
    for (double& value : expected) value = std::clamp(value, 0.8, 1.7);
    EXPECT_TRUE(agree(found, expected, 1e-4));
    EXPECT_TRUE(agree(errors, Doubles(5000, 1), 1e-9));
}

TEST_P(Fits, OfABatchWithACovarianceAgreeWithSingleOnes) {
    const Spectrum spectrum;
    Minimiser minimiser(spectrum.chi2, spectrum.parameters);
    // The floors are so far apart that some solves need every round of the iteration.
    FitOptions options{.fixed = {false, false, true}, .entries = std::vector<Index>(20)};
    for (int k = 0; k < 20; ++k)
        options.start.insert(options.start.end(), {150, 0.12, 1.0 + 9 * k});
    const FitResult batch = minimiser.minimise(options);
    for (const int k : {0, 3, 19}) {
        const FitResult single = minimiser.minimise({{150, 0.12, 1.0 + 9 * k}, options.fixed});
        EXPECT_EQ(batch.status[k], FitStatus::converged);
        EXPECT_NEAR(batch.statistic[k], single.statistic[0], 1e-5);
    }
}

TEST_P(Fits, FollowACurvedValleyToItsEnd) {
    const ParameterPtr x = array_parameter("x", {-1.2});
    const ParameterPtr y = array_parameter("y", {1});
    const auto rosenbrock = [](Expr a, Expr b) { return square(1 - a) + 100 * square(b - a * a); };
    Minimiser minimiser(map("Rosenbrock", rosenbrock, x->output(), y->output()), {x, y});
    const FitResult result = minimiser.minimise();
    EXPECT_EQ(result.status[0], FitStatus::converged);
    EXPECT_TRUE(agree(result.values, {1, 1}, 2e-3));
    // The Hessian there is ((802, -400), (-400, 200)).
    EXPECT_TRUE(agree(minimiser.covariance(result, Curvature::exact), {1, 2, 2, 4.01}, 2e-2));
}

TEST(FitsOnGpu, WithACovarianceAgreeWithTheCpu) {
    GNA_SKIP_WITHOUT_GPU();
    for (const bool follows : {false, true}) {
        const Spectrum on_cpu(follows);
        Minimiser reference(on_cpu.chi2, on_cpu.parameters);
        const FitResult expected = reference.minimise();
        const Doubles covariance = reference.covariance(expected, Curvature::gauss_newton);

        const PlacementScope scope(Device::cuda);
        const Spectrum on_gpu(follows);
        Minimiser minimiser(on_gpu.chi2, on_gpu.parameters);
        const FitResult found = minimiser.minimise();
        EXPECT_EQ(found.device, Device::cuda);
        EXPECT_EQ(found.status[0], FitStatus::converged);
        EXPECT_NEAR(found.statistic[0], expected.statistic[0], 1e-5);
        for (int k = 0; k < 3; ++k)
            EXPECT_NEAR(found.values[k], expected.values[k], 0.01 * std::sqrt(covariance[4 * k]));
        EXPECT_TRUE(agree(minimiser.covariance(found, Curvature::gauss_newton), covariance, 1e-3));
    }
}

TEST_P(Fits, WithACovarianceMoveOnlyTheStartAndTheResult) {
    const Spectrum spectrum;
    Minimiser minimiser(spectrum.chi2, spectrum.parameters);
    // A lone fit that is so small would also have its minimum probed.
    const FitOptions two{.entries = {0, 0}};
    minimiser.minimise(two);
    const Transfers before = transfers();
    const FitResult result = minimiser.minimise(two);
    EXPECT_EQ(result.status[0], FitStatus::converged);
    EXPECT_GT(result.evaluations[0], 2);
    EXPECT_TRUE(agree(result.values, {200, 0.1, 30, 200, 0.1, 30}, 0.02));  // counts are off by 2
    EXPECT_EQ(transfers().to_device - before.to_device, on_gpu() ? 1 : 0);
    EXPECT_EQ(transfers().to_host - before.to_host, on_gpu() ? 1 : 0);
}

}  // namespace
}  // namespace gna::tests
