#pragma once

#include <functional>

#include "core/graph/transformation.hpp"

namespace gna {

/// Where a running loop finds the flag that it sets to 1 on a fault.
struct Alarm {
    int* flag = nullptr;
};

/// The call that `make` gives, whose `check` throws if the alarm was raised.
std::unique_ptr<Call> with_alarm(Device device,
                                 const std::function<std::unique_ptr<Call>(const Alarm*)>& make);

}  // namespace gna
