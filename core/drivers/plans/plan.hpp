#pragma once

#include <list>

#include "core/drivers/plans/arguments.hpp"
#include "core/graph/traversal.hpp"

namespace gna {

/// Outputs as a function of some sources, compiled for calling many times. Whatever else they
/// depend on is taken as it is at each call.
class Plan {
   public:
    /// Batch axes that an argument adds come first in the results.
    using Argument = PlanArgument;
    struct Result {
        Type type;
        std::shared_ptr<const void> memory;
    };

    Plan(Outputs outputs, Outputs vary);
    ~Plan();

    const Outputs& vary() const { return vary_; }
    Device device();

    /// The results, on the host.
    std::vector<Result> operator()(const std::vector<Argument>& arguments);

    /// The same, but the results stay on `device()`, and are complete when this returns.
    std::vector<Result> evaluate(const std::vector<Argument>& arguments);

    /// Either of the two, with a cheaper way to give single numbers.
    std::vector<Result> run(const PlanArguments& arguments, bool to_host);

    /// The steps of the last call, with their operations and bytes.
    std::string explain();

   private:
    struct Variant;

    Variant compiled_for(const std::vector<Type>& types) const;
    Variant& variant_for(const std::vector<Type>& types);
    Variant& variant_for(const PlanArguments& arguments);
    Variant& latest();

    Outputs outputs_;
    Outputs vary_;
    Outputs claimed_;  ///< by each call: its graphs, and a variable that stands for the plan itself
    std::optional<Revision> revision_;
    std::list<Variant> variants_;  ///< one for each shape of arguments, the latest first
};

}  // namespace gna
