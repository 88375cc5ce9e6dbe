#include "transformations/algebra/lines.hpp"

#include "cugna/kernel.hpp"
#include "cugna/threads.hpp"

namespace gna {

void Lines::for_each_tile(const std::function<void(Index, Index, Index)>& work) const {
    constexpr Index width = 512;
    const Index across = (inner + width - 1) / width;
    const Index tiles = outer * across;
    const Index tasks =
        std::min<Index>({tiles, thread_count(), 1 + outer * length * inner / 50000});
    parallel_for(tasks, [&](Index task, int /*worker*/) {
        for (Index tile = tiles * task / tasks; tile < tiles * (task + 1) / tasks; ++tile) {
            const Index first = tile % across * width;
            work(tile / across, first, std::min(first + width, inner));
        }
    });
}

std::string Lines::definitions(DType dtype) const {
    return text("using T = ", cuda_type_name(dtype), ";\nconstexpr long long length = ", length,
                ";\n");
}

}  // namespace gna
