#pragma once

#include "core/compiler/passes/algebra.hpp"
#include "core/shapes/machine.hpp"

namespace gna::algebra {

/// The time of one run of a plan, in the unit of machine.hpp. A step costs its call, its
/// multiply-adds and the elements that it moves, added up as if nothing overlapped. Over R runs,
/// the steps that vary run R times and the fixed ones once, so a run costs
///
///     (the varying steps) + (the fixed steps) / R.
///
/// Likewise, a search that takes the time E once adds E / R to a run, and can save no more than the
/// term's whole cost.
struct CostModel {
    Device device = Device::cpu;

    /// What work on fixed values counts for: about 1 / (the number of runs).
    double fixed_weight = 0;

    /// As in `FoldOptions`.
    bool careful = false;

    /// The search has spent its budget, and from now on tries little.
    bool hurried = false;

    /// The elements that are left of the budget for constants. Large ones beyond it are avoided.
    double room = machine::folding::stored_elements;

    /// Whether work of this cost, over all runs, outweighs a search that takes `effort`.
    bool repays(double cost, double effort) const { return cost > effort * fixed_weight; }

    double step() const { return device == Device::cpu ? machine::cpu::step : machine::gpu::step; }
    static double gpu_traffic(double size) {
        namespace gpu = machine::gpu;
        return (size > gpu::cached_elements ? gpu::uncached_element : gpu::cached_element) * size;
    }
    double weight(bool varies) const { return varies ? 1 : fixed_weight; }
};

/// The partial products that exist already, by `Order::Contraction::key`.
using Partials = std::unordered_map<std::uint64_t, Output>;

/// How to multiply a term's factors, two at a time.
struct Order {
    struct Contraction {
        enum class Kind : std::uint8_t { factor, known, contract, loop, gather, scatter };

        Kind kind;  ///< a loop is a contraction that unrolls the axes of `right` alone
        int left;   ///< earlier ones; the factor itself for Kind::factor
        int right;  ///< the indicator of a gather or scatter; -1 for a sum without a product
        Mask mask;  ///< the indices of its result
        std::uint64_t key;
    };

    std::vector<Contraction> contractions;  ///< the last gives the term; none for a plain number
    std::vector<Dim> dims;                  ///< a different one for each index
    double cost = 0;
    double effort = 0;  ///< that finding it took
};

/// A cheap order: the cheapest for up to six factors, and up to nine where the term is costly.
Order choose_order(const Term& term, Expressions& expressions, const CostModel& model,
                   const Partials& partials);

/// The index that an indicator selects along.
int target_index(const Factor& factor);

}  // namespace gna::algebra
