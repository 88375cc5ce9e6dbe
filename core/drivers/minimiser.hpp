#pragma once

#include <map>

#include "core/drivers/objective.hpp"
#include "core/drivers/problems.hpp"

namespace gna {

struct Slots;

/// Minimises a statistic over some parameters, which it leaves as they are. Each entry along the
/// statistic's axes is a problem of its own. Plans are compiled at first use and kept.
class Minimiser {
   public:
    /// Beyond this a problem's matrices alone take gigabytes.
    static constexpr Index max_elements = 10000;

    Minimiser(Output statistic, std::vector<ParameterPtr> parameters);
    ~Minimiser();

    /// A single fit whose start is not finite throws, naming the node at fault.
    FitResult minimise(const FitOptions& options = {});

    /// (problem, element, element): twice the inverse curvature at the result, for the data as they
    /// were in the fit. Zero for fixed elements, and NaN for those that are not determined.
    std::vector<double> covariance(const FitResult& result, Curvature curvature);

    /// (problem, element): the roots of its diagonal, without the memory for the rest.
    std::vector<double> errors(const FitResult& result, Curvature curvature);

    /// The steps of one evaluation, in a call that fits each entry from `starts` starts.
    std::string explain(Index starts = 1);

    /// The operations of one problem's evaluation.
    double flops();

   private:
    Slots& compiled(Curvature curvature, bool careful, Index tasks);
    Slots& compiled_with(Curvature curvature, bool careful, bool many, Index slots);
    FitResult search(const Problems& problems, const FitOptions& options, Curvature curvature,
                     bool careful);
    void finish_in_fewer_slots(Index slots, bool careful, newton::Settings settings,
                               const Problems::Block& block, double* reports);
    void retry_carefully(const Problems& problems, FitResult& result);
    void settle_exactly(const Problems& problems, const FitOptions& given, FitResult& result);
    void each_covariance(const FitResult& result, Curvature curvature,
                         const std::function<void(Index, const double*)>& take);
    std::string trace_at(std::span<const double> point) const;

    Output statistic_;
    std::vector<ParameterPtr> parameters_;
    Outputs variables_;
    Index elements_ = 0;
    std::optional<Revision> revision_;
    std::map<std::tuple<Curvature, bool, bool, Index>, std::unique_ptr<Slots>> compiled_;
};

}  // namespace gna
