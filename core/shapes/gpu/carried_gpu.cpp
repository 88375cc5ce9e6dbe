// Runs a carried loop on a GPU. Each thread takes one element through all the steps, in registers.

#include <numeric>

#include "core/shapes/formula/carried_loop.hpp"
#include "core/shapes/gpu/launch.hpp"
#include "core/shapes/machine.hpp"

namespace gna {

std::unique_ptr<Call> prepare_gpu(const CarriedLoop& carried) {
    const Loop& loop = carried.loop;
    const int states = static_cast<int>(carried.states);
    const Index steps = loop.sizes[0];
    std::vector<std::size_t> dimensions(loop.sizes.size() - 1);
    std::iota(dimensions.begin(), dimensions.end(), 1);
    std::ranges::sort(dimensions, {}, [&](std::size_t d) { return loop.stores[0].to.strides[d]; });
    const Index units =
        std::accumulate(loop.sizes.begin() + 1, loop.sizes.end(), Index{1}, std::multiplies());
    constexpr Index threads = machine::recurrences::block_threads;

    KernelText code(loop);
    code.line("const I unit = I(block) * ", threads, "u + threadIdx.x;");
    code.line("if (unit >= ", code.size(units), ") return;");
    code.split_index("unit", dimensions);
    std::map<int, std::string> places;
    for (int k = 0; k < states; ++k) {
        code.line("T state", k, " = ", code.load(k), ";");
        places[k] = text("state", k);
    }
    code.read_from(places);
    code.line("#pragma unroll 1\nfor (I left = ", steps, "u; left != 0; --left) {");
    code.line("const I i0 = ", carried.reversed ? "left - 1" : text(steps, "u - left"), ";");
    code.compute_and_store();  // but for the states, whose stores do not move with the steps
    code.line("bool settled = ", carried.may_settle() ? "true;" : "false;");
    for (int k = 0; k < states; ++k) {
        const std::string next = text("v", loop.stores[k].value);
        code.line("settled = settled && state", k, " == ", next, " && !signbit(state", k,
                  ") == !signbit(", next, ");");
        code.line("state", k, " = ", next, ";");
    }
    code.line("if (settled) break;\n}");
    for (int k = 0; k < states; ++k)
        code.line("out", k, "[", code.position(loop.stores[k].to), "] = state", k, ";");
    return std::make_unique<Launch>(loop, code,
                                    LaunchShape{(units + threads - 1) / threads, threads});
}

}  // namespace gna
