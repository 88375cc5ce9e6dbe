#pragma once

#include "core/drivers/search/tasks.hpp"

/// The logarithmic barrier method (Fiacco and McCormick 1968), for an objective of the form
/// `barrier`. It keeps predicted counts above 0, and lets searches slide along that wall.
namespace gna {

/// Gives the tasks the barrier to start with.
void raise_barrier(Tasks& tasks);

/// Follows the reported minima as the barrier falls under the tolerance. In the end they hold the
/// statistic without it.
void lower_barrier(const Tasks& tasks, const Reports& reports, const SearchFunction& search);

}  // namespace gna
