// The kernels of lines keep to the limits of a GPU.

#include "core/shapes/lines/line_passes.hpp"

#include "tests/core/graph/support.hpp"

namespace gna::tests {
namespace {

constexpr int on_a_t4 = 64 << 10;

LineProgram program_of(const std::vector<LineStage>& stages, int length, Index inner) {
    LineProgram program{
        .precision = DType::float32, .lines = 64, .inner = inner, .shared_memory = on_a_t4};
    for (const LineStage& stage : stages) program.stages.push_back({stage, length, length});
    return program;
}

LineStage factor() { return {.kind = LineStage::Kind::scale, .functor = "Factor"}; }

TEST(LinePasses, TakeNoMoreSharedMemoryThanTheGpuHas) {
    for (const Index inner : {1, 64}) {
        for (const int length : {4096, 7680, 8192, 1 << 16, 1 << 17, 15 << 13, 1 << 18}) {
            const LineProgram program =
                program_of({fourier(), factor(), inverse_fourier()}, length, inner);
            for (const LinePass& pass : passes_of(program)) {
                const bool four_step = pass.kind == LinePass::Kind::four_step;
                EXPECT_LE(
                    four_step ? pass.four_step.shared_bytes(true) : pass.shape(64).shared_bytes,
                    on_a_t4)
                    << length;
            }
        }
    }
}

TEST(LinePasses, OfALongProgramEachFitTheParametersOfAKernel) {
    std::vector stages(120, factor());
    stages[40] = fourier();
    stages[45] = inverse_fourier();
    const LineProgram program = program_of(stages, 1024, 1);
    std::size_t factors = 0;
    for (const LinePass& pass : passes_of(program)) {
        EXPECT_LE(pass.all_stages().size() * sizeof(Tables) + 32, 4096U);
        factors += pass.all_stages().size();
    }
    EXPECT_EQ(factors, 118U);
}

TEST(FastLength, IsTheNextWithASmallOddFactor) {
    const std::pair<Index, Index> cases[] = {{1, 1},       {11, 12},     {1000, 1024},
                                             {1025, 1280}, {2113, 2304}, {8600, 9216}};
    for (const auto& [samples, length] : cases) EXPECT_EQ(fast_length(samples), length);
}

}  // namespace
}  // namespace gna::tests
