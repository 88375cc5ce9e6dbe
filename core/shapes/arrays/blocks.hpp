#pragma once

#include "core/graph/transformation.hpp"

/// Arrays as blocks of a larger one, such as the parts of a Jacobian that belong to each parameter.
namespace gna {

/// Axes of a block that run, flattened, along one axis of the whole, from `offset` on.
struct Run {
    Axes axes;
    Index offset;
};

/// A run for each axis that is divided into blocks.
using Block = std::vector<Run>;

/// The sum of the pieces, each in its block along `divided`, and zero elsewhere. A piece is
/// repeated along the axes of its block, and the other pieces' axes, that it lacks. Null pieces are
/// skipped.
Output assemble(const Outputs& pieces, const std::vector<Block>& blocks, const Axes& divided);

/// Whether it is what `assemble` applies, and `x` alone in the block of that one's piece k.
bool assembles(const Transformation& transformation);
Output in_its_block(const Transformation& assembling, std::size_t k, const Output& x);

/// What it was given, but for the blocks of null pieces.
const std::vector<Block>& blocks_of(const Transformation& assembling);
const Axes& divided_by(const Transformation& assembling);

/// The transpose: one block of `whole`.
Output extract(const Output& whole, const Block& block, const Names& divided);
bool extracts(const Transformation& transformation);

}  // namespace gna
