#include "core/shapes/gpu/blocked_sums.hpp"

#include <algorithm>

#include "core/shapes/gpu/launch.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

namespace blocked = machine::blocked_sums;

/// The loads that differ from term to term, but not along the fastest dimension.
std::vector<int> coefficients_of(const Loop& loop, const Dimensions& dimensions) {
    std::vector<int> slots;
    for (int slot = 0; slot < std::ssize(loop.loads); ++slot) {
        const Loop::Access& load = loop.loads[slot];
        const auto moves = [&](std::size_t d) { return load.strides[d] != 0; };
        if (!load.extent && !moves(dimensions.kept[0]) &&
            std::ranges::any_of(dimensions.summed, moves))
            slots.push_back(slot);
    }
    return slots;
}

Index items_for(const Loop& loop, const Dimensions& dimensions) {
    Index items = loop.formula.size() < blocked::instructions ? blocked::most_items : 1;
    while (items > 1 && (items * std::ssize(loop.stores) > blocked::accumulators ||
                         loop.sizes[dimensions.kept[0]] % (blocked::block_threads * items) != 0 ||
                         dimensions.units < items * blocked::busy_threads)) {
        items /= 2;
    }
    return items;
}

/// With one more dimension, which takes `items` strides along the given one.
Loop split(Loop loop, std::size_t dimension, Index items) {
    loop.sizes[dimension] /= items;
    loop.sizes.push_back(items);
    const auto extend = [&](Loop::Access& access) {
        access.strides.push_back(access.strides[dimension] * loop.sizes[dimension]);
    };
    std::ranges::for_each(loop.loads, extend);
    for (Loop::Store& store : loop.stores) extend(store.to);
    return loop;
}

class BlockedSumWriter : public KernelText {
   public:
    /// The last dimension of `loop` is that of a thread's items.
    BlockedSumWriter(const Loop& loop, const Dimensions& dimensions, std::vector<int> coefficients)
        : KernelText(loop),
          loop_(loop),
          dimensions_(dimensions),
          coefficients_(std::move(coefficients)),
          item_(text("i", loop.sizes.size() - 1)) {
        // An even width lets one instruction load two.
        const Index width = (std::ssize(coefficients_) + 1) / 2 * 2;
        const Index most = blocked::shared_bytes / (width * size_of(loop.dtype));
        const Index tiles = (dimensions.terms + most - 1) / most;
        tile_ = (dimensions.terms + tiles - 1) / tiles;
        line("__shared__ __align__(16) T staged[", tile_, "][", width, "];");
        line("const I unit = I(block) * ", blocked::block_threads, "u + threadIdx.x;");
        split_index("unit", dimensions.kept);
        line("T sums[", loop.stores.size(), "][", loop.sizes.back(), "];");
        if (has_sines(loop)) watch_angles();

        // A branch at each sine would keep the work from overlapping, so large angles are only
        // noted.
        add_up(true);
        if (has_sines(loop)) {
            line("if (__syncthreads_or(", met_large_angle, ")) {");
            add_up(false);
            line("}");
        }
        open_items();
        for (std::size_t k = 0; k < loop.stores.size(); ++k)
            line("out", k, "[", position(loop.stores[k].to), "] = ", sum(k), ";");
        line("}");
    }

   private:
    std::string sum(std::size_t k) const { return text("sums[", k, "][", item_, "]"); }

    void open_items() {
        line("#pragma unroll\nfor (I ", item_, " = 0; ", item_, " < ", loop_.sizes.back(), "u; ++",
             item_, ") {");
    }

    void add_up(bool near) {
        open_items();
        for (std::size_t k = 0; k < loop_.stores.size(); ++k) line(sum(k), " = 0;");
        line("}");
        line("#pragma unroll 1\nfor (I first = 0; first < ", dimensions_.terms,
             "u; first += ", tile_, "u) {");
        line("const I count = min(I(", tile_, "u), I(", dimensions_.terms, "u - first));");
        line("__syncthreads();");
        line("for (I term = threadIdx.x; term < count; term += ", blocked::block_threads, "u) {");
        split_index("(first + term)", dimensions_.summed);
        read_from({});
        std::map<int, std::string> staged;
        for (const int slot : coefficients_) {
            const std::string place = text("staged[term][", staged.size(), "]");
            line(place, " = ", load(slot), ";");
            staged[slot] = place;
        }
        line("}\n__syncthreads();");
        read_from(staged);
        const bool light =
            loop_.formula.cost(loop_.roots()) * static_cast<double>(loop_.sizes.back()) <
            blocked::unrolled_cost;
        line("#pragma unroll ", light ? 8 : 1, "\nfor (I term = 0; term < count; ++term) {");
        split_index("(first + term)", dimensions_.summed);
        open_items();
        compute_and_store(near);
        for (std::size_t k = 0; k < loop_.stores.size(); ++k)
            line(sum(k), " += v", loop_.stores[k].value, ";");
        line("}}}");
    }

    const Loop& loop_;
    const Dimensions& dimensions_;
    std::vector<int> coefficients_;
    std::string item_;
    Index tile_;
};

}  // namespace

std::unique_ptr<Call> prepare_blocked_sums(const Loop& loop, const Dimensions& dimensions) {
    const auto is_plain_sum = [&](const Loop::Store& store) {
        return loop.sums(store) && !store.add;
    };
    if (dimensions.units < blocked::fewest_units || dimensions.terms < blocked::fewest_terms ||
        dimensions.terms_adjacent || loop.sizes[dimensions.kept[0]] % blocked::block_threads != 0 ||
        !std::ranges::all_of(loop.stores, is_plain_sum)) {
        return nullptr;
    }
    std::vector<int> coefficients = coefficients_of(loop, dimensions);
    if (coefficients.size() < 2 || coefficients.size() > blocked::most_coefficients) return nullptr;
    const Index items = items_for(loop, dimensions);
    const Loop in_items = split(loop, dimensions.kept[0], items);
    return std::make_unique<Launch>(
        loop, BlockedSumWriter(in_items, dimensions, std::move(coefficients)),
        LaunchShape{dimensions.units / items / blocked::block_threads, blocked::block_threads});
}

}  // namespace gna
