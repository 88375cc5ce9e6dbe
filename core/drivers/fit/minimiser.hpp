#pragma once

#include <map>
#include <set>

#include "core/drivers/fit/problems.hpp"
#include "core/drivers/objective/objective.hpp"
#include "core/drivers/objective/structure.hpp"

namespace gna {

class SharedStarts;
struct Slots;
struct ProfilePoint;

/// Minimises a statistic over some parameters, which it leaves as they are. Each entry along the
/// statistic's axes is a problem of its own. Plans are compiled at first use and kept.
class Minimiser {
   public:
    /// For a sparse curvature. A dense one has the limit `machine::sparsity::most_dense`.
    static constexpr Index max_elements = 1 << 22;

    Minimiser(Output statistic, std::vector<ParameterPtr> parameters);
    ~Minimiser();

    /// A single fit whose start is not finite throws, naming the node at fault. So does a fit of a
    /// parameter that changes the statistic only in steps.
    FitResult minimise(const FitOptions& options = {});

    /// (problem, element, element): twice the inverse curvature at the result, for the data as they
    /// were in the fit. Zero for fixed elements, and NaN for those that are not determined.
    std::vector<double> covariance(const FitResult& result, Curvature curvature);

    /// (problem, element): the roots of its diagonal, without the memory for the rest.
    std::vector<double> errors(const FitResult& result, Curvature curvature);

    /// The steps of one evaluation, in a call that fits each entry from `starts` starts.
    std::string explain(Index starts = 1);

    /// The same for so many slots of a device, which need not be there.
    std::string explain_for(Device device, Index slots) const;

    /// Compiles the kernels of those steps for a GPU, which need not be there, and counts them.
    Index compile_kernels(Index slots, Curvature curvature) const;

    /// Whether the fits so far have found the curvature sparse. `errors` is then far cheaper than
    /// `covariance`.
    bool is_sparse();

    /// The operations of one problem's evaluation.
    double flops();

   private:
    /// Which of the statistic's plans.
    struct Kind {
        Curvature curvature = Curvature::gauss_newton;
        bool careful = false;
        Form form = Form::plain;

        auto operator<=>(const Kind&) const = default;
    };
    /// Takes a problem's number and its covariance, or without `whole` only the diagonal.
    struct OnCovariance {
        bool whole;
        std::function<void(Index, const double*)> take;
    };

    const Structure& structure();
    bool is_on_cpu();
    Objective objective_for(Kind kind, bool many, Index slots, Device device) const;
    Slots& compiled(Kind kind, Index tasks);
    Slots& compiled_with(Kind kind, bool many, Index slots);
    /// Null unless so many problems repay its plan.
    SharedStarts* shared_starts_for(const Slots& plan, Kind kind, Index problems);
    void refuse_staircases(const Problems& problems);
    FitResult search(const FitOptions& options, Kind kind);
    FitResult search(const Problems& problems, const FitOptions& options, Kind kind);
    FitResult descend(const Problems& problems, const FitOptions& options);
    void enter_domain(const Problems& problems, FitResult& result);
    void retry_carefully(const Problems& problems, FitResult& result);
    void follow_walls(const Problems& problems, FitResult& result);
    bool can_whiten(const FitResult& result, Index problem) const;
    void resolve_weak_directions(const Problems& problems, FitResult& result);
    std::set<Index> walk_valleys(const Problems& problems,
                                 const std::map<Index, std::vector<ProfilePoint>>& profile_points,
                                 FitResult& result);
    std::vector<Index> search_whitened(const Problems& problems, const std::vector<Index>& chosen,
                                       FitResult& result);
    OnCovariance errors_into(std::vector<double>& errors) const;
    void each_covariance(const FitResult& result, Curvature curvature, const OnCovariance& take);
    void each_covariance(const FitResult& result, Kind kind, const std::vector<Index>& chosen,
                         const OnCovariance& take);
    std::vector<Index> invert(const FitResult& result, Kind kind, const std::vector<Index>& chosen,
                              const OnCovariance& wanted);
    std::string trace_at(std::span<const double> point) const;

    Output statistic_;
    std::vector<ParameterPtr> parameters_;
    Outputs variables_;
    Outputs claimed_;  ///< by each call
    Index elements_ = 0;
    Outputs settable_;  ///< the statistic's other sources
    Device device_ = Device::cpu;
    std::optional<Revision> revision_;
    std::optional<Structure> structure_;
    std::map<std::tuple<Kind, bool, Index>, std::unique_ptr<Slots>> compiled_;
};

}  // namespace gna
