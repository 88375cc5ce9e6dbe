#include <gtest/gtest.h>

#include <cmath>

#include "transformations/tracking/straws/circle.device.hpp"

namespace gna::tracking {
namespace {

TEST(Circles, TheAngleIsThatOfAtan2) {
    for (int k = -3141; k <= 3141; ++k) {
        const float y = std::sin(0.001F * static_cast<float>(k));
        const float x = std::cos(0.001F * static_cast<float>(k));
        EXPECT_NEAR(angle_of(y, x), std::atan2(double{y}, double{x}), 4e-7);
    }
    EXPECT_EQ(angle_of(0, 0), 0);
}

TEST(Circles, ExactPointsReturnTheirCircle) {
    for (const double radius : {2.0, 25.0, 166.78, 5000.0}) {
        for (const int points : {3, 8, 24}) {
            Moments moments{};
            for (int k = 0; k < points; ++k) {
                const double angle = 0.7 + k * std::min(1 / radius, 6.2 / points);
                moments.add(20 + radius * (std::cos(angle) - std::cos(0.7)),
                            radius * (std::sin(angle) - std::sin(0.7)), 1 + k % 2);
            }
            const auto [circle, variance, extension] = riemann_fit(moments);
            EXPECT_NEAR(std::abs(circle.curvature) * radius, 1, 1e-5) << radius << " " << points;
            EXPECT_NEAR(circle.distance(circle.local(20, 0)), 0, 1e-5);
            EXPECT_NEAR(variance, 0, 1e-8);
        }
    }
}

TEST(Circles, PointsOnALineHaveNoCurvature) {
    for (const int points : {1, 2, 3, 10}) {
        Moments moments{};
        for (int k = 0; k < points; ++k) moments.add(16 + 0.6 * k, -3 + 0.8 * k);
        const Circle line = riemann_fit(moments).circle;
        EXPECT_NEAR(line.curvature, 0, 1e-9);
        EXPECT_NEAR(line.distance(line.local(16, -3)), 0, 1e-5);
    }
}

TEST(Circles, DistanceAndArcAreThoseFromTheCentre) {
    const Circle circle{10, 0, 0, 1, 0.1F};  // about the origin
    const Local p = circle.local(-3, -4);
    EXPECT_NEAR(circle.distance(p), 5, 1e-5);
    EXPECT_NEAR(circle.arc(p), 10 * std::atan2(-4, -3), 1e-5);
    const Circle moved = circle.moved_to(-3, -4);
    EXPECT_NEAR(moved.x, -6, 1e-5);
    EXPECT_NEAR(moved.y, -8, 1e-5);
    EXPECT_NEAR(moved.tx, 0.8, 1e-6);
}

}  // namespace
}  // namespace gna::tracking
