#pragma once

#include "core/graph/traversal.hpp"
#include "core/shapes/arrays/map.hpp"

namespace gna {

class Body;

/// What the readers of a value ask of it.
struct Demand {
    /// Its very bits, because a comparison, a floor or a bin follows: 49 * (1 / 49) is less than 1.
    /// Within a longer formula this counts down the operations that it still reaches.
    int bits = 0;

    /// Whether it is zero, and its sign, because a root or a comparison with 0 follows. Regrouping
    /// a product keeps those, and so only the operands of a difference need their bits.
    bool sign = false;
    bool sign_of_sums = false;  ///< take any sum for a difference

    bool summed = false;     ///< it is a factor or a term of a sum along an axis, or of a selection
    bool returned = false;   ///< it is a factor or a term of a result
    bool not_phase = false;  ///< something other than a sine or a cosine reads it

    /// A comparison or a condition depends on it, which gives a finite result for a NaN.
    bool compared = false;

    /// A floor or an index depends on it, which a last bit can move by a whole step.
    bool counted = false;

    Demand& operator|=(const Demand& other);
};

/// One operation, as users write them. Longer formulas are those of the library, whose authors
/// allow for regrouping.
bool is_one_operation(const Map& map);

/// A node rounds its product. This keeps a loop from fusing `x` into a sum that follows, if its
/// bits are asked for.
Expr rounded_on_demand(Expr x, const Demand& demand);

class Demands {
   public:
    /// `nodes` are those behind the outputs, each after its operands.
    Demands(const Outputs& outputs, const std::vector<Node*>& nodes);

    Demand on(const Output& output) const;

    /// For each instruction of a node that is a map.
    const std::vector<Demand>& within(const Node& node) const { return instructions_.at(&node); }

   private:
    void pass_through(Node& node, const Map& map);

    std::unordered_map<Output, Demand> outputs_;
    std::unordered_map<const Node*, std::vector<Demand>> instructions_;
};

/// Within the step of a recurrence. What is asked of the bits of a state reaches back through the
/// steps before, and so is asked of every value.
class StepDemands {
   public:
    explicit StepDemands(const Body& body);

    Demand on(const Output& output) const;

   private:
    Demands within_;
    Demand on_all_;
};

}  // namespace gna
