// The kernels that share work between threads, rows and siblings, for compute-sanitizer too.

#include "core/drivers/plans/plan.hpp"
#include "core/graph/registry.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "tests/core/graph/support.hpp"

namespace gna::tests {
namespace {

using Launches = OnDevice;
GNA_ON_BOTH_DEVICES(Launches);

TEST_P(Launches, AScatterAddsEachTermToItsEntry) {
    struct Size {
        Index units, terms, entries;
    };
    for (const Size size : {Size{3, 5000, 7}, {2, 3001, 7000}, {17000, 40, 3}, {1, 100, 1}}) {
        const Axis term{"term", size.terms};
        const Doubles x = drawn(size.units * size.terms, 1);
        Doubles index = drawn(size.terms, 2, -1, static_cast<double>(size.entries + 1));
        for (double& entry : index) entry = std::floor(entry);
        Doubles expected(size.units * size.entries);
        for (Index k = 0; k < std::ssize(x); ++k) {
            const auto entry = static_cast<Index>(index[k % size.terms]);
            if (entry >= 0 && entry < size.entries)
                expected[k / size.terms * size.entries + entry] += x[k];
        }
        const Output sums =
            apply<Scatter>({constant(x, {{"unit", size.units}, term}), constant(index, {term})},
                           Names{"term"}, Axis{"entry", size.entries});
        EXPECT_TRUE(agree(sums.values(), expected, 1e-12)) << size.entries << " entries";
    }
}

TEST_P(Launches, APlanScattersManyTermsByAFixedIndex) {
    const Axis term{"term", 70001};
    Doubles index = drawn(term.size, 2, -1, 1501);
    for (double& entry : index) entry = entry < 700 ? 5 : std::floor(entry);
    const Output x = drawn_variable({{"unit", 2}, term}, 1);
    const Output entries = variable(index, {term});
    const Output sums = apply<Scatter>({x * x, entries}, Names{"term"}, Axis{"entry", 1500});
    Plan plan({sums}, {x});
    for (const double first : {-1.0, 1499.0}) {
        index[0] = first;
        static_cast<Source&>(entries.node()).set(index);
        const auto* found = static_cast<const double*>(plan({})[0].memory.get());
        EXPECT_TRUE(agree(Doubles(found, found + 3000), sums.values(), 1e-12));
    }
    EXPECT_EQ(plan.explain().find("SortedScatter") != std::string::npos,
              GetParam() == Device::cuda);
}

TEST_P(Launches, SiblingsKeepTheirOwnArraysAndNumbers) {
    const Output x = variable(Doubles(300, 2), {{"i", 300}});
    Output total;
    double expected = 0;
    for (int k = 0; k < 70; ++k) {
        const auto wave = [k](Expr a, Expr own) { return own * sin(a + (k + 0.5)); };
        total = plus(total, map("Wave", wave, x, constant(Doubles(300, k), {{"i", 300}})));
        expected += k * std::sin(k + 2.5);
    }
    Plan plan({total}, {x});
    for (int run = 0; run < 3; ++run) {
        const auto memory = plan({})[0].memory;
        EXPECT_NEAR(static_cast<const double*>(memory.get())[299], expected, 1e-11);
    }
}

TEST_P(Launches, AFormulaMayHaveMoreInputsThanAKernelHasArguments) {
    Outputs options = {constant(Doubles{599, 3}, {{"i", 2}})};
    for (int k = 0; k < 600; ++k) options.push_back(constant(Doubles(2, k), {{"i", 2}}));
    EXPECT_EQ(wire("Switch", options, {{"operands", 600.0}})[0].values(), (Doubles{599, 3}));
}

}  // namespace
}  // namespace gna::tests
