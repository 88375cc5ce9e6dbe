#pragma once

#include <cmath>

#include "core/drivers/fit_options.hpp"
#include "core/drivers/newton.device.hpp"

namespace gna {

/// The problems of one call of the minimiser, checked, and cut into blocks of tasks for a solver.
/// A task is a problem from one of its starts.
class Problems {
   public:
    /// Refers to the vectors of `options`.
    Problems(const std::vector<ParameterPtr>& parameters, const Axes& batch,
             const FitOptions& options);

    struct Block {
        std::vector<double> setup;  ///< the bounds and the tasks, as in `newton::Memory`
        std::vector<Index> ends;    ///< of each problem's tasks
    };

    Index size() const { return size_; }
    Index starts() const { return starts_; }
    Index entry(Index problem) const {
        return options_.entries.empty() ? problem : options_.entries[problem];
    }

    /// The problem's place along one of the batch's axes.
    double position(Index problem, std::size_t axis) const;

    /// What a search leaves alone: one row, or one for each problem.
    std::vector<bool> held() const;

    /// With `origin`, a task's entry ends with its problem's number counted from there.
    Block block(Index first, Index count, std::optional<Index> origin) const;

    /// The options that fit only some of the problems.
    FitOptions only(const std::vector<Index>& problems) const;

   private:
    void check_rows(const std::vector<ParameterPtr>& parameters, std::vector<double>& rows) const;
    bool fixed(Index problem, Index element) const;
    std::vector<Index> distinct_starts(Index problem) const;

    const FitOptions& options_;
    Type batch_;
    Index n_ = 0;
    Index size_;
    Index starts_;
    std::vector<double> start_;
    std::vector<double> others_;
    std::vector<double> bounds_;
    std::vector<bool> always_fixed_;
    std::vector<bool> discrete_;
};

/// Puts problem `from` of `other` in the place of problem `to`.
void adopt(const FitResult& other, Index from, FitResult& result, Index to);

/// The tasks of a block that are still running, from where they are. Their numbers go to `numbers`.
Problems::Block unfinished(const newton::Settings& settings, const Problems::Block& block,
                           const double* reports, std::vector<Index>& numbers);

/// Writes the best of each problem's reports into `result`, from the problem `first` on.
void keep_best(const newton::Settings& settings, const double* reports,
               const std::vector<Index>& ends, Index first, FitResult& result);

}  // namespace gna
