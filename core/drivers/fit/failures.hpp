#pragma once

#include "core/drivers/fit/fit_options.hpp"

/// What a fit says when it cannot give a minimum.
namespace gna {

/// A line for each cause for which problems have failed, with its cure; empty if none has.
/// `trace` names the node that was not finite, if that is known.
std::string explain_failures(const FitResult& result, const std::string& trace);

std::string staircase_message(const std::string& parameter, const std::string& node);

}  // namespace gna
