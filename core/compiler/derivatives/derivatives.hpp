#pragma once

#include "core/graph/traversal.hpp"
#include "core/shapes/arrays/blocks.hpp"

/// Derivatives as graphs of derived nodes. Throughout, a null output is an exact zero, and the
/// variables are independent of each other even where one is computed from another.
///
/// An ordinary plan of them gives NaN where 0 meets infinity. A careful one (`FoldOptions`) is
/// finite wherever that zero is lasting, so ask it before believing a derivative that is not
/// finite.
namespace gna {

/// Forward mode: how `outputs` change when each variable changes by its seed.
Outputs tangents(const Outputs& outputs, const Outputs& variables, const Outputs& seeds);

/// Reverse mode: the derivatives of `output` with respect to each variable. The axes of `output`
/// must pass through the graph, and are added to each.
Outputs adjoints(const Output& output, const Outputs& variables);

/// The same two sweeps within the rule of a node that holds a graph, whose seeds they carry on.
Outputs tangents_within(const Outputs& outputs, const Outputs& variables, const Outputs& seeds);
Outputs adjoints_within(const Outputs& outputs, const Outputs& seeds, const Outputs& variables,
                        const Names& kept);

/// Neighbouring variables that share one forward sweep.
struct Sweep {
    Outputs variables;
    Index offset;       ///< of their first element
    Outputs held = {};  ///< variables that are computed, perhaps from these, and must not follow
};

/// The derivatives of some outputs with respect to every element of one variable, or to each of
/// several that are single numbers.
struct Slopes {
    Outputs outputs;
    Axes directions;  ///< added to each: the variable's axes under names of their own, or one axis
};
Slopes slopes(const Outputs& outputs, const Sweep& sweep);

/// The variables' elements in a row, each variable's with its last axis running fastest.
class FlatVariables {
   public:
    explicit FlatVariables(const Outputs& variables);

    Index size() const { return offsets_.back(); }
    Index offset(std::size_t variable) const { return offsets_[variable]; }

    /// A sweep of its own touches only what a variable reaches. But each adds to the graph, so
    /// many single numbers go in groups.
    std::vector<Sweep> sweeps(const std::function<bool(const Output&)>& wanted = {}) const;

    /// With "power[R1]" and the like as labels.
    Axis labelled(std::string name) const;

   private:
    Outputs variables_;
    std::vector<Index> offsets_;
};

/// All derivatives of `output`, along `axis`.
Output forward_jacobian(const Output& output, const Outputs& variables, const Axis& axis);

/// Lays the results of `adjoints` out along `axis`.
Output assemble_gradient(const Outputs& adjoints, const Outputs& variables, const Axis& axis);

/// The derivatives of the results of `adjoints`, along `axis` and its prime.
Output hessian(const Outputs& adjoints, const Outputs& variables, const Axis& axis);

}  // namespace gna
