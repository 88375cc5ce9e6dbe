#pragma once

#include <functional>

#include "core/graph/transformation.hpp"

namespace gna {

/// Where a running loop finds the flag that it sets to 1 on a fault.
struct FaultFlag {
    int* flag = nullptr;
};

/// The call that `make` gives, whose `check` throws if the fault flag was raised.
std::unique_ptr<Call> with_fault_flag(
    Device device, const std::function<std::unique_ptr<Call>(const FaultFlag*)>& make);

}  // namespace gna
