// Each kind of kernel against plain loops, on both devices, and through NVRTC without a GPU.

#include <limits>

#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/formula/loop.hpp"
#include "tests/core/graph/support.hpp"

namespace gna::tests {
namespace {

constexpr DType precisions[] = {DType::float64, DType::float32};

/// An entry along each of the axes "i", "j", "k" and "l".
using Point = std::array<Index, 4>;

Index offset_of(const Axes& axes, const Point& point) {
    Index offset = 0;
    for (const Axis& axis : axes) offset = offset * axis.size + point[axis.name[0] - 'i'];
    return offset;
}

/// `term` at each point of `domain`, added up over the axes that `kept` lacks.
Doubles tabulate(const Axes& domain, const Axes& kept,
                 const std::function<double(const Point&)>& term) {
    Point sizes = {1, 1, 1, 1};
    for (const Axis& axis : domain) sizes[axis.name[0] - 'i'] = axis.size;
    Doubles result(element_count(kept));
    for (Index flat = 0; flat < sizes[0] * sizes[1] * sizes[2] * sizes[3]; ++flat) {
        const Point point = {flat % sizes[0], flat / sizes[0] % sizes[1],
                             flat / (sizes[0] * sizes[1]) % sizes[2],
                             flat / (sizes[0] * sizes[1] * sizes[2])};
        result[offset_of(kept, point)] += term(point);
    }
    return result;
}

Axes joined(Axes first, const Axes& second) {
    align(first, second);
    return first;
}

/// Values that lie in memory in the order of their axes.
struct Table {
    Table(Axes shape, Doubles given) : axes(std::move(shape)), values(std::move(given)) {}
    Table(const Axes& shape, unsigned seed) : Table(shape, drawn(element_count(shape), seed)) {}

    double operator()(const Point& point) const { return values[offset_of(axes, point)]; }
    Type type(DType dtype) const { return Type(dtype, axes).row_major(); }

    Output source(DType dtype) const {
        return std::make_shared<Source>(Source::Role::Variable, type(dtype), values, "")->output();
    }
    GpuArray array(DType dtype) const {
        if (dtype == DType::float64) return GpuArray(std::span(values));
        const std::vector<float> narrow(values.begin(), values.end());
        return GpuArray(std::span(narrow));
    }

    Axes axes;
    Doubles values;
};

/// b sin(a) + cos(a) + 2, into each of `results`.
struct LoopCase {
    const char* name;
    Axes a;
    Axes b;
    std::vector<Axes> results;
    Names unrolled = {};
    bool add = false;

    Nest nest(DType dtype) const {
        Nest nest{.dtype = dtype,
                  .inputs = {Type(dtype, a).row_major(), Type(dtype, b).row_major()},
                  .unrolled = unrolled};
        const Expr x = nest.formula.input(0);
        const Expr value = nest.formula.input(1) * sin(x) + cos(x) + 2;
        for (const Axes& axes : results) {
            nest.results.push_back({value.id, static_cast<int>(nest.results.size()),
                                    Type(dtype, axes).row_major(), 0, add});
        }
        return nest;
    }
};

// The sizes choose how the GPU spreads the work, and leave its last block partly filled.
std::vector<LoopCase> loop_cases() {
    const auto i = [](Index size) { return Axis{"i", size}; };
    const auto j = [](Index size) { return Axis{"j", size}; };
    const auto k = [](Index size) { return Axis{"k", size}; };
    return {
        {"one number", {}, {}, {{}}},
        {"no sum", {i(37), j(9)}, {k(3), i(37)}, {{j(9), k(3), i(37)}}},
        {"several items a thread", {i((1 << 20) + 5)}, {}, {{i((1 << 20) + 5)}}},
        {"a serial sum", {j(3), i(300)}, {j(3)}, {{i(300)}}},
        {"nested serial sums", {j(2), i(33000)}, {k(3)}, {{i(33000)}}},
        {"adjacent threads", {i(11), j(45)}, {j(45)}, {{i(11)}}},
        {"a block of threads for each sum", {i(3), j(700)}, {i(3)}, {{i(3)}}},
        {"threads apart", {j(21), i(101)}, {k(2), j(21)}, {{i(101)}}},
        {"splits of a total", {i(50001)}, {}, {{}}},
        {"splits of adjacent threads", {i(2), j(33001)}, {k(2)}, {{k(2), i(2)}, {i(2), k(2)}}},
        {"splits of threads apart, added", {j(9001), i(5)}, {i(5)}, {{i(5)}}, {}, true},
        {"a store beside a sum", {i(7), j(90)}, {j(90)}, {{i(7)}, {j(90), i(7)}}},
        {"a store beside a very long sum", {i(50001)}, {}, {{i(50001)}, {}}},
        {"a store that adds", {i(19), j(3)}, {j(3)}, {{j(3), i(19)}}, {}, true},
        {"an unrolled axis", {i(6), j(200)}, {k(3), j(200)}, {{i(6), k(3)}}, {"k"}},
        {"an unrolled axis and splits", {j(33001)}, {k(2)}, {{k(2)}}, {"k"}},
        {"staged coefficients", {j(9), i(8192)}, {k(3), j(9)}, {{k(3), i(8192)}}, {"k"}},
        {"staged, two items a thread",
         {j(8), i(1 << 18)},
         {k(2), j(8)},
         {{k(2), i(1 << 18)}},
         {"k"}},
        {"a size that is a large prime", {i(65521)}, {j(3)}, {{j(3), i(65521)}}},
        {"an empty sum", {i(4), j(0)}, {i(4)}, {{i(4)}}},
    };
}

Nest refusing_negatives(Nest nest) {
    nest.fault = (nest.formula.input(0) < 0).id;
    return nest;
}

struct Wired {
    std::string name;
    Output output;
    Doubles expected;
};

Wired every_operation(DType dtype) {
    const Table a({{"i", 40}}, 1);
    const Table b({{"j", 7}}, 2);
    const auto formula = [](Expr x, Expr y) {
        return pow(x, y) - abs(-x) / sqrt(y) + exp(x) * log(y) + erf(x) + log_gamma(x + y) +
               minimum(x, y) * maximum(x, y) + where(x < y, sin(x), cos(y)) + (x <= 1) +
               equal(x, x);
    };
    const Axes all = joined(a.axes, b.axes);
    return {"every operation", map("All", formula, a.source(dtype), b.source(dtype)),
            tabulate(all, all, [&](const Point& at) {
                const double x = a(at);
                const double y = b(at);
                return std::pow(x, y) - x / std::sqrt(y) + std::exp(x) * std::log(y) + std::erf(x) +
                       std::lgamma(x + y) + x * y + (x < y ? std::sin(x) : std::cos(y)) +
                       (x <= 1 ? 1 : 0) + 1;
            })};
}

/// Costly enough along one axis alone that even the GPU computes that part beforehand.
Wired staged_map(DType dtype) {
    const Table a({{"i", 400}}, 3);
    const Table b({{"j", 300}}, 4);
    const auto formula = [](Expr x, Expr y) { return (log_gamma(x) + log_gamma(x + 3)) * y; };
    const Axes all = joined(a.axes, b.axes);
    return {"a map in stages", map("Staged", formula, a.source(dtype), b.source(dtype)),
            tabulate(all, all, [&](const Point& at) {
                return (std::lgamma(a(at)) + std::lgamma(a(at) + 3)) * b(at);
            })};
}

std::vector<Wired> graph_cases(DType dtype) {
    const PlacementScope scope(dtype);
    const Output rows = Table({{"i", 2}, {"j", 3}}, Doubles{1, 2, 3, 4, 5, 6}).source(dtype);
    const Output index = Table({{"k", 5}}, Doubles{2, -1, 0, 3, 2}).source(dtype);
    const Output terms = Table({{"k", 5}}, Doubles{1, 2, 4, 8, 16}).source(dtype);
    const Output knots = Table({{"i", 6}}, Doubles{0, 1, 2, 4, 8, 16}).source(dtype);
    const Output x = Table({{"j", 8}}, Doubles{-1, 0, 0.5, 1, 3, 8, 16, 99}).source(dtype);
    const Output whole =
        assemble({rows, terms}, {{{rows.axes(), 1}}, {{terms.axes(), 5}}}, {{"l", 11}});
    const Output narrow = Table({{"i", 2}}, Doubles{0.5, 3}).source(DType::float32);
    return {
        every_operation(dtype),
        staged_map(dtype),
        {"float32 read as it is", narrow * rows, {0.5, 1, 1.5, 12, 15, 18}},
        {"gather", gather(rows, "j", index), {3, 0, 1, 0, 3, 6, 0, 4, 0, 6}},
        {"scatter", apply<Scatter>({terms, index}, Names{"k"}, Axis{"j", 3}), {4, 0, 17}},
        {"search", apply<Search>({knots, x}, "i"), {0, 0, 0, 1, 2, 4, 4, 4}},
        {"overlapping blocks", whole, {0, 1, 2, 3, 4, 6, 8, 4, 8, 16, 0}},
        {"one block", extract(whole, {{{{"i", 2}, {"j", 2}}, 4}}, {"l"}), {4, 6, 8, 4}},
        {"a guard that holds", require(rows, rows, "never"), {1, 2, 3, 4, 5, 6}},
    };
}

TEST(KernelSources, OfEveryKindCompile) {
    GNA_SKIP_WITHOUT_NVRTC();
    const PlacementScope scope(Device::cuda);
    for (const DType dtype : precisions) {
        Calls calls;
        for (const LoopCase& loop : loop_cases()) {
            calls.push_back(prepare(loop.nest(dtype), Device::cuda));
            calls.push_back(prepare(refusing_negatives(loop.nest(dtype)), Device::cuda));
        }
        for (const Wired& wired : graph_cases(dtype)) prepare_behind({wired.output}, calls);
        const PlacementScope precision(dtype);
        const Axis rows = Axis::opened("row");
        prepare_behind({checked_positive(column(dtype, {rows})->output(), "a row")}, calls);
        const Finder finder(Finder::Kind::nan, Type(dtype, {{"i", 3}}), Device::cuda);
        EXPECT_GT(compile_queued_kernels(), std::ssize(loop_cases()));
    }
}

TEST(KernelSources, ServeAnotherBatchSize) {
    GNA_SKIP_WITHOUT_NVRTC();
    const auto kernels_for = [](std::initializer_list<Index> sizes) {
        compile_queued_kernels();
        Calls calls;
        for (const Index size : sizes) {
            const Axis batch{"l", size};
            const Axis i{"i", 37};
            const Axis j{"j", 90};
            for (const LoopCase& loop : {LoopCase{"a map", {batch}, {i}, {{i, batch}}},
                                         LoopCase{"a sum", {batch, j}, {i, j}, {{batch, i}}},
                                         LoopCase{"a total", {j, batch}, {j}, {{batch}}}})
                calls.push_back(prepare(loop.nest(DType::float64), Device::cuda));
        }
        return compile_queued_kernels();
    };
    EXPECT_EQ(kernels_for({100, 101, 256, 777, 5000, 20000}), kernels_for({100}));
}

using Kernels = OnDevice;
GNA_ON_BOTH_DEVICES(Kernels);

TEST_P(Kernels, OfEveryKindReportAFaultOnce) {
    const Device device = GetParam();
    for (const DType dtype : precisions) {
        for (const LoopCase& loop : loop_cases()) {
            const Nest nest = refusing_negatives(loop.nest(dtype));
            if (element_count(nest.domain()) == 0 || !loop.unrolled.empty()) continue;
            SCOPED_TRACE(loop.name);
            const auto call = prepare(nest, device);
            GpuArray b = Table(loop.b, 2).array(dtype);
            std::vector<GpuArray> results;
            for (const Axes& axes : loop.results) results.push_back(Table(axes, 3).array(dtype));
            std::vector<void*> outputs;
            for (GpuArray& result : results) outputs.push_back(result.write(device));
            for (const bool faulty : {false, true, false}) {
                Table values(loop.a, 1);
                if (faulty) values.values.back() = -1;
                GpuArray a = values.array(dtype);
                call->run(std::array{a.read(device), b.read(device)}.data(), outputs.data());
                if (faulty) {
                    EXPECT_THROW(call->check(), EvaluationError);
                } else {
                    EXPECT_NO_THROW(call->check());
                }
            }
        }
    }
}

TEST_P(Kernels, ALoopGivesThePlainSumHoweverItIsSpread) {
    for (const DType dtype : precisions) {
        for (const LoopCase& loop : loop_cases()) {
            const Table a(loop.a, 1);
            const Table b(loop.b, 2);
            GpuArray arrays[] = {a.array(dtype), b.array(dtype)};
            const void* inputs[] = {arrays[0].read(GetParam()), arrays[1].read(GetParam())};
            std::vector<GpuArray> results;
            std::vector<void*> outputs;
            for (const Axes& axes : loop.results) {
                results.push_back(Table(axes, Doubles(element_count(axes), 100)).array(dtype));
                outputs.push_back(results.back().modify(GetParam()));
            }
            const auto call = prepare(loop.nest(dtype), GetParam());
            call->run(inputs, outputs.data());

            for (std::size_t k = 0; k < results.size(); ++k) {
                Doubles expected = tabulate(
                    joined(a.axes, b.axes), loop.results[k],
                    [&](const Point& at) { return b(at) * std::sin(a(at)) + std::cos(a(at)) + 2; });
                for (double& value : expected) value += loop.add ? 100 : 0;
                Doubles found;
                if (dtype == DType::float64) {
                    found = values_of(results[k]);
                } else {
                    for (const float value : results[k].values<float>()) found.push_back(value);
                }
                EXPECT_TRUE(agree(found, expected, tolerance_of(dtype)))
                    << loop.name << ", " << to_string(dtype) << ", result " << k;
            }
        }
    }
}

TEST_P(Kernels, MapsLookupsAndBlocksGiveTheirKnownValues) {
    for (const DType dtype : precisions) {
        for (const Wired& wired : graph_cases(dtype)) {
            EXPECT_TRUE(agree(wired.output.values(), wired.expected, tolerance_of(dtype)))
                << wired.name << ", " << to_string(dtype);
        }
    }
}

TEST_P(Kernels, AMatrixProductIsRightInEveryLayout) {
    const Axis k{"k", 25};
    const Axis batch{"l", 2};
    const auto layouts = [&](const Axis& own, int batch_position) {
        std::vector<Axes> both = {{own, k}, {k, own}};
        for (Axes& axes : both) {
            if (batch_position >= 0) axes.insert(axes.begin() + batch_position, batch);
        }
        return both;
    };
    const auto check = [&](const Table& a, const Table& b) {
        Doubles expected;
        for (const DType dtype : precisions) {
            const PlacementScope scope(dtype);
            const Output product = contract({a.source(dtype), b.source(dtype)}, {"k"});
            ASSERT_TRUE(Contract(2, {"k"}).is_gemm(product.node().signature()));
            if (expected.empty()) {
                expected = tabulate(joined(a.axes, b.axes), product.axes(),
                                    [&](const Point& at) { return a(at) * b(at); });
            }
            EXPECT_TRUE(agree(product.values(), expected, tolerance_of(dtype)))
                << to_string(a.axes) << " by " << to_string(b.axes) << ", " << to_string(dtype);
        }
    };
    // The longer of the two free axes is the inner one in the result.
    for (const Index rows : {23, 31}) {
        for (const int batch_position : {-1, 0, 1, 2}) {
            for (const Axes& a : layouts({"i", rows}, batch_position)) {
                for (const Axes& b : layouts({"j", 29}, batch_position)) check({a, 1}, {b, 2});
            }
        }
    }
    check({{{"i", 5}, {"k", 25}, {"l", 4}}, 1}, {{{"j", 29}, {"k", 25}}, 2});
    check({{{"i", 25}, {"l", 2}, {"k", 25}}, 1}, {{{"k", 25}, {"j", 29}}, 2});
}

TEST_P(Kernels, AFinderGivesThePlaceOfTheFirstFindAndThenForgetsIt) {
    const Axes axes = {{"i", 1100000}};  // more than one for each thread
    for (const DType dtype : precisions) {
        for (const auto kind : {Finder::Kind::zero, Finder::Kind::nan}) {
            Table table(axes, Doubles(axes[0].size, 1));
            GpuArray sound = table.array(dtype);
            std::fill(table.values.begin() + 1090001, table.values.end(),
                      kind == Finder::Kind::zero ? 0 : std::numeric_limits<double>::quiet_NaN());
            GpuArray flawed = table.array(dtype);
            Finder finder(kind, table.type(dtype), GetParam());
            finder.run(flawed.read(GetParam()));
            EXPECT_EQ(finder.found().value_or(-1), 1090001);
            finder.run(sound.read(GetParam()));
            EXPECT_FALSE(finder.found());
        }
    }
}

}  // namespace
}  // namespace gna::tests
