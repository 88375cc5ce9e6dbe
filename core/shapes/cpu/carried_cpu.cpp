// Runs a carried loop on the CPU. Each tile goes through all the steps while it is in the cache.

#include <cstring>
#include <numeric>
#include <thread>

#include "core/graph/context.hpp"
#include "core/shapes/cpu/tile_program.hpp"
#include "core/shapes/formula/carried_loop.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/memory.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

template <class T>
class CarriedTiles : public Call {
   public:
    explicit CarriedTiles(const CarriedLoop& carried)
        : loop_(carried.loop),
          accesses_(loop_.accesses()),
          states_(carried.states),
          reversed_(carried.reversed),
          may_settle_(carried.may_settle()),
          inner_(std::max_element(loop_.sizes.begin() + 1, loop_.sizes.end()) -
                 loop_.sizes.begin()) {
        // The program finds each state in one tile, and leaves it in another.
        Loop tiled = loop_;
        for (std::size_t k = 0; k < states_; ++k)
            tiled.loads[k].strides[inner_] = tiled.stores[k].to.strides[inner_] = 1;
        // A short loop may lie within the step of a long one, so each gets machine code.
        tiled.sizes[0] = static_cast<Index>(machine::tiles::native_operations);
        program_ = compile_tiles(tiled, static_cast<int>(inner_), true);

        const Index length = loop_.sizes[inner_];
        registers_ = 1 + std::ranges::count(program_.cells, true, &TileProgram::Cell::tile) +
                     2 * static_cast<Index>(states_);
        const Index longest =
            std::clamp<Index>(machine::tiles::live_bytes / Index{sizeof(T)} / registers_,
                              machine::recurrences::shortest_tile, machine::tiles::longest);
        const Index tiles = (length + longest - 1) / longest;
        tile_ = std::min(length, ((length + tiles - 1) / tiles + tile_multiple - 1) /
                                     tile_multiple * tile_multiple);
        const Index elements = std::accumulate(loop_.sizes.begin() + 1, loop_.sizes.end(), Index{1},
                                               std::multiplies());
        tiles_ = (length + tile_ - 1) / tile_;
        units_ = elements / length * tiles_;
        work_ = (loop_.formula.cost(loop_.roots()) + static_cast<double>(accesses_.size())) *
                static_cast<double>(elements) * static_cast<double>(loop_.sizes[0]);
        for (std::size_t k = 0; k < accesses_.size(); ++k) {
            const Index bytes = accesses_[k]->strides[0] * size_of(accesses_[k]->dtype);
            if (bytes != 0) moving_.emplace_back(1 + k, reversed_ ? -bytes : bytes);
        }
    }

    void run(const void* const* inputs, void* const* outputs) override {
        const auto repaid = static_cast<Index>(work_ / machine::tiles::thread_additions);
        const Index tasks = std::clamp<Index>(repaid, 1, std::min<Index>(thread_count(), units_));
        while (std::ssize(workspaces_) < tasks) workspaces_.push_back(new_workspace());
        const auto run_share = [&](Index task, int /*worker*/) {
            const bool polls = work_ > machine::recurrences::polled_additions &&
                               std::this_thread::get_id() == caller_;
            for (Index unit = units_ * task / tasks; unit < units_ * (task + 1) / tasks; ++unit)
                run_unit(unit, workspaces_[task].pointers.data(), inputs, outputs, polls);
        };
        tasks == 1 ? run_share(0, 0) : parallel_for(tasks, run_share);
    }

   private:
    struct Workspace {
        std::shared_ptr<void> memory;
        std::vector<void*> pointers;  ///< as `TileProgram` lists them
    };

    std::size_t pointer_of_store(std::size_t k) const { return 1 + loop_.loads.size() + k; }

    Workspace new_workspace() const {
        // An odd number of cache lines, so that the same element of each tile is in another set.
        const Index pitch = ((tile_ * Index{sizeof(T)} + 63) / 64 | 1) * 64 / Index{sizeof(T)};
        const Index count = registers_ * pitch + std::ssize(program_.cells);
        Workspace workspace{allocate(Device::cpu, count * Index{sizeof(T)}), {}};
        T* tile = static_cast<T*>(workspace.memory.get());
        T* number = tile + registers_ * pitch;
        std::fill_n(tile, count, T(0));
        std::vector<void*>& pointers = workspace.pointers;
        pointers.assign(pointer_of_store(2 * loop_.stores.size()), tile);
        for (std::size_t k = 0; k < states_; ++k) {
            pointers[1 + k] = tile += pitch;
            pointers[pointer_of_store(k)] = tile += pitch;
        }
        for (const TileProgram::Cell& cell : program_.cells) {
            if (!cell.tile) *number = static_cast<T>(cell.number);
            pointers.push_back(cell.tile ? tile += pitch : number++);
        }
        return workspace;
    }

    /// Of a unit's first element, in its first step.
    char* address(const Loop::Access& access, const void* array, Index unit) const {
        Index offset = access.offset + unit % tiles_ * tile_ * access.strides[inner_];
        if (reversed_) offset += std::max<Index>(loop_.sizes[0] - 1, 0) * access.strides[0];
        unit /= tiles_;
        for (std::size_t d = 1; d < loop_.sizes.size(); ++d) {
            if (d == inner_) continue;
            offset += unit % loop_.sizes[d] * access.strides[d];
            unit /= loop_.sizes[d];
        }
        return static_cast<char*>(const_cast<void*>(array)) + offset * size_of(access.dtype);
    }

    /// A unit is one tile of the states.
    void run_unit(Index unit, void** pointers, const void* const* inputs, void* const* outputs,
                  bool polls) const {
        const Index n = std::min(tile_, loop_.sizes[inner_] - unit % tiles_ * tile_);
        for (std::size_t k = 0; k < loop_.loads.size(); ++k) {
            const Loop::Access& load = loop_.loads[k];
            char* first = address(load, inputs[load.array], unit);
            if (k >= states_) pointers[1 + k] = first;
            for (Index i = 0; k < states_ && i < n; ++i)
                static_cast<T*>(pointers[1 + k])[i] =
                    reinterpret_cast<T*>(first)[i * load.strides[inner_]];
        }
        for (std::size_t k = states_; k < loop_.stores.size(); ++k) {
            const Loop::Access& to = loop_.stores[k].to;
            pointers[pointer_of_store(k)] = address(to, outputs[to.array], unit);
        }
        take_steps(pointers, n, polls);
        for (std::size_t k = 0; k < states_; ++k) {
            const Loop::Access& to = loop_.stores[k].to;
            T* last = reinterpret_cast<T*>(address(to, outputs[to.array], unit));
            for (Index i = 0; i < n; ++i)
                last[i * to.strides[inner_]] = static_cast<const T*>(pointers[1 + k])[i];
        }
    }

    void take_steps(void** pointers, Index n, bool polls) const {
        void** present = pointers + 1;
        void** next = pointers + pointer_of_store(0);
        const auto same = [n](const void* a, const void* b) {
            return std::memcmp(a, b, n * sizeof(T)) == 0;
        };
        for (Index left = loop_.sizes[0]; left > 0; --left) {
            for (const TileInstruction& instruction : program_.instructions)
                instruction.run(instruction, pointers, instruction.single ? 1 : n);
            for (std::size_t k = 0; k < states_; ++k) std::swap(present[k], next[k]);
            if (polls && left % machine::recurrences::polled_steps == 1) poll_interrupt();
            if (left == 1 || (may_settle_ && std::equal(present, present + states_, next, same)))
                break;
            for (const auto& [pointer, bytes] : moving_)
                pointers[pointer] = static_cast<char*>(pointers[pointer]) + bytes;
        }
    }

    Loop loop_;
    std::vector<const Loop::Access*> accesses_;
    std::size_t states_;
    bool reversed_;
    bool may_settle_;
    std::size_t inner_;                                    ///< the dimension along the tiles
    std::thread::id caller_ = std::this_thread::get_id();  ///< a worker must not wait for the host
    TileProgram program_;
    Index registers_ = 0;  ///< tiles in a workspace
    Index tile_ = 1;
    Index tiles_ = 1;
    Index units_ = 1;
    double work_ = 0;
    std::vector<std::pair<std::size_t, Index>> moving_;  ///< pointers, and their bytes in a step
    std::vector<Workspace> workspaces_;
};

}  // namespace

std::unique_ptr<Call> prepare_cpu(const CarriedLoop& carried) {
    if (carried.loop.dtype == DType::float32) return std::make_unique<CarriedTiles<float>>(carried);
    return std::make_unique<CarriedTiles<double>>(carried);
}

}  // namespace gna
