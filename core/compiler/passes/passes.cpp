// The passes of a plan, in their order. Each turns a graph into a graph with the same values, and
// has a test of its own in tests/core/compiler.

#include "core/compiler/passes/passes.hpp"

#include "core/compiler/derivatives/alternatives.hpp"
#include "core/compiler/derivatives/lasting_zeros.hpp"
#include "core/compiler/passes/constant_budget.hpp"
#include "core/compiler/passes/detached_checks.hpp"
#include "core/compiler/passes/fuse.hpp"
#include "core/compiler/passes/join_lines.hpp"
#include "core/compiler/passes/long_sums.hpp"
#include "core/compiler/passes/shared_matrices.hpp"
#include "core/compiler/passes/specialise.hpp"
#include "core/compiler/passes/trim_recurrences.hpp"
#include "core/compiler/passes/wide_sums.hpp"

namespace gna {

Outputs run_passes(Outputs outputs, const Outputs& vary, const FoldOptions& options,
                   Outputs& reread) {
    const bool fast = !options.careful;

    // Take checks of ranges out of the way of the values.
    if (fast && options.detaches_checks) outputs = detach_checks(outputs, vary);

    // Of two formulas for a derivative, take the fast one. Or take the careful one, and let lasting
    // zeros annihilate infinities in the chain rule.
    outputs = fast ? choose_alternatives(outputs, vary, false) : with_lasting_zeros(outputs, vary);

    // Run each recurrence once, and only for the states and histories that are read.
    outputs = trim_recurrences(outputs, vary, options.careful);

    // Make one node of neighbours that work along the same lines.
    outputs = join_lines(outputs, vary);

    // Let each transformation offer a faster form, given what varies.
    const Accuracy accuracy = fast ? Accuracy::relative : Accuracy::as_written;
    outputs = specialise(outputs, vary, {accuracy, options.assumptions, options.runs});

    // Turn a chain of many small additions into a shallow tree.
    outputs = flatten_wide_sums(outputs, vary);

    // Reorder products and multiply out sums, so that as little work as possible varies.
    const Index first_id = Node::next_id();
    outputs = fold(outputs, vary, options);

    // Compute in each run the constants for which there is no room.
    outputs = cap_constants(outputs, vary, first_id, options.device, reread);
    Outputs sources = vary;
    sources.insert(sources.end(), reread.begin(), reread.end());

    // Join a large sum with the small one that follows it, which spares a GPU the partial sums.
    if (fast && options.device == Device::cuda) outputs = lengthen_sums(outputs, sources);

    // Read a large fixed matrix once for all the vectors that it multiplies.
    if (fast && options.device == Device::cpu)
        outputs = share_matrices(outputs, sources, options.early_results);

    // Run maps and lookups in one loop with each other and with the sums that follow.
    return fuse(outputs, sources);
}

}  // namespace gna
