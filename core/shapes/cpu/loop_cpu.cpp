// Runs a loop on the CPU, tile by tile.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/shapes/cpu/tile_program.hpp"
#include "core/shapes/cpu/unroll_and_jam.hpp"
#include "core/shapes/formula/fault_flag.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/memory.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

/// The dimension along which tiles are cheapest: long, and contiguous in the arrays.
int choose_inner(const Loop& loop) {
    const auto accesses = loop.accesses();
    const auto cost = [&](std::size_t d) {
        double total =
            machine::tiles::instruction_call * loop.formula.size() /
            static_cast<double>(std::min<Index>(loop.sizes[d], machine::tiles::shortest));
        for (const Loop::Access* access : accesses)
            total += access->strides[d] > 1 ? machine::tiles::strided_element : 0;
        return total + (loop.summed(d) ? machine::tiles::summed_element : 0);
    };
    int best = -1;
    for (int d = 0; d < std::ssize(loop.sizes); ++d) {
        if (best < 0 || cost(d) < cost(best)) best = d;
    }
    return best;
}

class CpuLoop : public Call {
   public:
    CpuLoop(Loop loop, int inner) : loop_(std::move(loop)), accesses_(loop_.accesses()) {
        programs_[0] = compile_tiles(loop_, inner, true);
        length_ = inner < 0 ? 1 : loop_.sizes[inner];
        const auto live = std::ranges::count(programs_[0].cells, true, &TileProgram::Cell::tile) +
                          std::ssize(loop_.stores) + 2;
        const Index longest =
            std::clamp<Index>(machine::tiles::live_bytes / size_of(loop_.dtype) / live,
                              machine::tiles::shortest, machine::tiles::longest);
        const Index tiles = (length_ + longest - 1) / longest;
        tile_ = std::min(length_, ((length_ + tiles - 1) / tiles + tile_multiple - 1) /
                                      tile_multiple * tile_multiple);
        order_levels(inner);
        if (terms_ > 1) programs_[1] = compile_tiles(loop_, inner, false);
        work_ = (loop_.formula.cost(loop_.roots()) + static_cast<double>(accesses_.size())) *
                std::accumulate(loop_.sizes.begin(), loop_.sizes.end(), 1.0, std::multiplies());
    }

    void run(const void* const* inputs, void* const* outputs) override {
        if (work_ >= 2 * machine::tiles::thread_additions && thread_count() > 1)
            return share_out(inputs, outputs);
        if (workspaces_.empty()) workspaces_.push_back(new_workspace());
        run_part({0, units_}, {0, terms_}, workspaces_[0], inputs, outputs, false);
    }

   private:
    /// One of the loops around the tile.
    struct Level {
        Index count;
        bool summed;
        bool tiles;                  ///< counts the tiles of the inner dimension
        std::vector<Index> strides;  ///< in bytes, for each access
    };
    struct Workspace {
        std::shared_ptr<void> memory;
        std::array<std::vector<void*>, 2> pointers;
        std::vector<std::shared_ptr<void>> partial = {};  ///< by store: its share of the sums
    };
    struct Range {
        Index begin;
        Index end;
    };

    /// How many elements from its first to its last an access spans.
    Index reach(const Loop::Access& access) const {
        Index count = 1 + std::max<Index>(access.extent - 1, 0) * access.index_stride;
        for (std::size_t d = 0; d < loop_.sizes.size(); ++d)
            count += (loop_.sizes[d] - 1) * access.strides[d];
        return count;
    }

    /// Threads take a range of units each. With too few units they take a range of terms, and
    /// all but the first sum into memory of their own.
    void share_out(const void* const* inputs, void* const* outputs) {
        const Index most = std::min<Index>(
            thread_count(), static_cast<Index>(work_ / machine::tiles::thread_additions));
        const bool few_units = units_ < machine::tiles::tiles_a_thread * most && units_ % most != 0;
        double spans = 0;
        for (const Loop::Store& store : loop_.stores)
            spans += loop_.sums(store) ? static_cast<double>(reach(store.to)) : 0;
        const bool by_terms =
            few_units && terms_ > units_ &&
            machine::tiles::merged_element * spans * static_cast<double>(most * most) < work_;
        const Index count = by_terms ? terms_ : units_;
        const Index tasks = std::min(most, count);
        while (std::ssize(workspaces_) < tasks) workspaces_.push_back(new_workspace());
        parallel_for(tasks, [&](Index task, int /*worker*/) {
            const Range own{count * task / tasks, count * (task + 1) / tasks};
            run_part(by_terms ? Range{0, units_} : own, by_terms ? own : Range{0, terms_},
                     workspaces_[task], inputs, outputs, by_terms && task > 0);
        });
        for (Index task = 1; by_terms && task < tasks; ++task) {
            loop_.dtype == DType::float32 ? add_partial<float>(workspaces_[task], outputs)
                                          : add_partial<double>(workspaces_[task], outputs);
        }
    }

    void* cleared_partial(Workspace& workspace, std::size_t store) const {
        const Index bytes = reach(loop_.stores[store].to) * size_of(loop_.dtype);
        workspace.partial.resize(loop_.stores.size());
        auto& memory = workspace.partial[store];
        if (!memory) memory = allocate(Device::cpu, bytes);
        return std::memset(memory.get(), 0, bytes);
    }

    template <class T>
    void add_partial(const Workspace& workspace, void* const* outputs) const {
        for (std::size_t k = 0; k < loop_.stores.size(); ++k) {
            const Loop::Access& to = loop_.stores[k].to;
            const auto* part = static_cast<const T*>(workspace.partial[k].get());
            if (!part || (loop_.stores[k].index >= 0 && to.extent == 0)) continue;
            T* total = static_cast<T*>(outputs[to.array]) + to.offset;
            std::transform(part, part + reach(to), total, total, std::plus());
        }
    }

    /// Kept loops go outside, so that a sum is finished while its tile is in the cache.
    void order_levels(int inner) {
        for (int d = 0; d < std::ssize(loop_.sizes); ++d) {
            const Index unit = d == inner ? tile_ : 1;
            Level level{(loop_.sizes[d] + unit - 1) / unit, loop_.summed(d), d == inner, {}};
            for (const auto* access : accesses_) {
                level.strides.push_back(access->strides[d] * unit * size_of(access->dtype));
            }
            if (level.count > 1) levels_.push_back(std::move(level));
        }
        const auto rank = [&](const Level& level) {
            double total = 0;
            for (std::size_t k = 0; k < accesses_.size(); ++k) {
                total += static_cast<double>(level.strides[k]) * loop_.footprint(*accesses_[k]);
            }
            return std::pair(level.summed, -total);
        };
        std::ranges::stable_sort(levels_, {}, rank);
        for (const Level& level : levels_) (level.summed ? terms_ : units_) *= level.count;
    }

    Workspace new_workspace() const {
        // An odd number of cache lines, so that the same element of each tile is in another set.
        const Index tile_bytes = ((tile_ * size_of(loop_.dtype) + 63) / 64 | 1) * 64;
        Index tiles = 0;
        Index numbers = std::ssize(loop_.stores);
        for (const TileProgram& program : programs_) {
            const Index count = std::ranges::count(program.cells, true, &TileProgram::Cell::tile);
            tiles = std::max(tiles, count + 1);
            numbers += std::ssize(program.cells) - count;
        }
        const Index bytes = tiles * tile_bytes + numbers * 8;
        Workspace workspace{allocate(Device::cpu, bytes), {}};
        auto* start = static_cast<char*>(std::memset(workspace.memory.get(), 0, bytes));
        char* totals = start + tiles * tile_bytes;
        char* next_number = totals + 8 * loop_.stores.size();
        for (int k = 0; k < 2; ++k) {
            auto& pointers = workspace.pointers[k];
            pointers.assign(1 + accesses_.size(), start);
            for (std::size_t s = 0; s < loop_.stores.size(); ++s)
                pointers.push_back(totals + 8 * s);
            char* next_tile = start + tile_bytes;
            for (const auto [tile, number] : programs_[k].cells) {
                char*& next = tile ? next_tile : next_number;
                pointers.push_back(next);
                if (loop_.dtype == DType::float32) {
                    *reinterpret_cast<float*>(next) = static_cast<float>(number);
                } else {
                    *reinterpret_cast<double*>(next) = number;
                }
                next += tile ? tile_bytes : 8;
            }
        }
        return workspace;
    }

    /// A unit is one tile of the results, with all the terms of its sum.
    void run_part(Range units, Range terms, Workspace& workspace, const void* const* inputs,
                  void* const* outputs, bool apart) const {
        const std::size_t count = accesses_.size();
        const int depth = static_cast<int>(levels_.size());
        void** starting = workspace.pointers[0].data();
        void** adding = workspace.pointers[1].data();
        void** cursors = (terms_ > 1 ? adding : starting) + 1;
        for (std::size_t k = 0; k < count; ++k) {
            const Loop::Access& access = *accesses_[k];
            const void* array =
                k < loop_.loads.size() ? inputs[access.array] : outputs[access.array];
            cursors[k] = static_cast<char*>(const_cast<void*>(array)) +
                         access.offset * size_of(access.dtype);
        }
        for (std::size_t k = 0; apart && k < loop_.stores.size(); ++k) {
            if (loop_.sums(loop_.stores[k]))
                cursors[loop_.loads.size() + k] = cleared_partial(workspace, k);
        }
        Index n = tile_;
        std::array<Index, max_axes * 2> counters;
        const auto move = [&](int l, Index by) {
            const Level& level = levels_[l];
            counters[l] += by;
            const Index* strides = level.strides.data();
            if (by == 1) {
#pragma omp simd
                for (std::size_t k = 0; k < count; ++k)
                    cursors[k] = static_cast<char*>(cursors[k]) + strides[k];
            } else {
                for (std::size_t k = 0; k < count; ++k)
                    cursors[k] = static_cast<char*>(cursors[k]) + by * strides[k];
            }
            if (level.tiles) n = std::min(tile_, length_ - counters[l] * tile_);
        };
        std::fill_n(counters.begin(), depth, 0);
        for (Index unit = units.begin; unit < units.end; ++unit) {
            if (unit == units.begin || terms.end - terms.begin < terms_) {
                Index rest = unit * terms_ + terms.begin;
                for (int l = depth - 1; l >= 0; rest /= levels_[l--].count)
                    move(l, rest % levels_[l].count - counters[l]);
            }
            if (terms_ > 1) std::copy_n(cursors, count, starting + 1);
            for (Index term = terms.begin; term < terms.end; ++term) {
                void* const* pointers = term == terms.begin ? starting : adding;
                for (const TileInstruction& instruction :
                     programs_[term != terms.begin].instructions)
                    instruction.run(instruction, pointers, instruction.single ? 1 : n);
                int l = depth - 1;
                for (; l >= 0 && counters[l] + 1 == levels_[l].count; --l) move(l, -counters[l]);
                if (l >= 0) move(l, 1);
            }
        }
        if (loop_.fault >= 0) report_faults(workspace);
    }

    void report_faults(Workspace& workspace) const {
        for (std::size_t k = 0; k < (terms_ > 1 ? 2 : 1); ++k) {
            void* count = workspace.pointers[k][programs_[k].faults];
            const double faults = loop_.dtype == DType::float32
                                      ? std::exchange(*static_cast<float*>(count), 0)
                                      : std::exchange(*static_cast<double*>(count), 0);
            if (faults != 0) std::atomic_ref(*loop_.fault_flag->flag).store(1);
        }
    }

    Loop loop_;
    std::vector<const Loop::Access*> accesses_;
    std::array<TileProgram, 2> programs_;  ///< for the first term of a sum, and for the others
    std::vector<Level> levels_;
    Index length_ = 1;
    Index tile_ = 1;
    Index units_ = 1;
    Index terms_ = 1;
    double work_ = 0;
    std::vector<Workspace> workspaces_;
};

}  // namespace

std::unique_ptr<Call> prepare_cpu(Loop loop) {
    const int inner = choose_inner(loop);
    std::vector<Loop> parts = unroll_and_jam(std::move(loop), inner);
    if (parts.size() == 1) return std::make_unique<CpuLoop>(std::move(parts[0]), inner);
    auto sequence = std::make_unique<Sequence>(Device::cpu);
    for (Loop& part : parts) sequence->append(std::make_unique<CpuLoop>(std::move(part), inner));
    return sequence;
}

}  // namespace gna
