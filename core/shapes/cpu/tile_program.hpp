#pragma once

#include "core/shapes/cpu/tiles.hpp"
#include "core/shapes/formula/loop.hpp"

namespace gna {

/// A loop's formula as instructions over one tile of its innermost dimension. The table of pointers
/// starts with a spare register, then has the loads, the stores, a running total for each store,
/// and then what `cells` lists.
struct TileProgram {
    struct Cell {
        bool tile;          ///< a register for a whole tile, or else room for one number
        double number = 0;  ///< its first value
    };

    std::vector<TileInstruction> instructions;
    std::vector<Cell> cells;
    int faults = -1;  ///< the pointer to the sum of the loop's `fault`, if it has one
    std::vector<std::shared_ptr<void>> code;  ///< of the instructions that were compiled natively
};

/// Elements: two of the widest vectors in float32.
inline constexpr Index tile_multiple = 32;

/// `inner` is the dimension along the tile, or -1 where the loop has none. Sums are started if
/// `first` is set, and otherwise added to.
TileProgram compile_tiles(const Loop& loop, int inner, bool first);

}  // namespace gna
