#pragma once

#include "core/shapes/cpu/tile_program.hpp"

namespace gna {

/// An instruction that is plain arithmetic on whole tiles: out = op(operands), or a copy for
/// Op::input.
struct TileArithmetic {
    /// A sum is of the whole tile, into a single number. Its op is a copy or a product.
    enum class Sum : std::uint8_t { none, started, continued };

    Op op;
    int out;
    std::array<int, 3> operands;
    unsigned numbers;  ///< bit k: operand k is a single number
    Sum sum = Sum::none;
};

/// Replaces each run of arithmetic instructions by one loop of machine code, in which intermediate
/// values stay in registers. `arithmetic` has an entry for each instruction. Pointers from
/// `first_cell` on are the program's own. The tiles together have this `length`, and all but the
/// last a multiple of `tile_multiple`. A build without AVX2 leaves the program as it is.
void compile_natively(TileProgram& program,
                      const std::vector<std::optional<TileArithmetic>>& arithmetic, DType dtype,
                      int first_cell, Index length);

}  // namespace gna
