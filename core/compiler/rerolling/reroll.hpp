#pragma once

#include "core/graph/traversal.hpp"

namespace gna {

/// A graph in which like terms of sums, products and stacks are computed along new axes, and
/// complex arrays as two real ones (`split_complex`).
///
/// Its values are the same to rounding. Where they are not finite, or a check fails, the graph as
/// it was written has the answer and the names.
struct Rerolled {
    /// One of `variables`. It is one of those that were given, or else a placeholder, which holds
    /// several of them one after another.
    struct Variable {
        Output array;
        std::vector<std::size_t> members;
    };

    Outputs outputs;
    std::vector<Variable> variables;
    Outputs given;  ///< the variables
    bool changed = false;

    Outputs arrays() const;

    /// For each element of the given variables in a row, its position in the row of `arrays()`.
    /// Empty if those are the same.
    std::vector<double> places() const;

    /// What stands for a placeholder in a graph that reads the given variables.
    Output from_members(const Variable& variable) const;

    /// These, which are computed from `arrays()`, as computed from the given variables.
    Outputs from_given(const Outputs& results) const;
};

/// Axes of the `batch` are left out of the budget for memory, since the caller cuts them up.
Rerolled reroll(const Outputs& outputs, const Outputs& variables, const Names& batch = {});

}  // namespace gna
