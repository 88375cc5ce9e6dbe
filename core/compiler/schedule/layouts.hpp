#pragma once

#include "core/compiler/schedule/schedule.hpp"

namespace gna {

/// Drops each conversion of a large array that its writer and its other readers can do without, by
/// giving them the layout that it converts to. The innermost axis stays, so that loops stay fast.
void spare_conversions(std::vector<Schedule::Step>& steps, std::vector<Schedule::Slot>& results);

}  // namespace gna
