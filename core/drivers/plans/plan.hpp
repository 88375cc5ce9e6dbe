#pragma once

#include <list>

#include "core/graph/traversal.hpp"

namespace gna {

/// Outputs as a function of some sources, compiled for calling many times. Whatever else they
/// depend on is taken as it is at each call.
class Plan {
   public:
    /// For one of `vary`: plain values, with the last axis running fastest, or an output, which
    /// may add batch axes; they come first in the results. With neither, the source's own value.
    struct Argument {
        std::optional<std::span<const double>> values = {};
        Output output = {};
        std::optional<std::span<const float>> float32_values = {};
    };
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

    /// The steps of the last call, with their operations and bytes.
    std::string explain();

   private:
    struct Variant;

    Variant& variant_for(const std::vector<Type>& types);
    Variant& latest();
    const void* memory_of(std::size_t k, const Argument& argument, Device device);
    std::vector<Result> run(const std::vector<Argument>& arguments, bool to_host);

    Outputs outputs_;
    Outputs vary_;
    Outputs values_;                 ///< variables that hold plain arguments
    std::vector<GpuArray> uploads_;  ///< for large ones, which skip the variables
    std::optional<Revision> revision_;
    std::list<Variant> variants_;  ///< one for each shape of arguments, the latest first
};

}  // namespace gna
