#pragma once

#include "core/drivers/objective/curvature.hpp"
#include "core/drivers/objective/statistic.hpp"

namespace gna {

/// A `StatisticTerm`, or the squares of an array, which is then the prediction.
struct CurvatureTerm {
    Output value;
    Output prediction;
    const StatisticTerm* kind;
    const StatisticTerm::Weigh* weight = nullptr;  ///< one of the kind's
    Output scale = {};                             ///< the statistic's slope in the value

    /// W times a change of the prediction.
    Output weigh(const Output& change) const;

    /// The axes over which J^T W J is summed.
    Names over(const Output& statistic) const;
};

/// A statistic as a sum of terms, whose curvature is J^T W J, and a rest.
struct Decomposition {
    Decomposition(const Output& statistic, const Outputs& variables, Curvature curvature);

    std::vector<CurvatureTerm> terms;
    Outputs predictions;  ///< of the terms, each once
    Outputs slopes;       ///< of the rest, in each variable

    bool only_terms() const;

    /// The slopes of the rest in some arrays, each taken as independent of the others.
    Outputs slopes_of_rest(const Output& statistic, const Outputs& arrays) const;
};

}  // namespace gna
