#include "core/drivers/fit/failures.hpp"

namespace gna {
namespace {

const char* explain(FitStatus status, newton::Cause cause) {
    if (status == FitStatus::not_finite) {
        return "The statistic or its derivatives are not finite at the start. Check the data, or "
               "start elsewhere.";
    }
    if (status == FitStatus::exhausted) {
        return "The statistic was still falling when the evaluations ran out. Start nearer to the "
               "minimum, or raise max_evaluations.";
    }
    switch (cause) {
        case newton::Cause::wall:
            return "The statistic falls towards points where it is not finite. Give the parameters "
                   "bounds that keep them out of there.";
        case newton::Cause::jump:
            return "The statistic falls towards a jump. Make the model continuous in its "
                   "parameters, or scan the one that causes the jump.";
        case newton::Cause::unbounded:
            return "The statistic falls without limit. Check its sign, or bound the parameters.";
        case newton::Cause::ill_conditioned:
            return "The statistic falls along a valley in which the parameters almost cancel. "
                   "Choose parameters that are less correlated, or fix or constrain one.";
        default:
            return "The values of the statistic do not follow its slopes. Look for large numbers "
                   "that cancel, for float32, or for a wrong derivative; or raise the tolerance.";
    }
}

}  // namespace

std::string explain_failures(const FitResult& result, const std::string& trace) {
    std::map<std::string, Index> counts;
    for (std::size_t k = 0; k < result.status.size(); ++k) {
        if (result.status[k] != FitStatus::converged)
            ++counts[explain(result.status[k], result.endings[k].cause)];
    }
    std::string message;
    for (const auto& [why, count] : counts) {
        if (!message.empty()) message += "\n";
        if (result.status.size() > 1)
            message += text(count, " of ", result.status.size(), " fits: ");
        message += why;
    }
    return message.empty() || trace.empty() ? message : message + " " + trace;
}

std::string staircase_message(const std::string& parameter, const std::string& node) {
    return text(
        "Parameter ", quote(parameter), " cannot be fitted: through node ", quote(node),
        " it changes the statistic only in steps, which have no slope. Make the step smooth: fill "
        "a "
        "fine histogram once and move its bins with gna.distortion_matrix, or weigh events with "
        "gna.erf in place of a cut. Or give the parameter `choices`, or fix it.");
}

}  // namespace gna
