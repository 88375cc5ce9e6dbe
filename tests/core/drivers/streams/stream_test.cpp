// Streams of fixed-shape chunks, and their copies, with host memory playing the GPU's.

#include "core/drivers/streams/stream.hpp"

#include "core/shapes/arrays/map.hpp"
#include "cugna/gpus.hpp"
#include "tests/core/graph/support.hpp"
#include "tests/cugna/stand_in.hpp"

namespace gna::tests {
namespace {

const Axes block = {{"line", 40}, {"sample", 3}};
constexpr Index block_size = 120;

Output on_stand_in(const Output& a, const Output& b) {
    const auto rule = [](double x, double y, const std::string&) { return x + 2 * y; };
    return apply<Elementwise>({a, b}, 2, rule, std::vector<Function>{{"gpu", Device::cuda}});
}

/// With the last axis running fastest.
Doubles values_of_chunk(const ChunkResult& result) {
    Doubles values;
    const auto* memory = static_cast<const double*>(result.memory.get());
    for (Index i = 0; i < block[0].size; ++i) {
        for (Index j = 0; j < block[1].size; ++j)
            values.push_back(memory[i * result.type.strides[0] + j * result.type.strides[1]]);
    }
    return values;
}

Doubles times(double factor, Doubles values) {
    for (double& value : values) value *= factor;
    return values;
}

std::vector<Doubles> chunks(int count, Index size) {
    std::vector<Doubles> all;
    all.reserve(count);
    for (int k = 0; k < count; ++k) all.push_back(drawn(size, k));
    return all;
}

class Streams : public OnDevice {};
GNA_ON_BOTH_DEVICES(Streams);

TEST_P(Streams, TakeChunksOfFixedShapeInOrderOnSeveralGpus) {
    const Output x = drawn_variable(block, 0);
    const auto scale = parameter("scale", 2);
    Stream stream({x * scale->output() + x}, {x});
    const auto given = chunks(20, block_size);
    for (const double factor : {2.0, 5.0}) {
        scale->set(std::span(&factor, 1));
        stream.start(4, 2);
        for (const Doubles& chunk : given) stream.submit({{chunk.data(), block_size}});
        for (const Doubles& chunk : given)
            EXPECT_TRUE(agree(values_of_chunk(stream.next()[0]), times(factor + 1, chunk)));
    }
    EXPECT_THROW(stream.submit({{given[0].data(), 7}}), WiringError);
}

/// Two inputs and three results, one of which is an input.
struct Trial {
    StandInDevice device;
    Output a = drawn_variable({{"i", block_size}}, 0);
    Output b = drawn_variable({{"i", block_size}}, 1);
    Output first = on_stand_in(a, b);
    Stream stream{{first, on_stand_in(first, a), b}, {a, b}};

    void submit(const Doubles& chunk) {
        stream.submit({{chunk.data(), block_size}, {chunk.data(), block_size}});
    }

    static void expect(const std::vector<ChunkResult>& results, const Doubles& chunk) {
        const double factors[] = {3, 5, 1};
        for (std::size_t k = 0; k < results.size(); ++k) {
            const auto* values = static_cast<const double*>(results[k].memory.get());
            EXPECT_TRUE(agree({values, values + block_size}, times(factors[k], chunk)));
        }
    }
};

TEST(StreamCopies, AreOneUpAndOneDownForEachChunk) {
    Trial trial;
    const auto given = chunks(30, block_size);
    trial.stream.start(3);
    for (const Doubles& chunk : given) trial.submit(chunk);
    std::vector<std::vector<ChunkResult>> held;  // more than the workers have blocks for
    for (std::size_t k = 0; k < given.size(); ++k) held.push_back(trial.stream.next());
    for (std::size_t k = 0; k < given.size(); ++k) Trial::expect(held[k], given[k]);
    EXPECT_EQ(trial.device.uploads(), 30);
    EXPECT_EQ(trial.device.downloads(), 30);
}

TEST(StreamCopies, AllocateNothingAfterTheFirstChunk) {
    Trial trial;
    Index allocations = 0;
    const void* memory = nullptr;
    for (const Doubles& chunk : chunks(5, block_size)) {
        trial.stream.start(1);
        trial.submit(chunk);
        const auto results = trial.stream.next();
        Trial::expect(results, chunk);
        if (!memory) {
            allocations = trial.device.memory().allocations;
            memory = results[0].memory.get();
        }
        EXPECT_EQ(trial.device.memory().allocations, allocations);
        EXPECT_EQ(results[0].memory.get(), memory);
    }
}

TEST(StreamCopies, GoToEachGpusOwnMemory) {
    const auto second = [] {
        const GpuScope gpu(1);
        return std::make_shared<StandInDevice>();
    };
    auto other = second();
    {
        Trial trial;
        const Doubles chunk = drawn(block_size, 0);
        trial.stream.start(2, 2);
        const auto serves = [](StandInDevice& gpu) { return gpu.memory().allocations > 0; };
        for (int round = 0; round < 10000 && !(serves(*other) && serves(trial.device)); ++round) {
            for (int k = 0; k < 8; ++k) trial.submit(chunk);
            for (int k = 0; k < 8; ++k) Trial::expect(trial.stream.next(), chunk);
        }
        EXPECT_EQ(other->memory().allocations, trial.device.memory().allocations);
    }
    const GpuScope gpu(1);
    other.reset();
}

TEST(StreamCopies, CrossOnlyWhereTheDevicesMeet) {
    const StandInDevice device;
    const Output x = drawn_variable({{"i", block_size}}, 0);
    const Output halved = on_host(
        on_stand_in(x, x), [](double value) { return value / 2; }, "halved");
    Stream stream({on_stand_in(halved, x)}, {x});
    const Doubles chunk = drawn(block_size, 0);
    stream.start(1);
    stream.submit({{chunk.data(), block_size}});
    const auto results = stream.next();
    const auto* values = static_cast<const double*>(results[0].memory.get());
    EXPECT_TRUE(agree({values, values + block_size}, times(3.5, chunk)));
    EXPECT_EQ(device.uploads(), 2);
    EXPECT_EQ(device.downloads(), 2);
}

TEST(StreamCopies, ThatFailLeaveTheStreamUsable) {
    Trial trial;
    const Doubles chunk = drawn(block_size, 0);
    trial.stream.start(1);
    trial.device.memory().copies_fail = true;
    trial.submit(chunk);
    EXPECT_THROW(trial.stream.next(), DeviceError);
    trial.device.memory().copies_fail = false;
    trial.submit(chunk);
    Trial::expect(trial.stream.next(), chunk);
}

}  // namespace
}  // namespace gna::tests
