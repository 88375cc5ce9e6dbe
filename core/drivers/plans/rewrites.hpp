#pragma once

#include "core/graph/traversal.hpp"

/// New graphs from old ones. Their results are lazy, cached nodes that compute through a plan.
namespace gna {

using Replacements = std::vector<std::pair<Output, Output>>;

struct Move {
    std::optional<Device> device = {};
    std::optional<DType> precision = {};
};

/// Copies what lies downstream of the replaced outputs and shares the rest. Axes that a replacement
/// adds pass through. With a `move`, every node that can be moved so is copied too.
Outputs substitute(const Outputs& outputs, Replacements replacements, const Move& move = {});

/// Derivatives with respect to every element of the variables, along a last axis "parameter":
/// by forward and by reverse mode. Reading one that is NaN where the output is finite is an error.
Output jacobian(const Output& output, const Outputs& variables);
Output gradient(const Output& output, const Outputs& variables);

/// A derivative is taken of the rerolled graph, and so does not read all the nodes that were wired.
bool has_rerolled_derivatives(const Outputs& outputs);

/// The same outputs with derivatives that do, as far back as `kept`.
Outputs as_written(const Outputs& outputs, const Outputs& kept);

/// The outputs for a plan. Those that have a rerolled derivative share its nodes.
Outputs for_planning(const Outputs& outputs, const Outputs& vary);

/// The replacement with all the axes of what it replaces, in their order.
Output standing_in(const Output& replacement, const Output& old);

/// A copy with what depends on `sources` on another device. What is fixed stays, with its values.
Output move_downstream(const Output& output, const Outputs& sources, Device device);

/// A node for a graph of derived nodes. Of its other inputs, `vary` are those that the large work
/// depends on; by default all.
Output planned(const Output& definition, std::string kind, Outputs vary = {});

/// For outputs that came out NaN under some replacements: throws and names the node, if a
/// `jacobian` or `gradient` behind them does not exist there although its output is finite.
void refuse_undefined_derivatives(const Outputs& outputs,
                                  const std::function<Replacements()>& replacements);

/// The axes that a replacement adds, and the names under which they stay apart from the graph's
/// own.
struct AxisRenaming {
    AxisRenaming(const Outputs& outputs, const std::vector<std::pair<Output, Axes>>& replacements);

    Names given;
    Names inner;

    Axes applied_to(Axes axes) const { return changed(std::move(axes), given, inner); }
    Axes undone_in(Axes axes) const { return changed(std::move(axes), inner, given); }

   private:
    static Axes changed(Axes axes, const Names& from, const Names& to);
};

}  // namespace gna
