#pragma once

#include "core/graph/output.hpp"
#include "core/shapes/machine.hpp"

namespace gna {

class Assumptions;
class RangeGuard;

struct FoldOptions {
    Device device = Device::cpu;

    /// How often the result is expected to run for one set of fixed values.
    double runs = machine::runs::plan;

    /// Compute every operation as it was written, and let lasting zeros annihilate in derivatives.
    /// This is slower, but an infinity or a NaN that the graph keeps from its result stays out.
    bool careful = false;

    /// Whether the caller can name the element, by a careful plan, when a detached check fails.
    bool detaches_checks = false;

    /// If given, it receives what folding assumed of the magnitudes of its inputs.
    RangeGuard* guard = nullptr;

    /// If given, faster forms may assume something of the fixed values, which it receives.
    Assumptions* assumptions = nullptr;

    /// A run may stop after so many results, whose steps must then share no loop with the others'.
    std::size_t early_results = 0;
};

/// The same outputs, to rounding, from a graph in which products are reordered and multiplied out
/// so that as little as possible depends on `vary`. The rest is in ordinary lazy float64 nodes.
Outputs fold(const Outputs& outputs, const Outputs& vary, const FoldOptions& options);

}  // namespace gna
