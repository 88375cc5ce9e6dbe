#pragma once

#include "core/compiler/schedule/schedule.hpp"

namespace gna {

/// Joins steps along a long axis that the results lack into `Strips`, where their arrays would
/// leave the cache. No step passes the `barrier`, which is a number of steps.
void mine_strips(std::vector<Schedule::Step>& steps, const std::vector<Schedule::Slot>& results,
                 std::size_t barrier);

}  // namespace gna
