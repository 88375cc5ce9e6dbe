#include "cugna/convert.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "cugna/kernel.hpp"
#include "tests/cugna/support.hpp"

namespace gna::tests {
namespace {

using Dimensions = std::vector<Conversion::Dimension>;

template <class From, class To>
void compare_with_a_loop(Device side, const Dimensions& dimensions) {
    Index count = 1, from_size = 1, to_size = 1;
    for (const auto& [size, from_stride, to_stride] : dimensions) {
        count *= size;
        from_size += (size - 1) * from_stride;
        to_size += (size - 1) * to_stride;
    }
    std::vector<From> source(from_size);
    std::iota(source.begin(), source.end(), 1);
    std::vector<To> expected(to_size, -1);
    GpuArray from(source), to(expected);
    for (Index i = 0; i < count; ++i) {
        Index rest = i, from_offset = 0, to_offset = 0;
        for (const auto& [size, from_stride, to_stride] : dimensions) {
            from_offset += rest % size * from_stride;
            to_offset += rest % size * to_stride;
            rest /= size;
        }
        expected[to_offset] = static_cast<To>(source[from_offset]);
    }
    Conversion conversion(side, from.dtype(), to.dtype(), dimensions);
    conversion.run(from.read(side), to.modify(side));
    conversion.check();
    EXPECT_TRUE(values_of<To>(to) == expected);
}

/// Any order in memory on each side, with gaps, and with repeats in the source.
Dimensions random_layout(std::mt19937& random) {
    constexpr std::array sizes{1, 2, 3, 9, 33, 70};
    Dimensions dimensions(random() % 4);
    for (auto& dimension : dimensions) dimension.size = sizes[random() % sizes.size()];
    for (const auto member :
         {&Conversion::Dimension::from_stride, &Conversion::Dimension::to_stride}) {
        std::ranges::shuffle(dimensions, random);
        Index stride = 1;
        for (auto& dimension : dimensions) {
            stride += random() % 5 == 0;
            dimension.*member = stride;
            stride *= dimension.size;
        }
    }
    for (auto& dimension : dimensions) dimension.from_stride *= random() % 6 != 0;
    return dimensions;
}

void check_layouts(Device side, int random_layouts) {
    std::vector<Dimensions> layouts{{{300'001, 1, 1}},
                                    {{701, 1, 403}, {403, 701, 1}},
                                    {{90, 1, 26}, {5, 90, 2340}, {26, 450, 1}, {7, 11'700, 11'700}},
                                    {{2, 1, 70'001}, {70'001, 2, 1}},
                                    {{70'001, 1, 2}, {2, 70'001, 1}},
                                    {{3, 1, 1}, {4, 36, 3}, {3, 3, 12}, {4, 9, 36}}};
    std::mt19937 random(1);
    std::generate_n(std::back_inserter(layouts), random_layouts,
                    [&] { return random_layout(random); });
    for (std::size_t i = 0; i < layouts.size(); ++i) {
        SCOPED_TRACE(i);
        compare_with_a_loop<double, double>(side, layouts[i]);
        compare_with_a_loop<double, float>(side, layouts[i]);
        compare_with_a_loop<float, double>(side, layouts[i]);
        compare_with_a_loop<float, float>(side, layouts[i]);
    }
}

void check_ranges(Device side) {
    // One conversion serves every case, so each check must speak of the last run alone.
    constexpr Index size = 200'000;
    Conversion narrowing(side, DType::float64, DType::float32, {{size, 1, 1}});
    const auto narrow = [&](double first, double last) {
        Doubles values(size);
        values.front() = first;
        values.back() = last;
        GpuArray from(values), to(size, DType::float32);
        narrowing.run(from.read(side), to.write(side));
        narrowing.check();
    };
    EXPECT_TRUE(throws_with<RangeError>("overflows", [&] { narrow(1, -1e50); }));
    EXPECT_NO_THROW(narrow(0, 0));
    EXPECT_NO_THROW(narrow(1e-43, 1e-30));
    EXPECT_TRUE(throws_with<RangeError>("underflows", [&] { narrow(-1e-43, 1e-32); }));
    EXPECT_NO_THROW(narrow(1e-35, 0));
    EXPECT_NO_THROW(narrow(INFINITY, NAN));
    EXPECT_NO_THROW(narrow(std::numeric_limits<float>::max() * (1 + 1e-9), 0));
}

TEST(Converting, MatchesALoopInEveryLayoutAndPrecision) { check_layouts(Device::cpu, 200); }

TEST(Converting, ReportsOverflowAndUnderflow) { check_ranges(Device::cpu); }

TEST(Converting, AnEmptyAxisTouchesNothingOnEitherSide) {
    for (const Device side : {Device::cpu, Device::cuda}) {
        Conversion conversion(side, DType::float64, DType::float32, {{5, 1, 1}, {0, 5, 5}});
        conversion.run(nullptr, nullptr);
        EXPECT_NO_THROW(conversion.check());
    }
}

TEST(Converting, DeviceKernelsCompile) {
    const Conversion narrowing(Device::cuda, DType::float64, DType::float32,
                               {{4, 1, 3}, {3, 4, 1}});
    const Conversion huge(Device::cuda, DType::float32, DType::float64, {{Index{1} << 33, 1, 1}});
    const Conversion transposing(Device::cuda, DType::float64, DType::float64,
                                 {{701, 1, 403}, {403, 701, 1}});
    if (!can_compile_kernels()) GTEST_SKIP() << "No NVRTC";
    EXPECT_GE(compile_queued_kernels(), 3);
}

TEST(ConvertingOnGpu, MatchesALoopInEveryLayoutAndPrecision) {
    GNA_SKIP_WITHOUT_GPU();
    check_layouts(Device::cuda, 20);
}

TEST(ConvertingOnGpu, ReportsOverflowAndUnderflow) {
    GNA_SKIP_WITHOUT_GPU();
    check_ranges(Device::cuda);
}

TEST(ConvertingOnGpu, ChecksAReplayedGraph) {
    GNA_SKIP_WITHOUT_GPU();
    Conversion narrowing(Device::cuda, DType::float64, DType::float32, {});
    GpuArray from(Doubles{1}), to(1, DType::float32);
    const auto work = [&] { narrowing.run(from.read(Device::cuda), to.write(Device::cuda)); };
    work();
    const CapturedGraph graph(work);
    *static_cast<double*>(from.write(Device::cpu)) = 1e50;
    from.sync();
    graph.replay();
    EXPECT_THROW(narrowing.check(), RangeError);
}

}  // namespace
}  // namespace gna::tests
