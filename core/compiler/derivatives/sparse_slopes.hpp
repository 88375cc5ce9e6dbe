#pragma once

#include <optional>

#include "core/graph/output.hpp"

namespace gna {

/// Some entries of a Jacobian, in the ELLPACK format: each element of the output has as many as
/// `slots` holds, and `columns` says which element of the variable each belongs to.
struct Nonzeros {
    Output values;   ///< along the output's axes and the slots
    Output columns;  ///< a constant along some of those: the element's position plus 1, or 0
    Axes slots;
};

/// The Jacobian is their sum.
using SparseSlopes = std::vector<Nonzeros>;

/// Forward mode with a sparse seed, for each output. Nothing if the Jacobian is not sparse, or if
/// its pattern could differ between runs or along the axes `batch`.
std::optional<std::vector<SparseSlopes>> sparse_slopes(const Outputs& outputs,
                                                       const Output& variable, const Names& batch);

/// `first`, `first` + 1, ... with the last axis running fastest.
Output counted_from(Index first, const Axes& axes);

}  // namespace gna
