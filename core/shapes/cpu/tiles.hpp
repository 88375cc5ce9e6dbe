#pragma once

#include "core/shapes/formula/operations.hpp"
#include "cugna/types.hpp"

namespace gna {

/// One precompiled loop over a tile that fits the L1 cache. Its operands are entries of a table of
/// pointers, each to a whole tile or to a single number.
struct TileStep {
    using Routine = void (*)(const TileStep& step, void* const* pointers, Index n);

    Routine run;
    int out;
    int a;
    int b = 0;
    int c = 0;
    bool single = false;  ///< n is 1: no operand changes along the tile
    Index stride = 1;     ///< along the tile, of the array that is loaded or stored
    Index extent = 0;     ///< size and stride of an indexed axis
    Index step = 0;
};

template <class T>
struct Tiles {
    /// out = op(a, b, c). Bit k of `numbers` says that operand k is a single number.
    static TileStep::Routine operation(Op op, unsigned numbers);

    /// out = a, which has the step's stride and the given precision.
    static TileStep::Routine load(DType from);

    /// out = gather or search of b in the table a.
    static TileStep::Routine lookup(Op op, DType table);

    /// The same for a gather whose b is a single number.
    static TileStep::Routine gather_row(DType table);

    /// out = a or out += a, with the step's stride. A stride of 0 sums the tile, and keeps the
    /// running total in c as a double.
    static TileStep::Routine store(bool add, Index stride);

    /// The same for a * b, with a stride of 0 or 1.
    static TileStep::Routine store_product(bool add, Index stride, bool b_is_number);

    /// out[b] += a.
    static TileStep::Routine scatter();
};

}  // namespace gna
