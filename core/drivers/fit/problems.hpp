#pragma once

#include <cmath>

#include "core/drivers/fit/fit_options.hpp"
#include "core/drivers/search/tasks.hpp"

namespace gna {

/// The problems of one call of the minimiser, checked, and cut into blocks of tasks for a solver.
/// A task is a problem from one of its starts.
class Problems {
   public:
    /// Refers to the vectors of `options`.
    Problems(const std::vector<ParameterPtr>& parameters, const Axes& batch,
             const FitOptions& options);

    struct Block {
        Tasks tasks;
        std::vector<Index> ends;  ///< of each problem's tasks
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
    Block block(const newton::Settings& settings, Index first, Index count,
                std::optional<Index> origin) const;

    /// The options that fit only some of the problems.
    FitOptions only(const std::vector<Index>& problems) const;

    /// The same, from where a result has them, and from there alone. Each has its own rows.
    FitOptions resumed(const std::vector<Index>& problems, const FitResult& result) const;

    /// Whether any problem's search moves the element.
    bool varies(Index element) const;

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

/// Two searches that end in one minimum differ by fewer tolerances than this.
inline constexpr double distinctly_lower = 10;

template <class Test>
std::vector<Index> problems_where(const FitResult& result, Test test) {
    std::vector<Index> found;
    for (Index k = 0; k < std::ssize(result.status); ++k) {
        if (test(k)) found.push_back(k);
    }
    return found;
}

/// Puts problem `from` of `other` in the place of problem `to`, but for its evaluations.
void adopt(const FitResult& other, Index from, FitResult& result, Index to);

/// Writes the best of each problem's reports into `result`, from the problem `first` on.
void keep_best(const Problems::Block& block, const Reports& reports, Index first,
               FitResult& result);

}  // namespace gna
