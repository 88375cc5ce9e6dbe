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

struct SparseDerivatives {
    std::vector<SparseSlopes> outputs;
    double dense_size;  ///< of the largest array on the way, had the seed been dense
};

/// Forward mode with a sparse seed. Nothing if that takes nearly as much memory as a dense one, or
/// if the pattern could differ between runs or along the axes `batch`.
std::optional<SparseDerivatives> sparse_slopes(const Outputs& outputs, const Output& variable,
                                               const Names& batch);

/// An array whose elements are copies of some of a variable's.
struct Selection {
    Output values;
    Output positions;  ///< as the columns of `Nonzeros`
};

/// The variable itself, and the gathers of it that lie behind `output` and never change.
std::vector<Selection> selections_of(const Output& variable, const Output& output,
                                     const Names& batch);

/// `first`, `first` + 1, ... with the last axis running fastest.
Output counted_from(Index first, const Axes& axes);

}  // namespace gna
