#include "cugna/log.hpp"

#include <strings.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace gna {
namespace {

thread_local std::string present_reason;

LogLevel level_from_environment() {
    constexpr const char* names[] = {"silent", "warning", "plan", "evaluation", "memory"};
    const char* given = std::getenv("GNA_LOG");
    if (!given || !*given) return LogLevel::warning;
    for (std::size_t k = 0; k < std::size(names); ++k) {
        if (strcasecmp(given, names[k]) == 0) return static_cast<LogLevel>(k);
    }
    write_log(std::string("GNA_LOG is \"") + given +
              "\", but must be one of: silent, warning, plan, evaluation, memory.");
    return LogLevel::warning;
}

}  // namespace

bool logs(LogLevel level) {
    static const LogLevel chosen = level_from_environment();
    return level <= chosen;
}

void write_log(const std::string& message) {
    std::fprintf(stderr, "gna: %s%s%s\n", message.c_str(), present_reason.empty() ? "" : ", for ",
                 present_reason.c_str());
}

LogReason::LogReason(std::string reason)
    : outer_(std::exchange(present_reason, std::move(reason))) {}

LogReason::~LogReason() { present_reason = std::move(outer_); }

}  // namespace gna
