#pragma once

#include "core/graph/output.hpp"

/// A scatter of many terms whose index is fixed, for the GPU. Sorted by entry once, the terms of an
/// entry are summed by the threads that own it, and no histogram is cleared and added up for each.
namespace gna {

/// Whether that is faster than `Scatter`.
bool repays_sorting(const Type& x, const Type& index, const Names& over, const Axis& to);

/// The tables that `sorted_scatter` needs, computed on the host.
Outputs sort_by_entry(const Output& index, Index entries);

/// As `Scatter` along the one axis `over`.
Output sorted_scatter(const Output& x, const Outputs& tables, const std::string& over,
                      const Axis& to);

}  // namespace gna
