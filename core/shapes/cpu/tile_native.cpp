#include "core/shapes/cpu/tile_native.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "core/shapes/cpu/x86.hpp"
#include "core/shapes/machine.hpp"
#include "core/shapes/matrices/vectors.hpp"

namespace gna {
namespace {

using x86::Code;
using x86::Operand;

#if defined(__x86_64__) && defined(__AVX2__) && defined(__FMA__)
constexpr bool available = true;
#else
constexpr bool available = false;
#endif

constexpr int side_by_side = 2;  // vectors; more would spill too many registers
constexpr std::size_t shortest_run = 2;
/// A longer block hides the wait for a partial sum that lies in memory. In a shorter one, the
/// partial sums of so many totals keep registers of their own.
constexpr std::size_t short_block = 16, totals_in_registers = 4;
constexpr std::size_t longest_run = 1500;  // bounds the stack frame

bool has_machine_code(Op op) {
    constexpr std::array known = {Op::add,     Op::subtract, Op::multiply,     Op::divide,
                                  Op::negate,  Op::abs,      Op::sqrt,         Op::floor,
                                  Op::minimum, Op::maximum,  Op::less,         Op::less_equal,
                                  Op::equal,   Op::where,    Op::multiply_add, Op::input};
    return std::ranges::count(known, op) > 0;
}

/// A run of a tile program's instructions as machine operations on values, each of which is defined
/// once.
struct Block {
    struct Value {
        std::optional<Operand> home = {};  ///< where it is in memory
        std::vector<std::size_t> uses = {};
    };
    struct Operation {
        std::optional<Code> code;  ///< none: store the first operand to the tile `result`
        int result;
        std::vector<int> operands;
        std::optional<int> immediate = {};
        int copy = 0;
        bool sums = false;  ///< adds its operand, or the product of two, to the total `result`
    };
    /// It has a slot for each vector side by side, and one for the last elements.
    struct Total {
        int pointer;
        bool continued;
        int slot;
    };

    /// `kept` says for each instruction whether its result must reach its tile.
    Block(std::span<const std::optional<TileArithmetic>> run, const std::vector<bool>& kept) {
        for (std::size_t k = 0; k < run.size(); ++k) {
            const auto& [op, out, operands, single, sum] = *run[k];
            std::array<int, 3> x = {};
            for (int i = 0; i < std::max(info(op).operands, 1); ++i)
                x[i] = read(operands[i], single >> i & 1);
            if (sum != TileArithmetic::Sum::none) {
                const bool product = op == Op::multiply;
                add({.code = product ? Code::accumulate : Code::add,
                     .result = static_cast<int>(totals.size()),
                     .operands = {x.begin(), x.begin() + (product ? 2 : 1)},
                     .sums = true});
                totals.push_back({out, sum == TileArithmetic::Sum::continued, slots});
                slots += side_by_side + 1;
                continue;
            }
            const int result = contents_[out] = lower(op, x[0], x[1], x[2]);
            if (kept[k]) add({{}, out, {result}});
        }
    }

    int add(Operation operation) {
        for (const int operand : operation.operands)
            values[operand].uses.push_back(operations.size());
        operations.push_back(std::move(operation));
        return operations.back().result;
    }

    std::vector<Value> values;
    std::vector<Operation> operations;
    std::vector<Total> totals;
    std::map<int, int> numbers;              ///< values, by pointer
    std::map<std::uint64_t, int> constants;  ///< by their bits
    int slots = 0;

   private:
    int new_value(std::optional<Operand> home) {
        values.push_back({home});
        return static_cast<int>(values.size()) - 1;
    }

    template <class Map>
    int in_slot(Map& known, typename Map::key_type key) {
        if (!known.contains(key)) known[key] = new_value(Operand{Operand::Kind::slot, slots++});
        return known[key];
    }

    int constant(double value) { return in_slot(constants, std::bit_cast<std::uint64_t>(value)); }

    int read(int pointer, bool single) {
        if (single) return in_slot(numbers, pointer);
        if (!contents_.contains(pointer))
            contents_[pointer] = new_value(Operand{Operand::Kind::tile, pointer});
        return contents_[pointer];
    }

    int apply(Code code, std::vector<int> operands, std::optional<int> immediate = {}) {
        return add({code, new_value({}), std::move(operands), immediate});
    }

    int lower(Op op, int a, int b, int c) {
        // The immediates of a comparison, and that of rounding down.
        constexpr int equal = 0, less = 1, less_equal = 2, unordered = 3, unequal = 4, down = 9;
        const auto truth = [&](int relation) {
            return apply(Code::bit_and, {apply(Code::compare, {a, b}, relation), constant(1)});
        };
        // The processor's minimum and maximum give b if either is NaN.
        const auto extreme = [&](Code code) {
            return apply(Code::blend,
                         {apply(code, {a, b}), a, apply(Code::compare, {a, a}, unordered)});
        };
        switch (op) {
            case Op::add:
                return apply(Code::add, {a, b});
            case Op::subtract:
                return apply(Code::subtract, {a, b});
            case Op::multiply:
                return apply(Code::multiply, {a, b});
            case Op::divide:
                return apply(Code::divide, {a, b});
            case Op::multiply_add:
                return apply(Code::accumulate, {a, b, c});
            case Op::negate:
                return apply(Code::bit_xor, {a, constant(-0.0)});
            case Op::abs:
                return apply(Code::and_not, {constant(-0.0), a});
            case Op::sqrt:
                return apply(Code::sqrt, {a});
            case Op::floor:
                return apply(Code::round, {a}, down);
            case Op::minimum:
                return extreme(Code::minimum);
            case Op::maximum:
                return extreme(Code::maximum);
            case Op::less:
                return truth(less);
            case Op::less_equal:
                return truth(less_equal);
            case Op::equal:
                return truth(equal);
            case Op::where:
                return apply(Code::blend, {c, b, apply(Code::compare, {a, constant(0)}, unequal)});
            default:
                return a;
        }
    }

    std::map<int, int> contents_;  ///< the value that each tile holds by now
};

/// The block for several neighbouring vectors at once. A formula is mostly chains of dependent
/// operations, and the processor looks too few instructions ahead to find the next vector's.
Block interleaved(Block block, int copies) {
    const auto values = std::exchange(block.values, {});
    const auto operations = std::exchange(block.operations, {});
    block.values.reserve(values.size() * copies);
    block.operations.reserve(operations.size() * copies);
    const auto twin = [&](int value, int copy) {
        const auto& home = values[value].home;
        return value * copies + (home && home->kind == Operand::Kind::slot ? 0 : copy);
    };
    for (const Block::Value& value : values) {
        for (int copy = 0; copy < copies; ++copy) {
            block.values.push_back({value.home});
            if (auto& home = block.values.back().home) home->copy = copy;
        }
    }
    for (const Block::Operation& operation : operations) {
        for (int copy = 0; copy < copies; ++copy) {
            Block::Operation own = operation;
            for (int& operand : own.operands) operand = twin(operand, copy);
            if (operation.code && !operation.sums) own.result = twin(operation.result, copy);
            own.copy = copy;
            block.add(std::move(own));
        }
    }
    return block;
}

/// Writes one pass through a block. A value that needs a register takes that of the value whose
/// next use is furthest away.
class Pass {
   public:
    /// The partial sums are in the registers from `usable` on, if there are any such.
    Pass(const Block& block, x86::Assembler& assembler, int usable)
        : totals_(block.totals),
          usable_(usable),
          values_(block.values),
          registers_(values_.size(), -1),
          assembler_(assembler),
          slots_(block.slots) {
        holders_.fill(-1);
        for (const Block::Operation& operation : block.operations) {
            locked_ = 0;
            for (const int operand : operation.operands)
                locked_ |= held(operand) ? 1U << registers_[operand] : 0;
            write(operation);
            ++now_;
        }
    }

    int slots() const { return slots_; }

   private:
    static constexpr std::size_t never = std::numeric_limits<std::size_t>::max();

    std::size_t use_from(int value, std::size_t operation) const {
        if (value < 0) return never;
        const auto& uses = values_[value].uses;
        const auto next = std::ranges::lower_bound(uses, operation);
        return next == uses.end() ? never : *next;
    }
    bool held(int value) const { return registers_[value] >= 0; }
    bool ends_here(int value) const { return use_from(value, now_ + 1) == never; }

    int free_register() {
        int best = -1;
        std::size_t furthest = 0;
        for (int r = 0; r < usable_ && furthest != never; ++r) {
            if (locked_ >> r & 1) continue;
            const std::size_t next = use_from(holders_[r], now_);
            if (best >= 0 && next <= furthest) continue;
            best = r;
            furthest = next;
        }
        const int evicted = holders_[best];
        if (furthest != never && !values_[evicted].home) {
            values_[evicted].home = Operand{Operand::Kind::slot, slots_++};
            assembler_.store(*values_[evicted].home, best);
        }
        locked_ |= 1U << best;
        return assign(best, -1);
    }

    int assign(int r, int value) {
        if (holders_[r] >= 0) registers_[holders_[r]] = -1;
        holders_[r] = value;
        if (value >= 0) registers_[value] = r;
        return r;
    }

    Operand place(int value) const {
        return held(value) ? Operand{Operand::Kind::vector, registers_[value]}
                           : values_[value].home.value();
    }

    int in_register(int value) {
        if (held(value)) return registers_[value];
        const int r = free_register();
        assembler_.load(r, place(value));
        return assign(r, value);
    }

    /// For the one operand that may be in memory.
    Operand anywhere(int value) {
        const bool tile = place(value).kind == Operand::Kind::tile;
        if (tile && (!assembler_.reads_vectors() || !ends_here(value))) in_register(value);
        return place(value);
    }

    /// A register with the value in it, which the operation may overwrite.
    int expendable(int value) {
        if (held(value) && ends_here(value)) return registers_[value];
        const int r = free_register();
        assembler_.load(r, place(value));
        return r;
    }

    void write_multiply_add(int result, int a, int b, int c) {
        const auto spare = [&](int value) { return held(value) && ends_here(value); };
        if (spare(b) || (!spare(a) && !held(a))) std::swap(a, b);
        const bool scales = spare(a) && !spare(c);
        const int second = in_register(scales ? b : a);
        const Operand third = anywhere(scales ? c : b);
        const int to = expendable(scales ? a : c);
        assembler_.operate(scales ? Code::scale_and_add : Code::accumulate, to, second, third);
        assign(to, result);
    }

    void write_sum(const Block::Operation& operation) {
        const std::vector<int>& x = operation.operands;
        const int first = x.size() == 2 ? in_register(x[0]) : 0;
        const Operand last = anywhere(x.back());
        const int copy = assembler_.reads_vectors() ? operation.copy : side_by_side;
        const bool held = usable_ < assembler_.registers() && copy < side_by_side;
        const Operand slot{Operand::Kind::slot, totals_[operation.result].slot + copy};
        const int to = held ? usable_ + side_by_side * operation.result + copy : free_register();
        if (!held) assembler_.load(to, slot);
        assembler_.operate(x.size() == 2 ? Code::accumulate : Code::add, to,
                           x.size() == 2 ? first : to, last);
        if (!held) assembler_.store(slot, to);
    }

    void write(const Block::Operation& operation) {
        if (operation.sums) return write_sum(operation);
        std::vector<int> x = operation.operands;
        if (!operation.code)
            return assembler_.store({Operand::Kind::tile, operation.result, operation.copy},
                                    in_register(x[0]));
        if (operation.code == Code::accumulate)
            return write_multiply_add(operation.result, x[0], x[1], x[2]);
        if ((operation.code == Code::add || operation.code == Code::multiply) && !held(x[0]))
            std::swap(x[0], x[1]);
        const int first = x.size() == 1 ? 0 : in_register(x[0]);
        const int chosen = x.size() == 3 ? in_register(x[2]) : -1;
        const Operand second = anywhere(x[x.size() == 1 ? 0 : 1]);
        const auto spare =
            std::ranges::find_if(x, [&](int value) { return held(value) && ends_here(value); });
        const int to = spare == x.end() ? free_register() : registers_[*spare];
        chosen >= 0 ? assembler_.blend(to, first, second, chosen)
                    : assembler_.operate(*operation.code, to, first, second, operation.immediate);
        assign(to, operation.result);
    }

    const std::vector<Block::Total>& totals_;
    int usable_;
    std::vector<Block::Value> values_;
    std::vector<int> registers_;  ///< by value
    std::array<int, x86::most_registers> holders_;
    unsigned locked_ = 0;  ///< the registers that the present operation reads
    std::size_t now_ = 0;
    x86::Assembler& assembler_;
    int slots_;
};

std::shared_ptr<void> assemble(const Block& block, DType dtype, Index length) {
    std::vector<int> tiles;
    for (const Block::Value& value : block.values) {
        if (value.home && value.home->kind == Operand::Kind::tile)
            tiles.push_back(value.home->index);
    }
    for (const Block::Operation& operation : block.operations) {
        if (!operation.code && !std::ranges::count(tiles, operation.result))
            tiles.push_back(operation.result);
    }
    x86::Assembler assembler(dtype, has_avx512() && length >= machine::tiles::wide_elements, length,
                             tiles);
    const auto slot_of = [&](int value) { return block.values[value].home.value().index; };
    for (const auto& [pointer, value] : block.numbers)
        assembler.fill_slot_from(slot_of(value), pointer);
    for (const auto& [bits, value] : block.constants)
        assembler.fill_slot(slot_of(value), std::bit_cast<double>(bits));

    const bool holds_sums =
        block.operations.size() <= short_block && block.totals.size() <= totals_in_registers;
    const int usable = assembler.registers() -
                       (holds_sums ? side_by_side * static_cast<int>(block.totals.size()) : 0);
    const auto slot_of_sum = [&](int r) {
        return Operand{Operand::Kind::slot, block.totals[(r - usable) / side_by_side].slot +
                                                (r - usable) % side_by_side};
    };
    const auto clear = [&](int r) {
        assembler.operate(Code::bit_xor, r, r, {Operand::Kind::vector, r});
    };
    clear(0);
    for (const Block::Total& total : block.totals) {
        for (int copy = holds_sums ? side_by_side : 0; copy <= side_by_side; ++copy)
            assembler.store({Operand::Kind::slot, total.slot + copy}, 0);
    }
    for (int r = usable; r < assembler.registers(); ++r) clear(r);

    int slots = 0;
    const auto write_loop = [&](int vectors, const Block& own) {
        assembler.loop(vectors,
                       [&] { slots = std::max(slots, Pass(own, assembler, usable).slots()); });
    };
    const Index lanes = assembler.lanes();
    if (length >= side_by_side * lanes) write_loop(side_by_side, interleaved(block, side_by_side));
    if (length % (side_by_side * lanes) >= lanes) write_loop(1, block);
    if (length % lanes > 0) write_loop(0, block);

    for (int r = usable; r < assembler.registers(); ++r) assembler.store(slot_of_sum(r), r);
    for (const auto& [pointer, continued, slot] : block.totals)
        assembler.store_total(pointer, slot, slot + side_by_side, continued);
    return assembler.finish(slots);
}

}  // namespace

void compile_natively(TileProgram& program,
                      const std::vector<std::optional<TileArithmetic>>& arithmetic, DType dtype,
                      int first_cell, Index length) {
    if (!available) return;
    const auto is_native = [&](std::size_t k) {
        return arithmetic[k] && has_machine_code(arithmetic[k]->op);
    };
    // From the last instruction back, so that it is known which tiles are still to be read.
    int tiles = 0;
    for (const TileInstruction& x : program.instructions)
        tiles = std::max({tiles, x.out + 1, x.a + 1, x.b + 1, x.c + 1});
    std::vector<bool> wanted(tiles);
    std::vector<TileInstruction> reversed;
    for (std::size_t end = program.instructions.size(), begin = 0; end > 0; end = begin) {
        for (begin = end - 1;
             begin > 0 && end - begin < longest_run && is_native(begin) && is_native(begin - 1);)
            --begin;
        std::vector<bool> kept(end - begin);
        std::vector<bool> wanted_after = wanted;
        for (std::size_t k = end; k-- > begin;) {
            const TileInstruction& instruction = program.instructions[k];
            kept[k - begin] = instruction.out < first_cell || wanted_after[instruction.out];
            if (instruction.out >= 0)
                wanted[instruction.out] = wanted_after[instruction.out] = false;
            for (const int tile : {instruction.a, instruction.b, instruction.c}) {
                if (tile >= 0) wanted[tile] = true;
            }
        }
        const auto code =
            end - begin < shortest_run
                ? nullptr
                : assemble(Block(std::span(arithmetic).subspan(begin, end - begin), kept), dtype,
                           length);
        if (code) {
            program.code.push_back(code);
            reversed.push_back(
                {.run = reinterpret_cast<TileInstruction::Routine>(code.get()), .out = 0, .a = 0});
        } else {
            for (std::size_t k = end; k-- > begin;) reversed.push_back(program.instructions[k]);
        }
    }
    program.instructions.assign(reversed.rbegin(), reversed.rend());
}

}  // namespace gna
