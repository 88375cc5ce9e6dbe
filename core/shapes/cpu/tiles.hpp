#pragma once

#include "core/shapes/formula/operations.hpp"
#include "cugna/types.hpp"

namespace gna {

/// One precompiled loop over a tile that fits the L1 cache. Its operands are entries of a table of
/// pointers, each to a whole tile or to a single number.
struct TileInstruction {
    using Routine = void (*)(const TileInstruction& instruction, void* const* pointers, Index n);

    Routine run;
    int out;
    int a;
    int b = 0;
    int c = 0;
    bool single = false;  ///< n is 1: no operand changes along the tile
    Index stride = 1;     ///< along the tile, of the array that is loaded or stored
    Index extent = 0;     ///< size and stride of an indexed axis
    Index index_stride = 0;
};

template <class T>
struct Tiles {
    /// out = op(a, b, c). Bit k of `numbers` says that operand k is a single number.
    static TileInstruction::Routine operation(Op op, unsigned numbers);

    /// out = a, which has the instruction's stride and the given precision.
    static TileInstruction::Routine load(DType from);

    /// out = gather or search of b in the table a.
    static TileInstruction::Routine lookup(Op op, DType table);

    /// The same for a gather whose b is a single number.
    static TileInstruction::Routine gather_row(DType table);

    /// out = a or out += a, with the instruction's stride. A stride of 0 sums the tile, and keeps
    /// the running total in c as a double.
    static TileInstruction::Routine store(bool add, Index stride);

    /// The same for a * b, with a stride of 0 or 1.
    static TileInstruction::Routine store_product(bool add, Index stride, bool b_is_number);

    /// out[b] += a.
    static TileInstruction::Routine scatter();
};

}  // namespace gna
