#pragma once

#include "core/compiler/algebra.hpp"

namespace gna::algebra {

/// A GPU loop keeps up to this many sums of one product in registers.
inline constexpr double max_accumulators = 32;

/// Costs are in CPU cycles, roughly: a multiply-add is 0.25. On the GPU it is too, and there an
/// element that passes through memory costs as much as 45 of them.
struct CostModel {
    Device device = Device::cpu;

    /// What work on fixed values counts for: about 1 / (the number of runs).
    double fixed_weight = 0;

    /// As in `FoldOptions`.
    bool careful = false;

    /// Whether work of this cost, over all runs, outweighs a search that takes `effort`.
    bool repays(double cost, double effort) const { return cost > effort * fixed_weight; }

    double step() const { return device == Device::cpu ? 300 : 1e7; }
    static double gpu_traffic(double size) { return (size > 2e6 ? 11 : 5) * size; }
    double weight(bool varies) const { return varies ? 1 : fixed_weight; }
};

/// The partial products that exist already, by `Order::Step::key`.
using Partials = std::unordered_map<std::uint64_t, Output>;

/// How to multiply a term's factors, two at a time.
struct Order {
    struct Step {
        enum class Kind : std::uint8_t { factor, known, contract, loop, gather, scatter };

        Kind kind;  ///< a loop is a contraction that unrolls the axes of `right` alone
        int left;   ///< earlier steps; the factor itself for Kind::factor
        int right;  ///< the indicator of a gather or scatter; -1 for a sum without a product
        Mask mask;  ///< the indices of its result
        std::uint64_t key;
    };

    std::vector<Step> steps;  ///< the last gives the term; none for a plain number
    std::vector<Dim> dims;    ///< a different one for each index
    double cost = 0;
};

/// A cheap order: the cheapest for up to six factors, and up to nine where the term is costly.
Order choose_order(const Term& term, Expressions& expressions, const CostModel& model,
                   const Partials& partials);

/// The index that an indicator selects along.
int target_index(const Factor& factor);

}  // namespace gna::algebra
