// Threads of the user's own. `make races` runs these under ThreadSanitizer.

#include <cmath>
#include <latch>
#include <thread>

#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/views.hpp"
#include "tests/core/graph/support.hpp"

namespace gna::tests {
namespace {

constexpr Index size = 40'000;

struct Graph {
    Output x = variable(Doubles(size, 1.0), {{"i", size}});
    Output y = contract({on_host(
                             x, [](double v) { return std::exp(v); }, "exp"),
                         x},
                        {});
};

/// The first and last elements come from one of the values that the threads set, in both factors.
bool is_whole(const Doubles& y) {
    const auto from = [&](double x) { return std::abs(y.front() - x * std::exp(x)) < 1e-12; };
    return y.front() == y.back() && (from(1) || from(2));
}

void side_by_side(const std::function<void(int)>& work) {
    std::latch both(2);
    const auto run = [&](int number) {
        both.arrive_and_wait();
        for (int round = 0; round < 10; ++round) work(number);
    };
    const std::jthread other(run, 2);
    run(1);
}

TEST(UserThreads, WireSetAndReadAGraphEach) {
    side_by_side([](int number) {
        const Graph own;
        set(own.x, Doubles(size, number));
        EXPECT_NEAR(own.y.values().back(), number * std::exp(number), 1e-12);
    });
}

TEST(UserThreads, SetReadAndExtendOneGraph) {
    const Graph shared;
    side_by_side([&](int number) {
        set(shared.x, Doubles(size, number));
        EXPECT_TRUE(is_whole(shared.y.values()));
        EXPECT_TRUE(is_whole(rename(shared.y, {"i"}, {"j"}).values()));
    });
}

}  // namespace
}  // namespace gna::tests
