#include <gtest/gtest.h>

#include "core/graph/registry.hpp"
#include "core/shapes/columns/step.hpp"
#include "tests/core/graph/support.hpp"
#include "transformations/tracking/tpc/kalman.device.hpp"

namespace gna::tpc_tracking {
namespace {

constexpr float half_a_tesla = 0.5F;
constexpr Medium vacuum{{&half_a_tesla, 1}, {}, 0, 0, 0};

template <class Real>
State<Real> moved(State<Real> state, Real x) {
    Guide<Real> guide = guide_of(state);
    EXPECT_EQ(propagate<Real>(state, guide, x, {1, 0}, vacuum), 1);
    return state;
}

/// With a variance of 1 in one parameter alone, C is the square of that column of the Jacobian.
template <class Step>
void expect_jacobian(const State<double>& start, Step step) {
    for (int j = 0; j < 5; ++j) {
        State<double> unit = start, above = start, below = start;
        unit.c[at(j, j)] = 1;
        above.p[j] += 1e-5;
        below.p[j] -= 1e-5;
        unit = step(unit);
        for (int i = 0; i < 5; ++i) {
            EXPECT_NEAR(unit.c[at(i, j)] / sqrt(unit.c[at(j, j)]),
                        (step(above).p[i] - step(below).p[i]) / 2e-5, 1e-5)
                << "parameter " << i << " by " << j;
        }
    }
}

TEST(TpcKalman, AStepFollowsTheHelixAndGoingBackRestoresTheStart) {
    const State<float> start{0, {0, 0, 0, 0.5F, 2}, {}};
    const State<float> there = moved(start, 100.F);
    EXPECT_NEAR(there.p[Y], -15.34247, 1e-5);
    EXPECT_NEAR(there.p[Z], 50.78098, 1e-5);
    EXPECT_NEAR(there.p[SIN], -0.299792, 1e-6);
    for (int i = 0; i < 5; ++i) EXPECT_NEAR(moved(there, 0.F).p[i], start.p[i], 1e-5);
}

TEST(TpcKalman, TheJacobianOverARowAgreesWithFiniteDifferences) {
    expect_jacobian({100, {3, 40, 0.4, 0.7, -3}, {}},
                    [](const State<double>& state) { return moved(state, 101.5); });
}

TEST(TpcKalman, TheJacobianOfARotationAgreesWithFiniteDifferences) {
    const auto rotated = [](State<double> state) {
        Guide<double> guide = guide_of(state);
        EXPECT_TRUE(rotate<double>(state, guide, {1, 0}, {0.96, 0.28}, half_a_tesla));
        return state;
    };
    const State<double> start{100, {14, 40, 0.4, 0.7, -3}, {}};
    const double x = rotated(start).x;
    expect_jacobian(start, [&](const State<double>& state) { return moved(rotated(state), x); });
}

TEST(TpcKalman, ATrackThatWouldTurnBackStays) {
    State<float> state{0, {0, 0, 0, 0.5F, 20}, {}};
    Guide<float> guide = guide_of(state);
    EXPECT_EQ(propagate<float>(state, guide, 100, {1, 0}, vacuum), 0);
    EXPECT_EQ(state.x, 0);
    EXPECT_EQ(state.p[Y], 0);
}

TEST(TpcKalman, ItsKernelsCompileInDoublePrecision) {
    GNA_SKIP_WITHOUT_NVRTC();
    std::vector<Kernel> kernels;
    for (const char* kind : {"TpcTracklets", "TpcFinalFit"}) {
        const TransformationPtr made = registry().at(kind).make({{"float64", true}});
        for (const FunctorCode& functor : definition_of_step(*made)->code) {
            if (functor.name().ends_with("<double>")) kernels.emplace_back(functor.source());
        }
    }
    EXPECT_EQ(compile_queued_kernels(), 2);
}

}  // namespace
}  // namespace gna::tpc_tracking
