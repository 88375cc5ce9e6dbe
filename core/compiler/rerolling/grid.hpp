#pragma once

#include <functional>

#include "core/graph/traversal.hpp"

/// Like things as the entries of new axes. Throughout, an array may lack an axis along which its
/// entries would be the same.
namespace gna::rerolling {

/// Outputs of one type, with the last of `axes` running fastest.
struct Grid {
    Outputs members;
    Axes axes = {};
};

/// Without the axes along which it repeats an output, or equal constants.
Grid without_repeats(const Grid& grid);

/// A constant, or a plain number if all are the same.
Output numbers_along(const std::vector<double>& numbers, const Axes& axes);

/// The members as one array.
Output stacked(const Grid& grid);

/// The same for members that do not vary, as an ordinary lazy node where that can be.
Output stacked_once(const Grid& grid);

/// Along `to`, the entries of `array` at `positions`, which count through the axes `from`.
Output selected(const Output& array, const Axes& from, const std::vector<Index>& positions,
                const Axes& to);

/// 0, 1, ..., count - 1
std::vector<Index> in_order(Index count);

/// `x`, repeated along `axis` if it lacks it.
Output spread_along(const Output& x, const Axis& axis);

}  // namespace gna::rerolling
