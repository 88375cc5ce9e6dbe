#pragma once

#include <functional>
#include <limits>

#include "core/drivers/snapshot.hpp"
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
};

enum class FitStatus : std::uint8_t {
    converged,
    not_finite,  ///< at the start
    stalled,     ///< no step helps, yet this is no minimum
    exhausted,   ///< `max_evaluations` reached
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
    std::vector<std::uint8_t> blind;  ///< whether the curvature said nothing of some free element
    std::string message;  ///< for a single fit that met points where the statistic is not finite
    Device device;

    /// What the exact errors need, should they be asked for later.
    std::vector<bool> fixed;  ///< one row, or one for each problem
    std::vector<Index> entries;
    bool careful;
    Snapshot sources;
    Revision revision;
};

}  // namespace gna
