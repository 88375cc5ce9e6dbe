#pragma once

#include <string>

#include "cugna/types.hpp"

namespace gna {

/// What goes to standard error. Each level includes those before it.
enum class LogLevel : std::uint8_t {
    silent,
    warning,
    plan,        ///< plans and kernels as they are compiled
    evaluation,  ///< every run of a node or of a plan's step
    memory,      ///< every allocation, and every copy between host and GPU
};

/// As the environment variable GNA_LOG says at the first call; by default `warning`.
bool logs(LogLevel level);

/// One line, followed by the thread's present reason if it has one.
void write_log(const std::string& message);

/// While it lives, what this thread logs is said to be for this.
class LogReason {
   public:
    explicit LogReason(std::string reason);
    ~LogReason();
    LogReason(const LogReason&) = delete;
    LogReason& operator=(const LogReason&) = delete;

   private:
    std::string outer_;
};

}  // namespace gna
