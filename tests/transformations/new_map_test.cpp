// The example of docs/architecture.md.

#include <gtest/gtest.h>

#include "core/drivers/plans/rewrites.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/map.hpp"

namespace gna {
namespace {

const Registration hypot = register_map("Hypot", "The length of (x, y)", {"x", "y"},
                                        [](Expr x, Expr y) { return sqrt(x * x + y * y); });

TEST(ARegisteredMap, IsKnownByNameAndHasDerivatives) {
    const Output x = variable(std::vector{3.0}, {});
    const Output y = variable(std::vector{4.0}, {});
    const Output length = apply_all(make_transformation(hypot.kind), {x, y})[0];
    EXPECT_EQ(length.values()[0], 5);
    const std::vector<double> slopes = gradient(length, {x, y}).values();
    EXPECT_DOUBLE_EQ(slopes[0], 0.6);
    EXPECT_DOUBLE_EQ(slopes[1], 0.8);
}

}  // namespace
}  // namespace gna
