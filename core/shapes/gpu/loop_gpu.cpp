// Spreads a loop and its sums over a GPU's threads.

#include <algorithm>
#include <bit>

#include "core/shapes/gpu/blocked_sums.hpp"
#include "core/shapes/gpu/launch.hpp"
#include "core/shapes/gpu/partial_sums.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

using machine::kernels::block_threads;
using machine::kernels::busy_threads;

/// How the work is spread. A unit is one element of the results; `members` threads of a block share
/// the terms of its sum, and so do `splits` blocks where the sum is very long. Sums are added in
/// a fixed order, so a result is the same from run to run.
struct Spread : Dimensions {
    explicit Spread(const Loop& loop) : Dimensions(loop) {
        const Index wanted = std::max<Index>(busy_threads / units, terms_adjacent ? 32 : 1);
        const Index room =
            terms_adjacent ? block_threads : block_threads / std::min<Index>(units, 8);
        members = static_cast<Index>(
            std::bit_floor<std::uint64_t>(std::max<Index>(1, std::min({wanted, terms / 2, room}))));
        splits = std::max<Index>(1, std::min(4 * busy_threads / (units * members),
                                             terms / (members * machine::kernels::split_terms)));
    }

    Index units_per_block() const { return block_threads / members; }
    Index blocks() const { return (units + units_per_block() - 1) / units_per_block() * splits; }

    Index members = 1;
    Index splits = 1;
};

class Writer : public KernelText {
   public:
    Writer(const Loop& loop, const Spread& spread)
        : KernelText(loop), loop_(loop), spread_(spread) {
        place_thread();
        each_sum([&](std::size_t k) { line("T sum", k, " = 0;"); });
        line("if (inside) {");
        const int depth = open_sums();
        compute_and_store();
        each_sum([&](std::size_t k) { line("sum", k, " += v", loop_.stores[k].value, ";"); });
        line(std::string(depth + 1, '}'));
        finish_sums();
    }

   private:
    template <class Action>
    void each_sum(Action action) {
        for (std::size_t k = 0; k < loop_.stores.size(); ++k) {
            if (loop_.sums(loop_.stores[k])) action(k);
        }
    }

    void place_thread() {
        const Index width = spread_.units_per_block();
        if (spread_.splits > 1) {
            line("const I splits = ", size(spread_.splits), ";");
            line("const I group = ", quotient("block", spread_.splits), ";");
        } else {
            line("const I splits = 1, group = block;");
        }
        line("const I split = block - group * splits;");
        // The slower part of a thread's number begins at this bit.
        const bool adjacent = spread_.terms_adjacent;
        const int bit = std::countr_zero(static_cast<unsigned>(adjacent ? spread_.members : width));
        const bool alone = spread_.members == 1;
        line("const unsigned members = ", alone ? "1" : size(spread_.members),
             ", width = ", alone ? text(width) : size(width),
             ", bit = ", alone ? text(bit) : size(bit), ";");
        line("const I slow = threadIdx.x >> bit, fast = threadIdx.x - (slow << bit);");
        line("const I member = ", alone ? "0" : adjacent ? "fast" : "slow", ";");
        line("const I unit = group * width + ",
             alone      ? "threadIdx.x"
             : adjacent ? "slow"
                        : "fast",
             ";");
        line("const bool inside = unit < ", size(spread_.units), ";");
        split_index("unit", spread_.kept);
    }

    int open_sums() {
        const bool heavy = loop_.formula.cost(loop_.roots()) > machine::kernels::unrolled_cost;
        if (spread_.members * spread_.splits > 1) {
            line("const I terms = ", size(spread_.terms), ", sharers = members * splits;");
            line("#pragma unroll ", heavy ? 1 : 4);
            line("for (I term = split * members + member; term < terms; term += sharers) {");
            split_index("term", spread_.summed);
            return 1;
        }
        for (auto d = spread_.summed.rbegin(); d != spread_.summed.rend(); ++d) {
            line("#pragma unroll ", heavy || *d != spread_.summed[0] ? 1 : 8);
            line("for (I i", *d, " = 0; i", *d, " < ", loop_.sizes[*d], "u; ++i", *d, ") {");
        }
        return static_cast<int>(spread_.summed.size());
    }

    void finish_sums() {
        if (spread_.members > 1) {
            const char* apart = spread_.terms_adjacent ? "1" : "width";
            line("__shared__ T shared[", block_threads, "];");
            each_sum([&](std::size_t k) {
                line("shared[threadIdx.x] = sum", k, ";");
                line("for (I half = members / 2; half > 0; half /= 2) {");
                line("    __syncthreads();");
                line("    if (member < half) shared[threadIdx.x] = sum", k,
                     " += shared[threadIdx.x + half * ", apart, "];");
                line("}");
                line("__syncthreads();");
            });
        }
        each_sum([&](std::size_t k) {
            const Loop::Store& store = loop_.stores[k];
            const bool partial = spread_.splits > 1;
            line("if (inside && member == 0) out", k, "[",
                 partial ? "unit * splits + split" : position(store.to), "] ",
                 store.add && !partial ? "+=" : "=", " sum", k, ";");
        });
    }

    const Loop& loop_;
    const Spread& spread_;
};

/// A long loop without sums waits on memory, unless each thread asks for 16 bytes of it at once.
/// Sines first assume moderate angles, which spares a branch at each, and lets more items share
/// their constants. A thread that meets a large one stores its items again.
std::unique_ptr<Call> several_items_a_thread(const Loop& loop, const Dimensions& dimensions) {
    const bool near = has_sines(loop) && std::ranges::none_of(loop.stores, &Loop::Store::add);
    const Index items = (near ? 32 : 16) / size_of(loop.dtype);
    const Index each_block = items * block_threads;
    const std::string unit =
        text("I(block) * ", each_block, "u + item * ", block_threads, "u + threadIdx.x");
    KernelText code(loop);
    code.line("const I last = ", code.size(dimensions.units - 1), ";");
    code.load_ahead(items, [&] {
        code.line("const I unit = min(", unit, ", last);");
        code.split_index("unit", dimensions.kept);
    });
    const auto each_item = [&](Index unrolled, bool moderate) {
        code.line("#pragma unroll ", unrolled, "\nfor (I item = 0; item < ", items, "; ++item) {");
        code.line("const I unit = ", unit, ";");
        code.line("if (unit > last) break;");
        code.split_index("unit", dimensions.kept);
        code.compute_and_store(moderate);
        code.line("}");
    };
    if (near) code.watch_angles();
    each_item(items, near);
    if (near) {
        code.line("if (!", KernelText::met_large_angle, ") return;");
        code.read_from({});
        each_item(1, false);
    }
    return std::make_unique<Launch>(
        loop, code, LaunchShape{(dimensions.units + each_block - 1) / each_block, block_threads});
}

}  // namespace

std::unique_ptr<Call> prepare_gpu(const Loop& loop) {
    if (loop.scatters()) return prepare_gpu_scatter(loop);
    const Spread spread(loop);
    // A fault's instructions come first, and leave the registers to the others.
    const int length = loop.formula.size() - (loop.fault + 1);
    if (spread.summed.empty() && spread.units >= machine::kernels::long_map_units &&
        length <= machine::kernels::long_map_instructions)
        return several_items_a_thread(loop, spread);
    if (auto blocked = prepare_blocked_sums(loop, spread)) return blocked;
    const Writer code(loop, spread);
    const LaunchShape shape{spread.blocks(), block_threads};
    if (spread.splits == 1) return std::make_unique<Launch>(loop, code, shape);
    return launch_with_partial_sums(loop, code, shape, spread.splits);
}

}  // namespace gna
