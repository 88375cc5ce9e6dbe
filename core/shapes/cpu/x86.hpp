#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cugna/types.hpp"

/// Just enough of an assembler, in AVX2 and AVX-512, for loops of arithmetic over tiles.
namespace gna::x86 {

inline constexpr int most_registers = 32;

struct Operand {
    enum class Kind : std::uint8_t {
        vector,  ///< a register
        slot,    ///< a vector on the stack
        tile,    ///< the present elements behind an entry of the table of pointers
    };
    Kind kind;
    int index;
    int copy = 0;  ///< of a tile: which of the neighbouring vectors
};

/// The opcodes of packed instructions, with their opcode map in the upper byte.
enum class Code : std::uint16_t {
    sqrt = 0x151,
    bit_and = 0x154,
    and_not = 0x155,
    bit_xor = 0x157,
    add = 0x158,
    multiply = 0x159,
    subtract = 0x15C,
    minimum = 0x15D,
    divide = 0x15E,
    maximum = 0x15F,
    compare = 0x1C2,
    scale_and_add = 0x2A8,  ///< to = to * a + b
    accumulate = 0x2B8,     ///< to = a * b + to
    round = 0x308,
    blend = 0x34A,
};

/// Writes a function `void(const void*, void* const* pointers, Index n)`.
class Assembler {
   public:
    /// The first few of `hot` are the pointers to keep in registers. Each `n` leaves either no
    /// elements after its whole vectors, or as many as `length` does.
    Assembler(DType dtype, bool avx512, Index length, std::vector<int> hot);

    int registers() const { return avx512_ ? most_registers : 16; }
    int lanes() const { return vector_bytes() / element_bytes(); }

    /// Before the loop: fill a slot with the number behind a pointer, or with a constant.
    void fill_slot_from(int slot, int pointer);
    void fill_slot(int slot, double value);

    /// Goes on from where the last loop ended, by so many vectors at a time. For 0 it takes the
    /// last elements: one by one, or in AVX-512 all at once under a mask.
    void loop(int vectors, const std::function<void()>& body);

    /// Whether a tile can be an instruction's operand, which reads a whole vector of it.
    bool reads_vectors() const { return !last_elements_; }

    /// After the loops, in float64: the number behind a pointer becomes the sum of all the lanes of
    /// some slots and of those that the last elements fill in the `last`, or grows by it.
    void store_total(int pointer, int first_slot, int last_slot, bool add);

    void load(int to, Operand from);
    void store(Operand to, int from);

    /// Instructions with one source ignore `a`, which must then be 0.
    void operate(Code code, int to, int a, Operand b, std::optional<int> immediate = {});

    /// to = b where the register `chosen` holds a comparison's truth, and else a.
    void blend(int to, int a, Operand b, int chosen);

    /// Null where the system forbids running new code.
    std::shared_ptr<void> finish(int slots);

   private:
    int vector_bytes() const { return avx512_ ? 64 : 32; }
    int element_bytes() const { return narrow_ ? 4 : 8; }

    void emit(std::initializer_list<int> bytes);
    void emit32(std::uint32_t value);
    void patch32(std::size_t at, std::size_t value);
    void fetch_pointer(int general, int pointer);
    int base_of(Operand operand);
    void address(int reg, int base, Operand operand, int unit);
    void vex(int code, int prefix, bool wide, int reg, int a, Operand b);
    void evex(int code, int prefix, int reg, int a, Operand b, int masking = 0);
    void spread(int slot);
    void move(int code, int reg, Operand memory);

    bool narrow_;
    bool avx512_;
    int remainder_;  ///< elements after the whole vectors
    std::vector<int> hot_;
    bool last_elements_ = false;
    std::size_t frame_at_;
    std::vector<std::uint8_t> bytes_;
};

}  // namespace gna::x86
