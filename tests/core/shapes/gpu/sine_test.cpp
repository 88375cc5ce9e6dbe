#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#define GNA_UNROLL
#include "core/shapes/formula/sine.device.hpp"

namespace gna::tests {
namespace {

TEST(SineAndCosineTogether, KeepTheirDigitsInEveryQuadrantAndNearTheirZeros) {
    for (int k = -40000; k <= 40000; ++k) {
        for (const double x : {k * 1e-12, k * 3e-4, k * 24.9, k * 15 * std::numbers::pi / 2}) {
            double sine = 0;
            double cosine = 0;
            sine::near_both(x, sine, cosine);
            constexpr double roundings = 2 * std::numeric_limits<double>::epsilon();
            ASSERT_NEAR(sine, std::sin(x), roundings * std::abs(std::sin(x))) << x;
            ASSERT_NEAR(cosine, std::cos(x), roundings * std::abs(std::cos(x))) << x;
        }
    }
}

}  // namespace
}  // namespace gna::tests
