#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <map>

#include "core/drivers/fit/snapshot.hpp"
#include "core/drivers/search/fit_memory.device.hpp"
#include "core/graph/traversal.hpp"

namespace gna {

/// A row has a number for each element of the parameters, in their order.
struct FitOptions {
    std::vector<double> start = {};  ///< one row, or one for each problem; empty: the parameters'
    std::vector<bool> fixed = {};    ///< likewise, the elements that stay at their start
    double tolerance = 1e-6;         ///< on the estimated distance to the minimum, in the statistic
    int max_evaluations = 1000;      ///< from each start

    /// Called now and then with the problems done and in all, a step's number and its statistic.
    std::function<void(Index done, Index total, int step, double statistic)> progress = {};

    /// The entry of the statistic that each problem fits; empty: each entry once.
    std::vector<Index> entries = {};

    /// Rows from each of which every problem is fitted, the best result counting. NaN stands for
    /// the problem's own start, which a fixed element always keeps. A parameter with choices moves
    /// only from row to row. Empty: the own start alone.
    std::vector<double> starts = {};

    bool errors = false;  ///< whether to fill `FitResult::errors`

    /// A search above this ends as `exhausted` once it falls too slowly to get under it.
    double ceiling = std::numeric_limits<double>::infinity();

    /// How many problems this call and others like it will fit from one row of `start`.
    Index campaign = 0;

    /// A row near which the searches will run, for which plans are made; empty: the parameters'.
    std::vector<double> typical = {};

    /// Without the checks, a search that ends on a saddle or a plateau counts as converged.
    bool checked = true;
};

enum class FitStatus : std::uint8_t {
    converged,
    not_finite,  ///< at the start
    stalled,     ///< no step helps, yet this is no minimum
    exhausted,   ///< `max_evaluations` reached
};

/// More of how a problem's searches ended.
struct Ending {
    double tolerance;  ///< on the scale of its statistic
    newton::Cause cause;
    bool ill_conditioned;
    bool careless;  ///< whether any may have failed because of how its plan was folded
    bool walled;    ///< whether any failed after meeting points where the statistic is not finite
};

/// What the matrix J^T W J could not tell about a problem.
struct Conditioning {
    bool weak = false;        ///< some direction is determined, but too weakly for that matrix
    std::vector<Index> flat;  ///< the elements that take part in a direction that is not determined
    std::vector<Index> gauge;  ///< one of them for each such direction: fixing those closes all
};

/// An entry for each problem, with the statistic's last axis running fastest.
struct FitResult {
    std::vector<double> values;  ///< (problem, element)
    std::vector<double> statistic;
    std::vector<double> distance;
    std::vector<FitStatus> status;
    std::vector<int> evaluations;
    /// (problem, element), from the Gauss-Newton matrix; zero if fixed, NaN if not determined.
    std::vector<double> errors;
    std::string message;  ///< why searches failed, and what helps
    Device device;

    /// What the exact errors need, should they be asked for later.
    std::vector<bool> fixed;  ///< one row, or one for each problem
    std::vector<Index> entries;
    bool careful;
    Snapshot sources;
    Revision revision;
    std::vector<Ending> endings;
    std::map<Index, Conditioning> conditioning = {};  ///< of the problems that are ill-conditioned
};

}  // namespace gna
