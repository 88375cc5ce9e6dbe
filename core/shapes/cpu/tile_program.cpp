#include "core/shapes/cpu/tile_program.hpp"

#include <numeric>

#include "core/shapes/cpu/tile_native.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

template <class T>
class Compiler {
   public:
    Compiler(const Loop& loop, int inner, bool first)
        : loop_(loop),
          formula_(loop.formula),
          inner_(inner),
          first_(first),
          values_(formula_.size()),
          first_cell_(static_cast<int>(1 + loop.loads.size() + 2 * loop.stores.size())) {}

    TileProgram run() {
        analyse();
        for (int id = 0; id < formula_.size(); ++id) {
            if (!values_[id].needed) continue;
            if (!values_[id].absorbed) define(id);
            for (std::size_t k = 0; k < loop_.stores.size(); ++k) {
                const Loop::Store& store = loop_.stores[k];
                if (std::max(store.value, store.index) == id) write(store, pointer_of_store(k));
            }
        }
        if (loop_.fault >= 0) count_faults();
        // Instructions on single numbers go first, where they split no run of arithmetic.
        std::vector<std::optional<TileArithmetic>> arithmetic;
        for (const bool single : {true, false}) {
            for (const auto& [instruction, meaning] : instructions_) {
                if (instruction.single != single) continue;
                program_.instructions.push_back(instruction);
                arithmetic.push_back(single ? std::nullopt : meaning);
            }
        }
        const double work =
            std::accumulate(loop_.sizes.begin(), loop_.sizes.end(),
                            static_cast<double>(instructions_.size()), std::multiplies());
        if (work >= machine::tiles::native_operations) {
            compile_natively(program_, arithmetic, loop_.dtype, first_cell_,
                             inner_ < 0 ? 1 : loop_.sizes[inner_]);
        }
        return std::move(program_);
    }

   private:
    struct Value {
        bool needed = false;
        bool tile = false;      ///< changes along the tile
        bool absorbed = false;  ///< a product computed by its only user
        int uses = 0;
        int pointer = -1;
        bool in_register = false;
    };

    Index stride(const Loop::Access& access) const {
        return inner_ < 0 ? 1 : access.strides[inner_];
    }
    int pointer_of_store(std::size_t k) const {
        return static_cast<int>(1 + loop_.loads.size() + k);
    }
    bool adds(const Loop::Store& store) const {
        return store.add || (!first_ && loop_.sums(store));
    }

    bool absorbable(int id) const {
        return formula_[id].op == Op::multiply && values_[id].uses == 1 && values_[id].tile;
    }

    void analyse() {
        const auto needed = formula_.needed(loop_.roots());
        for (int id = 0; id < formula_.size(); ++id) {
            if (!(values_[id].needed = needed[id])) continue;
            const Instruction& instruction = formula_[id];
            if (instruction.slot >= 0)
                values_[id].tile = stride(loop_.loads[instruction.slot]) != 0;
            for (const int operand : instruction.operands) {
                if (operand < 0) continue;
                values_[operand].uses++;
                values_[id].tile |= values_[operand].tile;
            }
        }
        for (const int root : loop_.roots()) values_[root].uses++;
        for (int id = 0; id < formula_.size(); ++id) {
            if (!values_[id].needed || formula_[id].op != Op::add) continue;
            const auto [a, b, c] = formula_[id].operands;
            const int product = absorbable(b) ? b : a;
            values_[product].absorbed = absorbable(product);
        }
        for (const Loop::Store& store : loop_.stores) {
            if (store.index < 0 && absorbable(store.value)) values_[store.value].absorbed = true;
        }
    }

    void add(const TileInstruction& instruction, std::optional<TileArithmetic> meaning = {}) {
        instructions_.emplace_back(instruction, meaning);
    }

    int new_cell(bool tile, double number = 0) {
        if (tile && !free_.empty()) {
            const int reused = free_.back();
            free_.pop_back();
            return reused;
        }
        program_.cells.push_back({tile, number});
        return first_cell_ + static_cast<int>(program_.cells.size()) - 1;
    }

    /// Where a value goes: straight into an output that wants it as it is, or else a cell.
    int destination(int id) {
        Value& value = values_[id];
        for (std::size_t k = 0; k < loop_.stores.size() && value.tile; ++k) {
            const Loop::Store& store = loop_.stores[k];
            if (store.value == id && store.index < 0 && stride(store.to) == 1 && !adds(store)) {
                return value.pointer = pointer_of_store(k);
            }
        }
        value.in_register = value.tile;
        return value.pointer = new_cell(value.tile);
    }

    void release(int id) {
        if (id >= 0 && --values_[id].uses == 0 && values_[id].in_register)
            free_.push_back(values_[id].pointer);
    }

    /// A value as a whole tile. The spare register, at pointer 0, holds a repeated number.
    int spread(int id, int spare = 0) {
        if (values_[id].tile) return values_[id].pointer;
        add({.run = Tiles<T>::load(loop_.dtype),
             .out = spare,
             .a = values_[id].pointer,
             .stride = 0});
        return spare;
    }

    void define(int id) {
        const Instruction& instruction = formula_[id];
        Value& value = values_[id];
        if (instruction.op == Op::number) {
            value.pointer = new_cell(false, instruction.number);
        } else if (instruction.slot >= 0) {
            const Loop::Access& load = loop_.loads[instruction.slot];
            value.pointer = 1 + instruction.slot;
            if (instruction.op == Op::table || (stride(load) <= 1 && load.dtype == loop_.dtype))
                return;
            add({.run = Tiles<T>::load(load.dtype),
                 .out = destination(id),
                 .a = 1 + instruction.slot,
                 .single = !value.tile,
                 .stride = stride(load)});
        } else if (instruction.op == Op::gather || instruction.op == Op::search) {
            const auto [table, key, none] = instruction.operands;
            const Loop::Access& load = loop_.loads[formula_[table].slot];
            const bool row = instruction.op == Op::gather && !values_[key].tile;
            const int keys = value.tile && !row ? spread(key) : values_[key].pointer;
            add({row ? Tiles<T>::gather_row(load.dtype)
                     : Tiles<T>::lookup(instruction.op, load.dtype),
                 destination(id), values_[table].pointer, keys, 0, !value.tile, stride(load),
                 load.extent, load.index_stride});
            release(key);
        } else {
            operate(id);
        }
    }

    void operate(int id) {
        Op op = formula_[id].op;
        auto operands = formula_[id].operands;
        if (op == Op::add && values_[operands[0]].absorbed) std::swap(operands[0], operands[1]);
        if (op == Op::add && values_[operands[1]].absorbed) {
            const auto& factors = formula_[operands[1]].operands;
            op = Op::multiply_add;
            operands = {factors[0], factors[1], operands[0]};
        }
        unsigned numbers = 0;
        std::array<int, 3> pointers = {};
        for (int k = 0; k < info(op).operands; ++k) {
            pointers[k] = values_[operands[k]].pointer;
            numbers |= values_[operands[k]].tile ? 0 : 1U << k;
        }
        const int out = destination(id);
        add({Tiles<T>::operation(op, numbers), out, pointers[0], pointers[1], pointers[2],
             !values_[id].tile},
            TileArithmetic{op, out, pointers, numbers});
        for (const int operand : operands) release(operand);
    }

    /// A sum in float32 needs its running total in float64, which only the routine keeps.
    std::optional<TileArithmetic> meaning_of_sum(const TileInstruction& instruction, bool product,
                                                 unsigned numbers, bool adds) const {
        if (loop_.dtype == DType::float32) return {};
        return TileArithmetic{product ? Op::multiply : Op::input,
                              instruction.out,
                              {instruction.a, instruction.b},
                              numbers,
                              adds ? TileArithmetic::Sum::continued : TileArithmetic::Sum::started};
    }

    std::optional<TileArithmetic> meaning_of_store(const Loop::Store& store,
                                                   const TileInstruction& instruction) const {
        if (store.index >= 0 || !values_[store.value].tile) return {};
        const bool product = values_[store.value].absorbed;
        const auto [a, b, none] = formula_[store.value].operands;
        const unsigned numbers = !product || (values_[a].tile && values_[b].tile) ? 0 : 2;
        if (instruction.stride == 0)
            return meaning_of_sum(instruction, product, numbers, adds(store));
        if (instruction.stride != 1) return {};
        if (!product)
            return TileArithmetic{adds(store) ? Op::add : Op::input,
                                  instruction.out,
                                  {instruction.a, instruction.out},
                                  0};
        return TileArithmetic{adds(store) ? Op::multiply_add : Op::multiply,
                              instruction.out,
                              {instruction.a, instruction.b, instruction.out},
                              numbers};
    }

    void write(const Loop::Store& store, int out) {
        TileInstruction instruction{.run = Tiles<T>::store(adds(store), stride(store.to)),
                                    .out = out,
                                    .a = 0,
                                    .c = out + static_cast<int>(loop_.stores.size()),
                                    .stride = stride(store.to),
                                    .extent = store.to.extent,
                                    .index_stride = store.to.index_stride};
        int a = store.value;
        int b = store.index;
        if (b >= 0) {
            instruction.run = Tiles<T>::scatter();
            instruction.b = spread(b, values_[a].tile || values_[b].tile ? 0 : new_cell(true));
        } else if (values_[a].absorbed) {
            b = formula_[a].operands[1];
            a = formula_[a].operands[0];
            if (!values_[a].tile) std::swap(a, b);
            instruction.run =
                Tiles<T>::store_product(adds(store), instruction.stride, !values_[b].tile);
            instruction.b = values_[b].pointer;
        }
        instruction.a = spread(a);
        if (instruction.a != out) add(instruction, meaning_of_store(store, instruction));
        release(a);
        release(b);
    }

    void count_faults() {
        program_.faults = new_cell(false);
        const TileInstruction count{.run = Tiles<T>::store(true, 0),
                                    .out = program_.faults,
                                    .a = values_[loop_.fault].pointer,
                                    .c = new_cell(false),
                                    .single = !values_[loop_.fault].tile};
        add(count, meaning_of_sum(count, false, 0, true));
    }

    const Loop& loop_;
    const Formula& formula_;
    int inner_;
    bool first_;
    std::vector<Value> values_;
    int first_cell_;
    std::vector<int> free_;
    std::vector<std::pair<TileInstruction, std::optional<TileArithmetic>>> instructions_;
    TileProgram program_;
};

}  // namespace

TileProgram compile_tiles(const Loop& loop, int inner, bool first) {
    return loop.dtype == DType::float32 ? Compiler<float>(loop, inner, first).run()
                                        : Compiler<double>(loop, inner, first).run();
}

}  // namespace gna
