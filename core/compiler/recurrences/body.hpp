#pragma once

#include <list>

#include "core/graph/traversal.hpp"

namespace gna {

class Body;
using BodyPtr = std::shared_ptr<const Body>;

/// One step of a recurrence, as a graph of its own between placeholders. Its first arguments are
/// the states, and result k is the next value of state k. It reads nothing else but small
/// constants. Use it under the graph's lock.
class Body : public std::enable_shared_from_this<Body> {
   public:
    /// For each argument, whether it is meant.
    using Marks = std::vector<bool>;

    /// Like a `Rule`.
    using Adaptation = Outputs (*)(const Node& node, const Outputs& inputs);

    Body(Outputs arguments, Outputs results, DType precision);

    const Outputs& arguments() const { return arguments_; }
    const Outputs& results() const { return results_; }
    std::size_t states() const { return results_.size(); }
    DType precision() const { return precision_; }

    /// Those that compute, each after its operands.
    const std::vector<Node*>& nodes() const { return subgraph_.nodes(); }

    /// Whether entries along this axis are treated one by one, whatever their number.
    bool passes(const std::string& axis) const;

    /// The results for these arguments, from copies that are placed as `current_placement()` says.
    Outputs inlined(const Outputs& given) const;

    /// The body for arguments of other types, in which each state has all the axes that reach it.
    BodyPtr for_types(std::vector<Type> types, DType precision) const;

    /// The body under a rewrite. Nodes that share this one get the same.
    BodyPtr adapted(Adaptation rule) const;

    /// These arguments, and the states that they reach in any number of steps.
    Marks with_followers(Marks marks) const;

    /// These states, and the arguments that reach them in any number of steps.
    Marks with_sources(Marks marks) const;

   private:
    struct Variant {
        std::vector<Type> types;
        BodyPtr body;
    };

    BodyPtr retyped(std::vector<Type> types, DType precision) const;
    void refuse_inner_axes(const std::vector<Type>& types) const;

    Outputs arguments_;
    Outputs results_;
    DType precision_;
    Outputs leaves_;
    DependentSubgraph subgraph_;
    mutable std::list<Variant> variants_;  ///< the latest first
    mutable std::pair<Adaptation, BodyPtr> adapted_ = {};
};

/// A node on other inputs and on the present device. Unless its own is pinned, it takes the
/// precision `moved`, if given.
Outputs copied(const Node& node, const Outputs& inputs, std::optional<DType> moved = {});

void note_results(OutputMap& known, Node& node, const Outputs& results);

/// The outputs, with those that are known replaced.
Outputs looked_up(const OutputMap& known, Outputs outputs);

/// The type of one entry along an axis, in the standard layout.
Type entry_type(const Type& type, const std::string& axis);

}  // namespace gna
