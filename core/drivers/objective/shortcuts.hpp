#pragma once

#include "core/graph/traversal.hpp"

namespace gna {

/// A statistic in a form that is cheaper to differentiate, given what varies.
///
/// A map takes its shortcut. And a lookup in a table that varies, at fixed indices that are nearly
/// the same within each entry of their longest axis (the points of a bin), reads a narrow window of
/// the table for each entry. Its Jacobian is then a band until the other axes are summed.
struct Shortcuts {
    Shortcuts(const Output& original, const Outputs& variables);

    /// Whether the windows still hold the indices, which may follow a parameter that was set.
    bool valid() const;

    Output statistic;

   private:
    Outputs in_windows(const Node& node, const Outputs& inputs, const Axes& batch);

    Outputs misses_;
};

}  // namespace gna
