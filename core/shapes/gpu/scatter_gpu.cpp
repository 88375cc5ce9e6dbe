// A loop that adds to entries of an axis, on the GPU. Atomic additions would land in another order
// in each run, so no two threads ever add to one place.

#include <algorithm>
#include <cmath>

#include "core/shapes/gpu/launch.hpp"
#include "core/shapes/gpu/partial_sums.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

namespace scatters = machine::scatters;

constexpr Index warp = 32;

std::string in_range(const Loop::Store& store) {
    return text("v", store.index, " >= 0 && v", store.index, " < T(", store.to.extent, ")");
}

/// With many units, a thread takes all the terms of one.
std::unique_ptr<Call> thread_for_each_unit(const Loop& loop, const Dimensions& dimensions,
                                           std::size_t k) {
    const Loop::Store& store = loop.stores[k];
    KernelText code(loop);
    code.line("const I unit = I(block) * 256u + threadIdx.x;");
    code.line("if (unit >= ", code.size(dimensions.units), ") return;");
    code.split_index("unit", dimensions.kept);
    const std::string start = code.position(store.to);
    code.line("for (I term = 0; term < ", dimensions.terms, "u; ++term) {");
    code.split_index("term", dimensions.summed);
    code.compute_and_store();
    code.line("if (", in_range(store), ") out", k, "[", start, " + I(v", store.index, ") * ",
              code.index_stride(store.to), "] += v", store.value, ";");
    code.line("}");
    return std::make_unique<Launch>(loop, code, LaunchShape{(dimensions.units + 255) / 256});
}

/// Each warp fills a row of its own, in shared memory if it fits.
std::unique_ptr<Call> warp_for_each_row(const Loop& loop, const Dimensions& dimensions,
                                        std::size_t k) {
    const Loop::Store& store = loop.stores[k];
    const Index entries = store.to.extent;
    const Index rows_that_fit = scatters::shared_bytes / (entries * size_of(loop.dtype));
    const Index warps = rows_that_fit ? std::min<Index>(rows_that_fit, scatters::block_warps)
                                      : scatters::block_warps;
    // More rows shorten each warp's walk, but must all be cleared and added up.
    const auto cells = static_cast<double>(dimensions.units * entries);
    const auto balanced = static_cast<Index>(std::sqrt(
        scatters::entries_a_round * static_cast<double>(dimensions.terms) / warp / cells));
    const Index splits =
        std::max<Index>(1, std::min({scatters::busy_warps / dimensions.units,
                                     dimensions.terms / (scatters::fewest_rounds * warp), balanced,
                                     scatters::scratch_elements / (dimensions.units * entries)}));
    const Index rows = dimensions.units * splits;
    const Index rounds = (dimensions.terms + splits * warp - 1) / (splits * warp);

    KernelText code(loop);
    code.line("const unsigned lane = threadIdx.x % 32;");
    code.line("const I number = I(block) * ", warps, "u + threadIdx.x / 32;");
    code.line("if (number >= ", code.size(rows), ") return;");
    code.line("const I unit = ", code.quotient("number", splits), ";");
    code.line("const I split = number - unit * ", code.size(splits), ";");
    code.line("const I rounds = ", code.size(rounds), ";");
    code.split_index("unit", dimensions.kept);
    code.line("T* const result = out", k, " + 1ull * number * ", entries, "u;");
    if (rows_that_fit) code.line("__shared__ T rows[", warps, "][", entries, "];");
    code.line("volatile T* const row = ", rows_that_fit ? "rows[threadIdx.x / 32]" : "result", ";");
    const std::string each_entry = text("for (I e = lane; e < ", entries, "u; e += 32) ");
    code.line(each_entry, "row[e] = 0;");
    code.line("for (I round = 0; round < rounds; ++round) {");
    code.line("const I term = (split * rounds + round) * 32 + lane;");
    code.line("int entry = -1; T sum = 0;");
    code.line("if (term < ", code.size(dimensions.terms), ") {");
    code.split_index("term", dimensions.summed);
    code.compute_and_store();
    code.line("if (", in_range(store), ") { entry = v", store.index, "; sum = v", store.value,
              "; }");
    // The lanes with one entry form a list. Its sum reaches the head by doubling the links.
    code.line(R"(}
const unsigned peers = __match_any_sync(~0u, entry);
int next = __ffs(peers & (~1u << lane)) - 1;
while (__any_sync(~0u, next >= 0)) {
    const T more = __shfl_sync(~0u, sum, next);
    const int after = __shfl_sync(~0u, next, next);
    if (next >= 0) { sum += more; next = after; }
}
__syncwarp();
if (entry >= 0 && lane == __ffs(peers) - 1) row[entry] = row[entry] + sum;
})");
    if (rows_that_fit) code.line("__syncwarp();\n", each_entry, "result[e] = row[e];");
    return launch_with_partial_sums(
        loop, code, {(rows + warps - 1) / warps, static_cast<int>(warps * warp)}, splits);
}

}  // namespace

std::unique_ptr<Call> prepare_gpu_scatter(const Loop& loop) {
    const Dimensions dimensions(loop);
    const auto scattered = std::ranges::find_if(
        loop.stores, [](const Loop::Store& store) { return store.index >= 0; });
    const std::size_t k = scattered - loop.stores.begin();
    const bool long_rows =
        dimensions.terms_adjacent && dimensions.terms >= scatters::long_row_rounds * warp;
    if (dimensions.terms < warp || scattered->to.extent == 0 ||
        (dimensions.units >= 2 * scatters::busy_warps && !long_rows))
        return thread_for_each_unit(loop, dimensions, k);
    return warp_for_each_row(loop, dimensions, k);
}

}  // namespace gna
